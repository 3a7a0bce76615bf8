"""Keeps a circuit in its initial state until its clocks are steady."""

from collections.abc import Callable, Set
from dataclasses import replace

from twoflop.hdl.crossings.domains import Domains
from twoflop.hdl.ir.build import TRUE, and_, const, mux, not_, signal
from twoflop.hdl.ir.circuit import Circuit, Input, Memory, Register, Write
from twoflop.hdl.ir.node import Node, sources
from twoflop.hdl.passes.hardware import cone


def hold_name(clock: str) -> str:
    return f"@hold/{clock}"


def enabled(circuit: Circuit, enable: Callable[[Register | Write], Node]) -> Circuit:
    """The circuit, in which a register or a write port acts only while its enable is 1."""

    def register(each: Register) -> Register:
        # A latch that fed itself would be a loop, and a gate on its enable could glitch.
        idle = const(each.init, each.width) if each.transparent else each.node
        return replace(each, next=mux(enable(each), each.next, idle))

    def memory(each: Memory) -> Memory:
        writes = (replace(w, enable=and_(enable(w), w.enable)) for w in each.writes)
        return replace(each, writes=tuple(writes))

    return replace(
        circuit,
        registers=tuple(map(register, circuit.registers)),
        memories=tuple(map(memory, circuit.memories)),
    )


def _reset_by_logic(circuit: Circuit) -> set[str]:
    """Imports that take a built-in reset through their logic, and all that clocks or feeds them."""
    resets = {clock.reset for clock in circuit.clocks}
    if resets.isdisjoint(sources(each.next for each in circuit.registers)):
        return set()
    stored: list[Register | Memory] = [*circuit.registers, *circuit.memories]
    return cone(circuit, (), (each.name for each in stored if each.imported))


def held(circuit: Circuit, outside: Set[str]) -> Circuit:
    """With an input for each clock that stops all that its reset leaves alone, but synchronizers.

    Without it, memories would be written and their read ports loaded during the reset, and the
    first tick would differ from that of a simulation. What a clock from `outside` can reach is
    never held: that clock may not run until its first edge has to count.
    """
    has_reset = {clock.name for clock in circuit.clocks if clock.reset}
    exempt = {r.name for r in circuit.registers if r.resettable and r.clock in has_reset}
    exempt |= circuit.stages
    exempt |= _reset_by_logic(circuit)
    free_writes = [w for each in circuit.memories if each.name in exempt for w in each.writes]
    domains = Domains(circuit)

    def running(item: Register | Write) -> Node:
        is_exempt = item.name in exempt if isinstance(item, Register) else item in free_writes
        if is_exempt or not outside.isdisjoint(domains.roots(item)):
            return TRUE
        return not_(signal(hold_name(item.clock), 1))

    inside = (clock.name for clock in circuit.clocks if clock.name not in outside)
    holds = (Input(name=hold_name(name), width=1, clock=name) for name in inside)
    return replace(enabled(circuit, running), inputs=(*circuit.inputs, *holds))
