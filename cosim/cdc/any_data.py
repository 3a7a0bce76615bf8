"""Lets the data of a handshake be anything, and keeps only which of its bits can have changed.

A solver would else have to learn of each bit by itself that it is steady when it is read. Bits with
one enable now have flags that are equal, which the solver finds and merges.
"""

from collections.abc import Collection
from dataclasses import replace

from twoflop.hdl.ir.build import and_, const, or_, signal, xor
from twoflop.hdl.ir.circuit import Input, Register
from twoflop.hdl.ir.derived import tree
from twoflop.hdl.ir.rewrite import substitute
from twoflop.hdl.model.metastability import old_value_name
from twoflop.hdl.model.reachability import Reachability
from twoflop.hdl.model.state import TICK


def _flags(source: Register, old: Register) -> Register:
    """Each bit is 1 if the source differs from its old value there, and may be 1 otherwise."""
    flags, differs = signal(f"@cut/changed/{old.name}", old.width), xor(old.next, source.next)
    # A bit that is loaded changes from 0 or from 1, so together these do not depend on the data.
    cases = (
        substitute([differs], {source.node: value, old.node: xor(value, flags)})[differs]
        for value in (const(0, old.width), const(-1, old.width))
    )
    return Register(
        name=flags.name,
        width=old.width,
        clock=TICK,
        next=tree(or_, [differs, *cases], differs),
        init=old.init ^ source.init | source.unset,
    )


def with_any_data(
    question: Reachability, sources: Collection[str], clocks: Collection[str]
) -> Reachability:
    """Every run of `question` is still there, but without the old values of these registers."""
    circuit, registers = question.circuit, {each.name: each for each in question.circuit.registers}
    inputs, olds = list(circuit.inputs), {}
    for source in (registers[name] for name in sources if name in registers):
        names = (old_value_name(clock, source.name) for clock in clocks)
        for old in (registers.pop(name) for name in names if name in registers):
            flags = _flags(source, old)
            registers[flags.name] = flags
            inputs.append(Input(name=f"@cut/change/{old.name}", width=old.width, clock=TICK))
            olds[old.node] = xor(source.node, and_(flags.node, inputs[-1].node))
    circuit = replace(circuit, inputs=tuple(inputs), registers=tuple(registers.values()))
    new = substitute([*circuit.nodes(), *question.goals, question.assumed], olds)
    return Reachability(
        circuit=circuit.mapped(new),
        goals=[new[goal] for goal in question.goals],
        assumed=new[question.assumed],
    )
