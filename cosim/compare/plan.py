"""Decides what an RTL side is given, and what is watched on it."""

from collections.abc import Mapping

import numpy as np

from twoflop.cosim.compare.rows import Rows
from twoflop.cosim.compare.simulators.player import Job, Pin, Plan, Role
from twoflop.cosim.compare.simulators.verilog import VerilogSource
from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.lanes import dtype_for
from twoflop.hdl.ir.node import sources
from twoflop.hdl.ir.reference import Evaluator, initial_state
from twoflop.hdl.rtl.legalize import rtl_depth


def make_plan(hardware: Circuit, source: VerilogSource | None) -> Plan:
    """Of someone's Verilog, only the outputs and the registers that it gives a path for."""
    outputs = [Pin(Role.OUTPUT, port.name, port.width) for port in hardware.outputs if port.width]
    registers = {
        each.name: Pin(Role.REGISTER, each.name, each.width)
        for each in hardware.registers
        if each.width and (source is None or each.name in (source.registers or ()))
    }
    writes = [
        (
            Pin(Role.MEMORY, memory.name, memory.width),
            Pin(Role.ADDRESS, memory.name, (rtl_depth(memory) - 1).bit_length(), port),
        )
        for memory in hardware.memories
        if memory.width and source is None
        for port in range(len(memory.writes))
    ]
    memories = [Pin(Role.MEMORY, each.name, each.width) for each in hardware.memories]
    idle, cleared = before_first_tick(hardware)
    return Plan(
        clocks=tuple(Pin(Role.CLOCK, clock.name, 1) for clock in hardware.clocks),
        idle={Pin(Role.INPUT, p.name, p.width): idle[p.name] for p in hardware.inputs if p.width},
        power_on={registers[name]: value for name, value in cleared.items() if name in registers},
        watched=(*outputs, *registers.values(), *(address for _, address in writes)),
        writes=tuple(writes),
        zeroed=(*registers.values(), *memories) if source and source.zeroed else (),
    )


def before_first_tick(hardware: Circuit) -> tuple[dict[str, int], dict[str, int]]:
    """Inputs that leave asynchronous resets inactive, and the registers that are reset even so.

    Verilog resets on an edge. One that is active from time 0 has an edge in some simulators only.
    """
    idle = {port.name: 0 for port in hardware.inputs}
    clears = {each.name: each.async_reset for each in hardware.registers if each.async_reset}
    if not clears:
        return idle, {}
    conditions = [clear.condition for clear in clears.values()]
    evaluate, state = Evaluator(conditions), initial_state(hardware, 1)

    def active(inputs: Mapping[str, int]) -> dict[str, int]:
        given = {p.name: np.array([inputs[p.name]], dtype_for(p.width)) for p in hardware.inputs}
        values = evaluate(state | given)
        return {name: clear.value for name, clear in clears.items() if values[clear.condition][0]}

    # Active-low resets that are combined release nothing one at a time, so try all ones as well.
    involved = [name for name in sources(conditions) if name in idle]
    idle = min(idle, idle | dict.fromkeys(involved, 1), key=lambda each: len(active(each)))
    for name in involved:
        idle = min(idle, idle | {name: idle[name] ^ 1}, key=lambda each: len(active(each)))
    return idle, active(idle)


def require_ports(hardware: Circuit, widths: Mapping[Pin, int | None]) -> set[str]:
    """Refuse Verilog with other ports than the design's. Returns the built-in resets it lacks."""
    resets = {clock.reset for clock in hardware.clocks}
    problems, lacking = [], set()
    for pin, width in widths.items():
        if pin.role not in (Role.CLOCK, Role.INPUT, Role.OUTPUT) or width == pin.width:
            continue
        what = f"{pin.role.value} '{pin.name}'"
        if width is not None:
            problems.append(f"The {what} has width {pin.width}, but {width} in the Verilog.")
        elif pin.role is Role.INPUT and pin.name in resets:
            lacking.add(pin.name)
        elif pin.role is Role.CLOCK:
            problems.append(f"It has no port for the {what}, such as `clk` or `NAME_clk`.")
        else:
            problems.append(f"It has no {what}.")
    if problems:
        raise InputError(
            f"the Verilog's ports differ from those of '{hardware.name}'",
            advice="\n".join(problems),
        )
    return lacking


def make_job(plan: Plan, rows: Rows) -> Job:
    trace = rows.trace
    edges = np.zeros(trace.ticks, dtype_for(len(plan.clocks)))
    for index, clock in enumerate(plan.clocks):
        edges |= rows.of(trace.edges, clock.name).astype(edges.dtype) << index
    addresses = []
    for memory, address in plan.writes:
        write = trace.writes[memory.name][address.port]
        enable = write.enable[:, rows.column]
        addresses.append(np.where(enable, (write.address[:, rows.column] * enable).astype(int), -1))
    deposits = []
    for pin in plan.watched:
        if pin.role is Role.REGISTER and (doubt := trace.doubts.get(pin.name)):
            chosen = doubt.chosen[:, rows.column]
            ticks = np.flatnonzero(chosen != doubt.exact[:, rows.column])
            deposits += [(tick, pin, int(chosen[tick])) for tick in ticks.tolist()]
    return Job(
        edges=edges,
        inputs={pin: rows.of(trace.inputs, pin.name) for pin in plan.idle},
        addresses=addresses,
        deposits=sorted(deposits, key=lambda deposit: deposit[0]),
    )
