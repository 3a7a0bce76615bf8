"""Finds every path from one clock to another, and judges it by the crossing rules."""

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from twoflop.hdl.errors import DesignError, Location
from twoflop.hdl.ir.build import wire
from twoflop.hdl.ir.circuit import (
    Assignment,
    Circuit,
    DataPort,
    DataRead,
    Input,
    InputKind,
    Memory,
    Register,
    Waiver,
    Write,
    nodes_in,
)
from twoflop.hdl.ir.node import Node, Op, walk
from twoflop.hdl.ir.rewrite import resolve
from twoflop.hdl.passes.hardware import logic_of, not_hardware
from twoflop.hdl.passes.implication import implies
from twoflop.hdl.passes.problem import Problem

_WIRING = (Op.CONST, Op.SIGNAL, Op.WIRE, Op.SLICE, Op.CONCAT, Op.ZEXT, Op.SEXT)
# By a source file's suffix. Any other file is Verilog.
_SYNCHRONIZERS = {
    ".py": "FFSynchronizer(flag, sync, o_domain=...)",
    **dict.fromkeys(
        (".vhd", ".vhdl"), "if rising_edge(clk) then meta <= flag; sync <= meta; end if;"
    ),
}


class Verdict(enum.Enum):
    SYNCHRONIZED = "synchronized"
    GRANTED = "granted"
    MEMORY = "memory"
    WAIVED = "waived"
    UNSYNCHRONIZED = "unsynchronized"
    LOGIC_FIRST = "logic before the synchronizer"
    UNGRANTED = "read without its grant"


@dataclass(frozen=True, kw_only=True)
class Crossing:
    source: str
    source_clock: str | None  # None: the outside world
    target: str
    target_clock: str
    verdict: Verdict
    ports: tuple[str, ...]  # those it runs through
    path: tuple[Location, ...]
    waiver: Waiver | None = None

    @property
    def is_broken(self) -> bool:
        return self.verdict in (Verdict.UNSYNCHRONIZED, Verdict.LOGIC_FIRST)


class _Route(NamedTuple):
    source: str
    clock: str | None
    ports: tuple[str, ...] = ()


def with_drivers(circuit: Circuit) -> Circuit:
    """The circuit with a testbench's drivers in the place of the inputs that they drive."""
    drivers = {p.node: wire(p.name, p.driver) for p in circuit.inputs if p.driver and p.width}
    return circuit.mapped(resolve(circuit.nodes(), drivers)) if drivers else circuit


def clocks_of(item: Input | Register | Memory) -> list[str]:
    """The clocks on whose edges it can change."""
    if isinstance(item, Memory):
        return list(dict.fromkeys(write.clock for write in item.writes))
    return [item.clock] if item.clock else []


def _outside_grant(port: DataPort) -> Iterator[DataRead]:
    return (read for read in port.reads if not implies(read.condition, port.grant))


class _Analysis:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit = with_drivers(circuit)
        self.data_ports = {port.name for port in circuit.data_ports}
        self.ungranted = {
            (port.name, read.target) for port in circuit.data_ports for read in _outside_grant(port)
        }
        # An imported synchronizer of a reset takes it on both stages, and samples a constant.
        self.first_stages = circuit.first_stages | {
            each.second
            for each in circuit.synchronizers
            if isinstance(first := circuit.named[each.first], Register)
            and first.async_reset
            and first.next.op is Op.CONST
        }
        self.driven = {port.name for port in circuit.inputs if port.driver}
        self.port_places = {each.name: each.place for each in circuit.wires}
        self.skipped = not_hardware(circuit)

    def _origins(self, name: str, clock: str) -> list[_Route]:
        item = self.circuit.named[name]
        foreign = [_Route(name, other) for other in clocks_of(item) if other != clock]
        outside = isinstance(item, Input) and item.kind in (InputKind.REQ, InputKind.DATA)
        return foreign or ([_Route(name, None)] if outside else [])

    def _routes(self, roots: list[Node], clock: str) -> Mapping[Node, frozenset[_Route]]:
        """For each node, the ways in which other clocks reach it."""
        routes: dict[Node, frozenset[_Route]] = {}
        for node in walk(roots):
            found = max((routes[arg] for arg in node.args), key=len, default=frozenset())
            for arg in node.args:
                if routes[arg] is not found and not routes[arg] <= found:
                    found |= routes[arg]
            if node.op in (Op.SIGNAL, Op.READ):
                found = found.union(own) if (own := self._origins(node.name, clock)) else found
            elif node.op is Op.WIRE:
                found = frozenset(each._replace(ports=(*each.ports, node.name)) for each in found)
            routes[node] = found
        return routes

    def _has_logic(self, register: Register) -> bool:
        nodes = walk([register.next], lambda node: () if node.name in self.driven else node.args)
        return not register.imported and any(node.op not in _WIRING for node in nodes)

    def _verdict(self, route: _Route, target: Register | Memory) -> Verdict:
        if isinstance(target, Register) and target.name in self.first_stages:
            return Verdict.LOGIC_FIRST if self._has_logic(target) else Verdict.SYNCHRONIZED
        if isinstance(self.circuit.named[route.source], Memory):
            return Verdict.MEMORY
        if self.data_ports.isdisjoint(route.ports):
            return Verdict.UNSYNCHRONIZED
        if any((port, target.name) in self.ungranted for port in route.ports):
            return Verdict.UNGRANTED
        return Verdict.GRANTED

    def _waiver(self, *names: str) -> Waiver | None:
        return next(
            (
                waiver
                for waiver in self.circuit.waivers
                for name in names
                if name == waiver.pattern or fnmatchcase(name, waiver.pattern)
            ),
            None,
        )

    def _on(self, clock: str) -> Iterator[Crossing]:
        targets: list[tuple[Register | Memory, list[Node], tuple[Assignment | Write, ...]]] = []
        for register in self.circuit.registers:
            if register.clock == clock and register.name not in self.skipped:
                targets.append((register, logic_of(register), register.assignments))
        for memory in self.circuit.memories:
            writes = tuple(write for write in memory.writes if write.clock == clock)
            if memory.name not in self.skipped:
                targets.append((memory, list(nodes_in(writes)), writes))
        roots = [node for _, logic, lines in targets for node in (*logic, *nodes_in(lines))]
        routes = self._routes(roots, clock)

        for target, logic, lines in targets:
            for route in sorted({each for node in logic for each in routes[node]}, key=str):
                verdict = self._verdict(route, target)
                waiver = self._waiver(route.source, target.name, *route.ports)
                uses = [
                    each.place for each in lines if any(route in routes[n] for n in nodes_in(each))
                ]
                path = [
                    self.circuit.named[route.source].place,
                    *map(self.port_places.get, route.ports),
                    *(uses[:3] or [target.place]),
                ]
                yield Crossing(
                    source=route.source,
                    source_clock=route.clock,
                    target=target.name,
                    target_clock=clock,
                    verdict=Verdict.WAIVED if waiver else verdict,
                    ports=route.ports,
                    path=tuple(dict.fromkeys(place for place in path if place)),
                    waiver=waiver,
                )

    def crossings(self) -> tuple[Crossing, ...]:
        return tuple(each for clock in self.circuit.clocks for each in self._on(clock.name))


def find_crossings(circuit: Circuit) -> tuple[Crossing, ...]:
    """One for each source, target and route. Logic that is not hardware is no target."""
    if len(circuit.clocks) == 1 and not circuit.synchronizers and not circuit.data_ports:
        return ()
    return _Analysis(circuit).crossings()


def _broken_crossing(circuit: Circuit, crossing: Crossing) -> Problem:
    source = f"'{crossing.source}'" + (
        f" on '{crossing.source_clock}'" * bool(crossing.source_clock)
    )
    target = f"'{crossing.target}' on '{crossing.target_clock}'"
    through = "".join(f" through '{port}'" for port in crossing.ports[-1:])
    item = circuit.named[crossing.target]
    assert isinstance(item, Register | Memory)
    if crossing.verdict is Verdict.LOGIC_FIRST:
        summary = f"{source} passes through logic before the synchronizer {target}"
        advice = "Logic can glitch. Store its result in a register on the sending clock first."
    else:
        summary = f"{source} reaches {target}{through} with no synchronizer"
        advice = _how_to_cross(item)
    return Problem(
        summary,
        crossing.path,
        advice,
        is_error=not item.imported,
        kind="clock crossings with no synchronizer" if item.imported else "",
        module=item.module if isinstance(item, Register) else "",
    )


def _how_to_cross(target: Register | Memory) -> str:
    """Advice in the terms of the language that `target` was written in."""
    if not target.imported:
        return "Cross with a `req`, with `data` under its grant, or with a memory; or waive it."
    suffix = Path(target.place.file).suffix.lower() if target.place else ""
    example = _SYNCHRONIZERS.get(suffix, "always @(posedge clk) {sync, meta} <= {meta, flag};")
    return (
        f"Pass a bit or a Gray code through two flip-flops in a row: `{example}`\n"
        "Pass other values through a handshake or a FIFO. If it is safe as it is, use --waive."
    )


def _ungranted_reads(circuit: Circuit, crossings: tuple[Crossing, ...]) -> Iterator[Problem]:
    waived = {
        (port, each.target) for each in crossings if each.waiver is not None for port in each.ports
    }
    skipped = not_hardware(circuit) if circuit.data_ports else set()
    for port in circuit.data_ports:
        places = [
            read.place
            for read in _outside_grant(port)
            if read.target not in skipped and (port.name, read.target) not in waived
        ]
        if places:
            advice = (
                f"'{port.name}' can change at any moment."
                " Read it inside a `when` whose condition includes its `granted_by`."
            )
            summary = f"'{port.name}' is read without its grant"
            yield Problem(summary, (*places[:3], port.place), advice, is_error=True)


def find_problems(circuit: Circuit) -> tuple[Problem, ...]:
    """Every break of a crossing rule. In an imported design it is only a warning."""
    crossings = find_crossings(circuit)
    broken = (_broken_crossing(circuit, each) for each in crossings if each.is_broken)
    return tuple(dict.fromkeys((*broken, *_ungranted_reads(circuit, crossings))))


def require_sound(circuit: Circuit) -> None:
    errors = [problem.message for problem in find_problems(circuit) if problem.is_error]
    if errors:
        more = (
            f"There are {len(errors) - 1} more; `twoflop check` lists all."
            if len(errors) > 1
            else ""
        )
        raise DesignError(errors[0], advice=more)
