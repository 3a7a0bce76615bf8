"""Bounded liveness: a monitor with `within` becomes an ordinary one, and a counter."""

from collections.abc import Mapping
from dataclasses import replace

from twoflop.hdl.ir import build
from twoflop.hdl.ir.circuit import Circuit, Register
from twoflop.hdl.ir.derived import below, nonzero
from twoflop.hdl.ir.names import Names


def with_deadlines(circuit: Circuit, deadlines: Mapping[int, int]) -> Circuit:
    """Let the monitor at each index wait so many ticks for its condition.

    One counter is enough, as a condition that answers the oldest wait answers the others too.
    It feeds only its monitor, so it is not hardware.
    """
    names = Names([*circuit.named, *(wire.name for wire in circuit.wires)])
    monitors, counters = list(circuit.monitors), []
    for index, ticks in deadlines.items():
        monitor = monitors[index]
        waited = build.signal(names.claim("waited"), ticks.bit_length())
        waiting = build.or_(monitor.enable, nonzero(waited))
        longer = build.add(waited, build.const(1, waited.width))
        unanswered = build.and_(waiting, build.not_(monitor.condition))
        counters.append(
            Register(
                name=waited.name,
                width=waited.width,
                clock=circuit.clocks[0].name,
                next=build.mux(unanswered, longer, build.const(0, waited.width)),
                place=monitor.place,
            )
        )
        in_time = build.or_(monitor.condition, below(waited, ticks))
        monitors[index] = replace(monitor, enable=waiting, condition=in_time)
    return replace(circuit, monitors=tuple(monitors), registers=(*circuit.registers, *counters))
