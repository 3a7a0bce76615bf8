"""Lets each flip-flop that a change in doubt reaches capture the old or the new value."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from twoflop.hdl.crossings.analysis import Crossing, Verdict, clocks_of, find_crossings
from twoflop.hdl.drivers.builder import HarnessBuilder
from twoflop.hdl.drivers.generator import Generator
from twoflop.hdl.drivers.schedule import Schedule
from twoflop.hdl.ir.build import FALSE, TRUE, and_, eq, mux, xor
from twoflop.hdl.ir.circuit import Circuit, Memory, Monitor, MonitorKind
from twoflop.hdl.ir.derived import all_of, same_number
from twoflop.hdl.ir.node import Node, Op
from twoflop.hdl.ir.rewrite import rewrite
from twoflop.hdl.model.options import Settings


@dataclass(frozen=True)
class Doubts:
    captured: Mapping[str, Node]  # the next values of the registers that doubt can reach
    monitors: Sequence[Monitor]  # that no data port is read while it is in doubt


def streamed_late(register: str) -> str:
    """The bits of a register that capture what the old values would give."""
    return f"@late/{register}"


class _Past:
    """Remembers what each clock's latest edge has overwritten."""

    def __init__(self, circuit: Circuit, builder: HarnessBuilder, schedule: Schedule) -> None:
        self._circuit, self._builder, self._schedule = circuit, builder, schedule
        self._kept: dict[str, Node] = {}

    def _before(self, name: str, clock: str, value: Node, shared: bool = False) -> Node:
        if name not in self._kept:
            kept = self._kept[name] = self._builder.register(name, value.width, shared=shared)
            self._builder.assign(kept, mux(self._schedule.edges[clock], value, kept))
        return self._kept[name]

    def _doubt(self, reader: str, writer: str) -> Node:
        if reader == writer:
            return FALSE
        # Until its first edge, a clock has changed nothing.
        has_risen = self._before(f"@risen/{writer}", writer, TRUE, shared=True)
        return and_(has_risen, self._schedule.in_doubt(reader, writer))

    def _old_word(self, memory: Memory, reader: str, address: Node) -> Node:
        word = memory.read(address)
        for index, write in enumerate(memory.writes):
            if write.clock != reader:
                enable, written, old = (
                    self._before(f"@before/{index}/{part}/{memory.name}", write.clock, value)
                    for part, value in (
                        ("enable", write.enable),
                        ("address", write.address),
                        ("word", memory.read(write.address)),
                    )
                )
                same = same_number(address, written)
                word = mux(all_of(self._doubt(reader, write.clock), enable, same), old, word)
        return word

    def as_before(
        self, roots: Sequence[Node], reader: str, names: frozenset[str]
    ) -> dict[Node, Node]:
        """The nodes, had the changes of `names` that are in doubt not yet happened."""

        def rule(node: Node, args: Sequence[Node]) -> Node | None:
            if node.op not in (Op.SIGNAL, Op.READ) or node.name not in names:
                return None
            source = self._circuit.named[node.name]
            if isinstance(source, Memory):
                return self._old_word(source, reader, args[0])
            [writer] = clocks_of(source)
            old = self._before(f"@before/{node.name}", writer, node)
            return mux(self._doubt(reader, writer), old, node)

        return rewrite(roots, rule)


def open_to_doubt(design: Circuit, settings: Settings) -> list[Crossing]:
    steady = {*settings.constants, *settings.per_lane, *settings.reset}
    return [
        each
        for each in find_crossings(design)
        if each.source_clock and each.verdict is not Verdict.WAIVED and each.source not in steady
    ]


def add_doubts(
    circuit: Circuit,
    crossings: Sequence[Crossing],
    builder: HarnessBuilder,
    schedule: Schedule,
    generator: Generator,
) -> Doubts:
    """`crossings` are those that are open to doubt. Resets are already in the next values."""
    past = _Past(circuit, builder, schedule)
    reaching: dict[str, set[str]] = defaultdict(set)
    granted: dict[tuple[str, str], set[str]] = defaultdict(set)
    for crossing in crossings:
        reaching[crossing.target].add(crossing.source)
        for name in crossing.ports if crossing.verdict is Verdict.GRANTED else ():
            granted[name, crossing.target].add(crossing.source)

    captured = {}
    for register in circuit.registers:
        if register.name in reaching:
            new = register.next
            old = past.as_before([new], register.clock, frozenset(reaching[register.name]))[new]
            name = streamed_late(register.name)
            late = and_(xor(new, old), builder.decided(name, generator.bits(register.width)))
            builder.transcript[name] = late  # only the choices that make a difference
            captured[register.name] = xor(new, late)

    monitors = []
    for port in circuit.data_ports:
        for read in port.reads:
            if names := frozenset(granted[port.name, read.target]):
                old = past.as_before([port.source], port.clock, names)[port.source]
                monitors.append(
                    Monitor(
                        kind=MonitorKind.CHECK,
                        name=f"'{port.name}' is steady when it is read",
                        clock=port.clock,
                        enable=read.condition,
                        condition=eq(old, port.source),
                        place=read.place,
                    )
                )
    return Doubts(captured, monitors)
