"""Unrolls what an event-driven simulator does in a tick, so that the tick is one pure function.

After a change of inputs or root clocks, a *wave* does this all at once: each flip-flop whose clock
has risen samples, and latches and asynchronous resets react. What those change may make other
clocks rise, which starts the next wave. A clock is left out of a wave in which it cannot rise.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.build import FALSE, TRUE, and_, const, mux, not_, or_, rebuild, wire, xor
from twoflop.hdl.ir.circuit import Circuit, Memory, Register, Write
from twoflop.hdl.ir.derived import any_of, below
from twoflop.hdl.ir.memories import forwarded
from twoflop.hdl.ir.node import Node, Op, walk
from twoflop.hdl.model.levels import Levels
from twoflop.hdl.model.state import TICK
from twoflop.hdl.passes.implication import is_impossible

# Marks data that has been sampled. Proofs about clocks take it as unknown, and so stay small.
_SAMPLED = "@sampled"
MOST_WAVES = 40  # in which one clock can rise, after one change


@dataclass(frozen=True, eq=False)
class Sampler:
    """Something that looks at `nodes` whenever one of its `triggers` rises."""

    triggers: tuple[Node, ...]
    nodes: tuple[Node, ...]
    register: Register | None = None  # it stores the first node
    port: tuple[Memory, int] | None = None  # the first four are its enable, address, data and mask
    # For each wave in which it can sample: that it does, and the values of the nodes.
    samples: list[tuple[Node, list[Node]]] = field(default_factory=list)


@dataclass(frozen=True)
class Glitches:
    """Which resets and clocks can glitch, and in which order the bits of a register change."""

    logic: frozenset[Node] = frozenset()
    early: Mapping[Node, Node] = field(default_factory=dict)  # by register


class Waves:
    """The values of a design's signals as a tick goes on, over the state before it."""

    def __init__(self, circuit: Circuit, triggers: Iterable[Node]) -> None:
        self._circuit, self._roots = circuit, {each.level for each in circuit.clocks}
        self.values: dict[Node, Node] = {}  # of the signals that differ from their nodes
        self.writes: dict[str, list[tuple[int, Write]]] = defaultdict(list)  # with port numbers
        self.glitched: dict[Node, Node] = {}  # by register: its bits whose order could matter
        self._known: dict[Node, Node] = {}
        self._triggers = list(dict.fromkeys(triggers))
        self._is_impossible = cache(lambda node: is_impossible(node, _is_sampled))
        self._derived = [each for each in self._triggers if each not in self._roots]
        self._needs_proofs = bool(self._derived) or any(r.transparent for r in circuit.registers)
        self._levels = Levels(circuit.registers, self._is_impossible, self._marked)
        self._resets = [each for each in circuit.registers if each.async_reset and each.width]

    def _marked(self, data: Node) -> Node:
        return wire(_SAMPLED, data) if self._needs_proofs else data

    def _rebuilt(self, node: Node, args: Sequence[Node]) -> Node:
        if node.op is Op.SIGNAL:
            return self.values.get(node, node)
        new = node if tuple(args) == node.args else rebuild(node, args)
        if node.op is Op.READ and (writes := self.writes.get(node.name)):
            memory = self._circuit.named[node.name]
            assert isinstance(memory, Memory)
            new = forwarded(new, args[0], (w for _, w in writes), below(args[0], memory.depth))
        return new

    def now(self, roots: Iterable[Node]) -> Mapping[Node, Node]:
        """What these nodes of the design are at this moment."""
        known = self._known
        for node in walk(roots, lambda each: () if each in known else each.args):
            if node not in known:
                known[node] = self._rebuilt(node, [known[arg] for arg in node.args])
        return known

    def assign(self, values: Mapping[Node, Node]) -> dict[Node, Node]:
        """Returns the former values of the signals that change."""
        old = {n: was for n, new in values.items() if (was := self.values.get(n, n)) is not new}
        self.values |= {node: values[node] for node in old}
        if not old.keys().isdisjoint(self._known):
            self._known = {}
        return old

    def levels(self) -> dict[Node, Node]:
        """The present level of each trigger."""
        now = self.now(self._derived)
        return {each: now.get(each) or self.values.get(each, each) for each in self._triggers}

    def settle(
        self,
        was: Mapping[Node, Node],
        samplers: Sequence[Sampler],
        glitches: Glitches,
        allowed: Callable[[Node], Node] = lambda _: TRUE,
    ) -> None:
        """Run waves until nothing changes. `was` has the triggers' levels before the change.

        A trigger rises only where `allowed` says so.
        """
        before: dict[Node, Node] = {}  # of the registers that the last wave changed
        fired: set[Node] = set()
        counts: Counter[Node] = Counter()
        while True:
            levels, midway = self.levels(), self._midway(before, glitches)
            rises = {}
            for trigger, level in levels.items():
                old, between = was[trigger], midway.get(trigger, level)
                rise = or_(and_(not_(old), between), and_(not_(between), level))
                rise = and_(rise, allowed(trigger))
                if rise is not FALSE and (trigger in self._roots or not self._is_impossible(rise)):
                    rises[trigger] = rise
            counts.update(rises.keys())
            if rises and max(counts.values()) > MOST_WAVES:
                raise _endless(counts.most_common(1)[0][0], samplers)

            sampled, writes = self._sample(rises, samplers)
            fired |= self.assign(self._struck(midway)).keys()
            updates = self._levels.settled(self.values, fired, self._rebuilt)
            fired = {register.node for register, _, _ in sampled}
            for register, fires, data in sampled:
                node = register.node
                if reset := register.async_reset:
                    data = mux(self._levels.resetting[node], const(reset.value, node.width), data)
                updates[node] = mux(fires, data, updates.get(node) or self.values.get(node, node))
            was, before = levels, self.assign(updates)
            for memory, number, write in writes:
                self.writes[memory].append((number, write))
                self._known = {}
            if not (before or writes):
                return

    def _sample(
        self, rises: Mapping[Node, Node], samplers: Sequence[Sampler]
    ) -> tuple[list[tuple[Register, Node, Node]], list[tuple[str, int, Write]]]:
        active = [each for each in samplers if not rises.keys().isdisjoint(each.triggers)]
        now = self.now(node for each in active for node in each.nodes)
        registers, writes = [], []
        for each in active:
            fires = any_of(*(rises.get(trigger, FALSE) for trigger in each.triggers))
            values = [now[node] for node in each.nodes]
            each.samples.append((fires, values))
            if each.register and each.register.width:
                registers.append((each.register, fires, self._marked(values[0])))
            elif each.port:
                (memory, number), (enable, address, data, mask) = each.port, values[:4]
                write = replace(
                    memory.writes[number],
                    clock=TICK,
                    trigger=None,
                    enable=and_(fires, enable),
                    address=address,
                    data=data,
                    mask=mask,
                )
                writes.append((memory.name, number, write))
        return registers, writes

    def _midway(self, before: Mapping[Node, Node], glitches: Glitches) -> dict[Node, Node]:
        """The resets and clocks that can glitch, when only the early bits have changed."""
        mixed = {}
        for node in (each for each in before if each in glitches.early):
            change = xor(before[node], self.values[node])
            self.glitched[node] = or_(self.glitched.get(node, const(0, node.width)), change)
            mixed[node] = xor(before[node], and_(change, glitches.early[node]))
        if not mixed:
            return {}
        now = self.now(glitches.logic)
        ends = {each: now[each] for each in glitches.logic}
        present, self.values, self._known = self.values, self.values | mixed, {}
        now = self.now(glitches.logic)
        self.values, self._known = present, {}
        return {each: now[each] for each in glitches.logic if now[each] is not ends[each]}

    def _struck(self, midway: Mapping[Node, Node]) -> dict[Node, Node]:
        """The registers whose asynchronous reset a glitch can strike."""
        return {
            each.node: mux(
                midway[reset.condition],
                const(reset.value, each.width),
                self.values.get(each.node, each.node),
            )
            for each in self._resets
            if (reset := each.async_reset) and reset.condition in midway
        }


def _is_sampled(node: Node) -> bool:
    return node.op is Op.WIRE and node.name == _SAMPLED


def _endless(trigger: Node, samplers: Sequence[Sampler]) -> InputError:
    """The error for a clock that goes on rising. It names a register behind that clock."""
    clocked = [each.register for each in samplers if each.register and trigger in each.triggers]
    behind = set(walk([trigger]))
    stored = [each.register for each in samplers if each.register and each.register.node in behind]
    shown = [*clocked[:1], *stored[:2]]
    return InputError(
        f"the clock of '{shown[0].name}' depends on itself, so a tick cannot settle",
        *(each.place for each in shown),
        advice="Make what selects or gates a clock on another clock, or use a clock enable."
        f"\nA clock may rise in at most {MOST_WAVES} waves of one tick.",
    )
