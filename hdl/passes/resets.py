"""Finds the register bits that have no initial value and that no reset sets."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from twoflop.hdl.ir.build import const, not_
from twoflop.hdl.ir.circuit import Circuit, Input, Register
from twoflop.hdl.ir.meaning import meaning, ones
from twoflop.hdl.ir.node import Node, Op, sources, walk
from twoflop.hdl.ir.rewrite import substitute
from twoflop.hdl.passes.hardware import logic_of

# rst_n, aresetn, HRESETn, wrst, coreRst and sclr; but not first or burst.
_RESET_NAME = re.compile(
    r"reset|(?<!fi|bu|wo)rst|(?<![a-z])[asn]?(clr|clear|por)[nb]?(?![a-z])", re.IGNORECASE
)
_MOST_SOURCES = 8  # of a flip-flop that only passes resets on
_WIRING = (Op.WIRE, Op.SLICE, Op.CONCAT, Op.SEXT)


def is_named_as_reset(name: str) -> bool:
    return _RESET_NAME.search(name) is not None


class _Bits(NamedTuple):
    """A value of which only some bits are known."""

    ones: int = 0
    zeros: int = 0

    @property
    def known(self) -> int:
        return self.ones | self.zeros


def _exactly(value: int, width: int) -> _Bits:
    return _Bits(value, value ^ ones(width))


def _select(select: _Bits, one: _Bits, zero: _Bits) -> _Bits:
    if select.known:
        return one if select.ones else zero
    return _Bits(one.ones & zero.ones, one.zeros & zero.zeros)


def _operation(node: Node, args: Sequence[_Bits]) -> _Bits:
    """The bits of the result that are the same whatever the unknown bits of the operands are."""
    if node.op in _WIRING:
        return _Bits(*(meaning(node)(*plane) for plane in zip(*args, strict=True)))
    match node.op, args:
        case Op.ZEXT, [a]:
            return _Bits(a.ones, a.zeros | ones(node.width) ^ ones(node.args[0].width))
        case Op.NOT, [a]:
            return _Bits(a.zeros, a.ones)
        case Op.AND, [a, b]:
            return _Bits(a.ones & b.ones, a.zeros | b.zeros)
        case Op.OR, [a, b]:
            return _Bits(a.ones | b.ones, a.zeros & b.zeros)
        case Op.MUX, [select, a, b]:
            return _select(select, a, b)
        case Op.EQ, [a, b] if a.ones & b.zeros or a.zeros & b.ones:
            return _exactly(0, 1)
    if node.op is Op.READ or any(
        bits.known != ones(arg.width) for bits, arg in zip(args, node.args, strict=True)
    ):
        return _Bits()
    return _exactly(int(meaning(node)(*(bits.ones for bits in args))), node.width)


def _evaluate(roots: Iterable[Node], signals: Mapping[str, _Bits]) -> dict[Node, _Bits]:
    values: dict[Node, _Bits] = {}
    for node in walk(roots):
        if node.op is Op.CONST:
            values[node] = _exactly(node.number, node.width)
        elif node.op is Op.SIGNAL:
            values[node] = signals.get(node.name, _Bits())
        else:
            values[node] = _operation(node, [values[arg] for arg in node.args])
    return values


def _after_an_edge(register: Register, values: Mapping[Node, _Bits]) -> _Bits:
    following = values[register.next]
    if register.transparent:
        following = _select(values[register.transparent], following, _Bits())
    if register.async_reset is None:
        return following
    cleared = _exactly(register.async_reset.value, register.width)
    return _select(values[register.async_reset.condition], cleared, following)


def _few_sources(circuit: Circuit) -> dict[str, frozenset[str]]:
    """For each register that reads only a few other signals, their names."""
    read: dict[Node, frozenset[str] | None] = {}

    def together(nodes: Iterable[Node]) -> frozenset[str] | None:
        names: frozenset[str] = frozenset()
        for node in nodes:
            if (more := read[node]) is None or len(names := names | more) > _MOST_SOURCES:
                return None
        return names

    for node in walk(node for each in circuit.registers for node in logic_of(each)):
        stored = node.op in (Op.SIGNAL, Op.READ)
        read[node] = frozenset([node.name]) if stored else together(node.args)
    found = {each.name: together(logic_of(each)) for each in circuit.registers}
    return {name: names - {name} for name, names in found.items() if names is not None}


class _Resets:
    def __init__(self, circuit: Circuit) -> None:
        self._circuit, self._registers = circuit, circuit.registers
        self._sources = _few_sources(circuit)

    def _synchronizers(self, ports: Collection[str]) -> list[Register]:
        """The registers that depend on nothing but these ports, however many stages away."""
        names = set(ports)
        while more := {
            name
            for name, read in self._sources.items()
            if name not in names and read and read <= names
        }:
            names |= more
        return [each for each in self._registers if each.name in names]

    def forced(self, levels: Mapping[str, _Bits]) -> dict[str, int]:
        """By register, the bits that become constant while the ports are held at these levels."""
        signals, stages = dict(levels), self._synchronizers(levels)
        while True:
            values = _evaluate((node for each in stages for node in logic_of(each)), signals)
            following = {**levels, **{each.name: _after_an_edge(each, values) for each in stages}}
            if following == signals:
                break
            signals = following
        values = _evaluate((node for each in self._registers for node in logic_of(each)), signals)
        return {each.name: _after_an_edge(each, values).known for each in self._registers}

    def active_level(self, port: Input) -> tuple[int, int]:
        """The level at which `port` forces the most bits, and how many those are."""
        counts = {
            level: sum(
                map(int.bit_count, self.forced({port.name: _exactly(level, port.width)}).values())
            )
            for level in (ones(port.width), 0)
        }
        return max(counts.items(), key=lambda item: item[1])

    def of_any_name(self) -> dict[str, _Bits]:
        """The input that forces most of the flip-flops, unless it is merely their enable."""
        near: Counter[Node] = Counter()
        for register in self._registers:
            nodes = {register.next}
            for _ in range(3):
                nodes |= {arg for node in nodes for arg in node.args}
            near.update(dict.fromkeys(nodes, register.width))
        half = sum(each.width for each in self._registers) / 2
        for port in self._circuit.inputs:
            if port.width == 1 and near[port.node] > half:
                level, count = self.active_level(port)
                roots = [each.next for each in self._registers]
                idle = substitute(roots, {port.node: const(1 - level, 1)})
                if count > half and any(
                    idle[each.next] is not each.node for each in self._registers
                ):
                    return {port.name: _exactly(level, 1)}
        return {}


def _is_set_without_clock(register: Register) -> bool:
    """The other edge of its own clock is a load too, but no reset."""
    return bool(
        register.async_reset or any(not_(e) is not register.trigger for e in register.loads)
    )


def never_initialized(circuit: Circuit, resets: Collection[str] = ()) -> list[Register]:
    """The registers with bits that have neither an initial value nor a reset.

    A synchronous reset is a level of a reset port that makes the next value constant, at once or
    through a reset synchronizer. A port is a reset if it is in `resets`, is named like one, or
    resets something asynchronously. In a design with no such port, it is the one that forces most
    of the flip-flops. A latch that is open at the start, while the clocks are low, needs neither.
    """
    has_reset = {clock.name for clock in circuit.clocks if clock.reset}
    registers = [
        each
        for each in circuit.registers
        if each.unset
        and not _is_set_without_clock(each)
        and not (each.resettable and each.clock in has_reset)
    ]
    low = {clock.level.name: _exactly(0, 1) for clock in circuit.clocks}
    enables = _evaluate((each.transparent for each in registers if each.transparent), low)
    registers = [r for r in registers if not (r.transparent and enables[r.transparent].ones)]
    if not registers:
        return []
    analysis = _Resets(circuit)
    asynchronous = set(
        sources(each.async_reset.condition for each in circuit.registers if each.async_reset)
    )
    asynchronous.update(sources(load for each in circuit.registers for load in each.loads))
    levels = {
        port.name: _exactly(analysis.active_level(port)[0], port.width)
        for port in circuit.inputs
        if port.name in resets or port.name in asynchronous or is_named_as_reset(port.name)
    }
    forced = analysis.forced(levels or analysis.of_any_name())
    return [each for each in registers if each.unset & ~forced[each.name]]
