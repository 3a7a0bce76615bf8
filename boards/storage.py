"""Turns clock gates and latches into what a chip has, and refuses the storage that it lacks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from twoflop.boards.families.family import Family
from twoflop.boards.holding import enabled
from twoflop.hdl.crossings.domains import with_domains
from twoflop.hdl.errors import DesignError
from twoflop.hdl.ir.build import FALSE, TRUE, const, is_const, not_
from twoflop.hdl.ir.circuit import Circuit, Register, Write, clock_level, nodes_in
from twoflop.hdl.ir.derived import all_of
from twoflop.hdl.ir.node import Node, Op, sources, walk
from twoflop.hdl.ir.rewrite import substitute
from twoflop.hdl.passes.hardware import cone

Stored = TypeVar("Stored", Register, Write)


def with_chip_storage(circuit: Circuit, family: Family, board: str) -> Circuit:
    """The same behaviour. Raises `DesignError` for a register that the family cannot make."""
    if any(each.trigger or each.transparent for each in clocked_items(circuit, Register)) or any(
        each.trigger for each in clocked_items(circuit, Write)
    ):
        circuit = with_domains(_latches_as_flip_flops(_without_dead_latches(_ungated(circuit))))
    if loaded := [each for each in circuit.registers if each.loads]:
        raise DesignError(
            f"'{loaded[0].name}' has an asynchronous load, or both set and reset,"
            f" and no flip-flop of {board} has",
            loaded[0].place,
            advice="Keep one asynchronous reset to a constant, and make the rest synchronous.",
        )
    if not family.latch_prefix and (latches := [r for r in circuit.registers if r.transparent]):
        raise DesignError(
            f"'{latches[0].name}' is a latch, and {board} has none",
            latches[0].place,
            advice="A loop of logic could not be timed. Use a flip-flop with an enable.",
        )
    return circuit


def clocked_items(circuit: Circuit, kind: type[Stored]) -> Iterator[Stored]:
    for item in (*circuit.registers, *(w for each in circuit.memories for w in each.writes)):
        if isinstance(item, kind):
            yield item


def _factors(node: Node) -> set[Node]:
    """The bits whose conjunction is `node`."""
    under = walk([node], lambda each: each.args if each.op is Op.AND else ())
    return {each for each in under if each.op is not Op.AND}


def _plain(circuit: Circuit, node: Node) -> Register | None:
    """The register that `node` is, unless it can change between the events of its clock."""
    item = circuit.named.get(node.name) if node.op is Op.SIGNAL else None
    return item if isinstance(item, Register) and not item.loads else None


def _gate(circuit: Circuit, trigger: Node) -> tuple[Node, Node] | None:
    """The clock and the enable that equal `trigger`, if it is a gate that passes whole pulses."""
    factors = _factors(trigger)
    levels = {each.level for each in circuit.clocks}
    for clock in sorted(factors, key=lambda each: sources([each])):
        level = clock.args[0] if clock.op is Op.NOT else clock
        # A latch on a clock that a register makes closes as its data changes, and keeps the old.
        before = {level: FALSE if level is clock else TRUE} if level in levels else None
        passed, enables = {clock}, []
        for _ in factors:
            for factor in factors - passed:
                if enable := _steady(circuit, factor, clock, passed, before):
                    passed.add(factor)
                    enables.append(enable)
        if enables and passed == factors:
            return clock, all_of(*sorted(enables, key=lambda each: sources([each])))
    return None


def _steady(
    circuit: Circuit, factor: Node, clock: Node, passed: set[Node], before: dict[Node, Node] | None
) -> Node | None:
    """The value of `factor` as `clock` rises, if it cannot change while all of `passed` are 1."""
    at_edge: dict[Node, Node] = {}
    for node in walk([factor]):
        if node.op not in (Op.SIGNAL, Op.READ):
            continue
        if not (register := _plain(circuit, node)):
            return None
        if register.trigger is not_(clock) or (
            not register.trigger
            and not register.transparent
            and clock is not_(clock_level(register.clock))
        ):
            continue
        closed = _factors(not_(register.transparent or TRUE))
        if not (before and clock in closed and closed <= passed) or register.async_reset:
            return None
        at_edge[node] = substitute([register.next], before)[register.next]
    return substitute([factor], at_edge)[factor]


def _ungated(circuit: Circuit) -> Circuit:
    """A gate in logic would delay the clock by more than a flip-flop holds its data."""
    triggers = {each.trigger for kind in (Register, Write) for each in clocked_items(circuit, kind)}
    gates = {each: gate for each in triggers if each and (gate := _gate(circuit, each))}
    circuit = enabled(
        circuit, lambda item: gates[item.trigger][1] if item.trigger in gates else TRUE
    )

    def moved(item: Stored) -> Stored:
        return replace(item, trigger=gates[item.trigger][0]) if item.trigger in gates else item

    return replace(
        circuit,
        registers=tuple(map(moved, circuit.registers)),
        memories=tuple(replace(m, writes=tuple(map(moved, m.writes))) for m in circuit.memories),
    )


def _without_dead_latches(circuit: Circuit) -> Circuit:
    latches = {each.name for each in circuit.registers if each.transparent}
    others = (name for name in circuit.named if name not in latches)
    dead = latches - cone(circuit, nodes_in(circuit.outputs), others)
    return replace(
        circuit,
        registers=tuple(
            replace(each, assignments=()) if dead.intersection(explained) else each
            for each in circuit.registers
            if each.name not in dead
            for explained in [sources(nodes_in(each.assignments)) if dead else ()]
        ),
        wires=tuple(each for each in circuit.wires if dead.isdisjoint(sources([each.value]))),
        state_machines=tuple(each for each in circuit.state_machines if each.register not in dead),
    )


def _latches_as_flip_flops(circuit: Circuit) -> Circuit:
    """A latch that opens when its clock falls, on data that only rises change, is a flip-flop."""
    circuit = with_domains(circuit)

    def changed(each: Register) -> Register:
        if each.transparent is not not_(clock_level(each.clock)) or each.async_reset:
            return each
        starts = {}
        for name in sources([each.next]):
            item = circuit.named[name]
            if not isinstance(item, Register) or item.clock != each.clock:
                return each
            if item.trigger or item.transparent or item.loads:
                return each
            starts[item.node] = const(item.init, item.width)
        # Clocks start low, so it is open at the start.
        start = substitute([each.next], starts)[each.next]
        assert is_const(start)
        return replace(
            each, transparent=None, trigger=each.transparent, init=start.number, resettable=False
        )

    return replace(circuit, registers=tuple(map(changed, circuit.registers)))
