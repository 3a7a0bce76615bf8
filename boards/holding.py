"""Keeps a circuit in its initial state until its clocks are steady."""

from collections.abc import Callable, Set
from dataclasses import replace

from twoflop.hdl.ir.build import and_, mux, not_, signal
from twoflop.hdl.ir.circuit import Circuit, Input, Memory, Register
from twoflop.hdl.ir.node import Node


def hold_name(clock: str) -> str:
    return f"@hold/{clock}"


def enabled(circuit: Circuit, enable: Callable[[str], Node], exempt: Set[str]) -> Circuit:
    """The circuit, in which only `exempt` registers change while their clock's enable is 0."""

    def register(each: Register) -> Register:
        if each.name in exempt:
            return each
        return replace(each, next=mux(enable(each.clock), each.next, each.node))

    def memory(each: Memory) -> Memory:
        writes = (replace(w, enable=and_(enable(w.clock), w.enable)) for w in each.writes)
        return replace(each, writes=tuple(writes))

    return replace(
        circuit,
        registers=tuple(map(register, circuit.registers)),
        memories=tuple(map(memory, circuit.memories)),
    )


def held(circuit: Circuit) -> Circuit:
    """With an input for each clock that stops all that its reset leaves alone, but synchronizers.

    Without it, memories would be written and their read ports loaded during the reset, and the
    first tick would differ from that of a simulation.
    """
    has_reset = {clock.name for clock in circuit.clocks if clock.reset}
    exempt = {r.name for r in circuit.registers if r.resettable and r.clock in has_reset}
    exempt |= circuit.stages
    holds = (Input(name=hold_name(c.name), width=1, clock=c.name) for c in circuit.clocks)
    circuit = enabled(circuit, lambda clock: not_(signal(hold_name(clock), 1)), exempt)
    return replace(circuit, inputs=(*circuit.inputs, *holds))
