"""Lists what a run can reach in a design, and notes on the device whether a lane has."""

import enum
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from twoflop.hdl.errors import Place
from twoflop.hdl.harness.scaffold import Scaffold
from twoflop.hdl.ir.build import and_, bit, concat, not_, or_, sext, slice_
from twoflop.hdl.ir.circuit import (
    Circuit,
    Monitor,
    MonitorKind,
    Register,
    StateMachine,
    Surface,
)
from twoflop.hdl.ir.derived import all_of, any_of, equals
from twoflop.hdl.ir.node import Node

WORD_POINTS = 32


class Kind(enum.StrEnum):
    CHECK = "check"
    COVER = "cover"
    STATE = "state"
    TRANSITION = "transition"
    ASSIGNMENT = "assignment"
    TOGGLE = "toggle"


@dataclass(frozen=True)
class Point:
    """Something to reach."""

    kind: Kind
    name: str
    place: Place | None
    bit: int | None = None  # of a toggle
    rising: bool = False


Hits = Iterator[tuple[Point, Node]]


def coverage_word(number: int) -> str:
    return f"@reached/{number}"


def title(monitor: Monitor) -> str:
    return f"{monitor.instance}: {monitor.name}" if monitor.instance else monitor.name


def _machine_hits(machine: StateMachine, register: Register, watching: Node) -> Hits:
    instance = machine.register.rpartition(".")[0]
    prefix = f"{instance}: " * bool(instance)
    places = {each.source: each.place for each in reversed(machine.transitions)}
    places |= dict(enumerate(machine.places))
    for code, state in enumerate(machine.states):
        point = Point(Kind.STATE, prefix + state, places.get(code) or register.place)
        yield point, and_(watching, equals(register.node, code))

    conditions = defaultdict(list)
    for assignment in register.assignments:
        conditions[assignment.place].append(assignment.condition)
    for each in machine.transitions:
        terms = [watching, equals(register.next, each.target)]
        terms += [] if each.source is None else [equals(register.node, each.source)]
        terms += [any_of(*conditions[each.place])] if each.place in conditions else []
        source = "*" if each.source is None else machine.states[each.source]
        name = f"{prefix}{source} -> {machine.states[each.target]}"
        yield Point(Kind.TRANSITION, name, each.place), all_of(*terms)


def _toggle_hits(register: Register, following: Node) -> Hits:
    for rising, changes in (
        (True, and_(not_(register.node), following)),
        (False, and_(register.node, not_(following))),
    ):
        for index in range(register.width):
            point = Point(Kind.TOGGLE, register.name, register.place, index, rising)
            yield point, bit(changes, index)


def find_points(
    circuit: Circuit,
    monitors: Sequence[Monitor],
    watching: Mapping[str | None, Node],
    clocked: Mapping[str, Node],
    following: Mapping[str, Node],
) -> Hits:
    """Each point, and that it is reached on this tick.

    `watching` is as for monitors. `clocked` says that a clock rises without its built-in reset.
    """
    for monitor in monitors:
        looks = and_(watching[monitor.clock], monitor.enable)
        if monitor.kind is MonitorKind.CHECK:
            yield Point(Kind.CHECK, title(monitor), monitor.place), looks
        elif monitor.kind is MonitorKind.COVER:
            yield Point(Kind.COVER, title(monitor), monitor.place), and_(looks, monitor.condition)
    machines = {machine.register: machine for machine in circuit.state_machines}
    registers = [
        each
        for each in circuit.registers
        if not (each.bench or each.surface is Surface.CONST or each.name.startswith("@"))
    ]
    for register in registers:
        if register.name in machines:
            yield from _machine_hits(machines[register.name], register, watching[register.clock])
            continue
        for each in register.assignments:
            point = Point(Kind.ASSIGNMENT, register.name, each.place or register.place)
            yield point, and_(clocked[register.clock], each.condition)
    for register in registers:
        if register.name not in machines:
            yield from _toggle_hits(register, following[register.name])


def add_coverage(hits: Sequence[Node], live: Node, scaffold: Scaffold) -> dict[str, Node]:
    """Words with a bit for each of `hits`, which stays 1 once it has been 1 in a `live` lane."""
    words = {}
    bits = concat(*hits)
    for number, start in enumerate(range(0, len(hits), WORD_POINTS)):
        name, width = coverage_word(number), min(WORD_POINTS, len(hits) - start)
        words[name] = word = scaffold.register(name, width)
        scaffold.assign(word, or_(word, and_(slice_(bits, start, width), sext(live, width))))
    return words
