"""What a sign-off assumes of the ports, where the user says nothing: resets and clocks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from twoflop.hdl.crossings.domains import Domains
from twoflop.hdl.crossings.naming import ClockNames
from twoflop.hdl.ir.bits import WIRING
from twoflop.hdl.ir.circuit import Circuit, Input, InputKind, Register, Write, nodes_in
from twoflop.hdl.ir.node import Node, Op, sources, walk
from twoflop.hdl.model.options import RunOptions, annotated, as_lists, matching_ports, settings_for
from twoflop.hdl.passes.hardware import logic_of, not_hardware
from twoflop.hdl.passes.reset_ports import reset_ports

_Roots = tuple[str, ...]


def with_resets_found(circuit: Circuit, options: RunOptions) -> RunOptions:
    """The options, with the resets, and with a clock for each input or else as asynchronous."""
    options = as_lists(options)
    design = annotated(circuit, options)
    settings = settings_for(design, options)
    resets = reset_ports(
        design, settings.reset, settings.constants, {*settings.per_lane, *settings.bias}
    )
    given = {
        name
        for each in options.get("port_clock", {})
        for name in matching_ports(design, each, outputs=True)
    }
    given |= {*settings.constants, *settings.per_lane}
    clocks = dict(_port_clocks(design, given)) if len(design.clocks) > 1 else {}
    return {
        **options,
        "reset": {**options.get("reset", {}), **resets},
        "port_clock": {**{n: c for n, c in clocks.items() if c}, **options.get("port_clock", {})},
        "asynchronous": [*options["asynchronous"], *(n for n, c in clocks.items() if not c)],
    }


def _only_shifts(register: Register) -> bool:
    """Whether it has an asynchronous reset, and is made like a stage of a reset synchronizer."""
    nodes = walk([register.next], lambda node: node.args if node.op in WIRING else ())
    is_wiring = all(node.op in (Op.CONST, Op.SIGNAL, *WIRING) for node in nodes)
    return is_wiring and register.async_reset is not None


def _readers(design: Circuit, domains: Domains) -> dict[tuple[str, bool], list[_Roots]]:
    """The clocks that read each port: with True directly, and with False by a synchronizer."""
    logic: dict[tuple[_Roots, bool], list[Node]] = defaultdict(list)
    skipped = not_hardware(design)
    for each in (each for each in design.registers if each.name not in skipped):
        roots = domains.roots(each)
        logic[roots, each.name not in design.first_stages] += (
            node for node in logic_of(each) if node not in nodes_in(each.async_reset)
        )
        is_stage = each.name in design.stages or _only_shifts(each)
        logic[roots, not is_stage] += nodes_in(each.async_reset)
    writes: list[Write] = [w for each in design.memories if not each.bench for w in each.writes]
    for write in writes:
        logic[domains.roots(write), True] += nodes_in(write)
    readers = defaultdict(list)
    for (roots, is_direct), nodes in logic.items():
        for name in sources(nodes):
            readers[name, is_direct].append(roots)
    return readers


def _port_clocks(design: Circuit, given: set[str]) -> Iterator[tuple[str, str | None]]:
    """The ports that have no clock yet or get another one, each with it. None: asynchronous."""
    domains, names = Domains(design), ClockNames([each.name for each in design.clocks])
    readers = _readers(design, domains)

    def suiting(readings: Sequence[_Roots]) -> list[str]:
        return [
            clock.name
            for clock in design.clocks
            if all(any(domains.are_related(clock.name, root) for root in each) for each in readings)
        ]

    def clock_for(port: Input) -> str | None:
        direct, sampling = readers[port.name, True], readers[port.name, False]
        if port.clock:
            is_import = any(each.imported for each in design.registers)
            is_open = is_import and sampling and not direct and names.are_all_marked
            return (names.of(port.name) if is_open else None) or port.clock
        if direct and (clocks := suiting(direct)):
            return names.of(port.name, clocks) or next(r for r in direct[0] if r in clocks)
        named = names.of(port.name, {root for each in direct for root in each} or None)
        return named or (None if direct else next(iter(suiting(sampling)), None))

    for port in design.inputs:
        is_open = port.kind in (InputKind.PLAIN, InputKind.REQ) and port.name not in given
        if is_open and not (port.asynchronous or port.driver):
            clock = clock_for(port)
            if clock is None or clock != port.clock:
                yield port.name, clock
