"""Settles what acts on a level and needs no edge: latches and asynchronous resets."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache

from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.bits import components
from twoflop.hdl.ir.build import FALSE, const, mux, or_, signal
from twoflop.hdl.ir.circuit import Register
from twoflop.hdl.ir.derived import all_of
from twoflop.hdl.ir.node import Node, walk
from twoflop.hdl.ir.rewrite import substitute

# A node with these operands, as it is at the present moment of a tick.
Rebuild = Callable[[Node, Sequence[Node]], Node]
_Control = tuple[Node, Node]  # when a register follows something, and what it follows then
_Case = tuple[Node, frozenset[Node]]  # a latch in a loop, and enables that are known to be 1

_MOST_CASES = 100_000


def control_of(register: Register) -> _Control | None:
    reset = register.async_reset
    value = const(reset.value if reset else 0, register.width)
    if register.transparent and reset:
        return or_(reset.condition, register.transparent), mux(
            reset.condition, value, register.next
        )
    if register.transparent:
        return register.transparent, register.next
    return (reset.condition, value) if reset else None


class Levels:
    """Goes through latches and resets in the order in which they feed each other."""

    def __init__(
        self,
        registers: Sequence[Register],
        is_impossible: Callable[[Node], bool],
        marked: Callable[[Node], Node],
    ) -> None:
        """`marked` is applied to the data that a latch passes on."""
        self._is_impossible, self._marked = is_impossible, marked
        self._registers = {each.node: each for each in registers}
        self._controls = {
            each.node: control for each in registers if each.width and (control := control_of(each))
        }
        done: set[Node] = set()

        def feeders(node: Node) -> Iterator[Node]:
            return (each for each in self._controls.get(node, node.args) if each not in done)

        self._order: list[list[Node]] = []
        for group in components((node for node in self._controls if node not in done), feeders):
            self._order.append(group)
            done.update(group)
        self._applied: dict[Node, _Control] = {}
        # For each register: that its reset is active now, or was a moment ago in a loop.
        self.resetting: dict[Node, Node] = {}
        self._pulses: dict[Node, Node] = {}

    def settled(
        self, values: Mapping[Node, Node], changed: Collection[Node], rebuild: Rebuild
    ) -> dict[Node, Node]:
        """The new values of those that react to `values`, in which `changed` ones are new."""
        now: dict[Node, Node] = {}
        updates: dict[Node, Node] = {}
        pulses, self._pulses = self._pulses, {}
        for group in self._order:
            node = group[0]
            if len(group) > 1 or node in self._controls.get(node, ()):
                updates |= self._settled_loop(group, now, values, changed, rebuild)
            elif node in self._controls:
                when, data = self._controls[node]
                control = self.resetting[node], _ = now[when], now[data]
                now[node] = values.get(node, node)
                if control != self._applied.get(node):
                    self._applied[node] = control
                    now[node] = updates[node] = mux(now[when], self._marked(now[data]), now[node])
            else:
                now[node] = rebuild(node, [now[arg] for arg in node.args])
        for node, pulse in pulses.items():
            self.resetting[node] = or_(self._pulses.get(node, FALSE), pulse)
        return updates

    def _settled_loop(
        self,
        group: Sequence[Node],
        now: dict[Node, Node],
        values: Mapping[Node, Node],
        changed: Collection[Node],
        rebuild: Rebuild,
    ) -> dict[Node, Node]:
        """Also enters the nodes of the loop in `now`."""
        members = {n: signal(f"@loop/{n.name}", n.width) for n in group if n in self._controls}
        opened = dict(members)
        for node in walk(group, lambda each: () if each in members or each in now else each.args):
            if node not in members:
                opened[node] = now.get(node) or rebuild(node, [opened[arg] for arg in node.args])
        controls = {}
        for node, stand_in in members.items():
            when, data = (opened.get(each) or now[each] for each in self._controls[node])
            controls[stand_in] = when, data
        state = {stand_in: values.get(node, node) for node, stand_in in members.items()}
        is_new = any(
            n in changed or controls[s] != self._applied.get(n) for n, s in members.items()
        )
        active = dict.fromkeys(state, FALSE)
        if is_new:
            self._applied |= {node: controls[stand_in] for node, stand_in in members.items()}
            latches = {s: self._registers[n] for n, s in members.items()}
            latches = {s: each for s, each in latches.items() if each.transparent}
            resets = {s: control for s, control in controls.items() if s not in latches}
            state |= self._through_latches(latches, controls, state)
            # A reset only ever sets its one value, so each has acted after this many rounds.
            for _ in {when for when, _ in resets.values()}:
                seen = substitute((when for when, _ in resets.values()), state)
                for stand_in, (when, value) in resets.items():
                    active[stand_in] = or_(active[stand_in], seen[when])
                    state[stand_in] = mux(seen[when], value, state[stand_in])
                state |= self._through_latches(latches, controls, state)
            self._pulses |= {node: active[stand_in] for node, stand_in in members.items()}
        closed = substitute([*opened.values(), *(when for when, _ in controls.values())], state)
        now |= {node: closed[opened[node]] for node in group}
        self.resetting |= {n: or_(active[s], closed[controls[s][0]]) for n, s in members.items()}
        return {node: state[stand_in] for node, stand_in in members.items() if is_new}

    def _through_latches(
        self,
        latches: Mapping[Node, Register],
        controls: Mapping[Node, _Control],
        state: Mapping[Node, Node],
    ) -> dict[Node, Node]:
        """What the latches of a loop hold once data has flowed through all that are open.

        A latch's data counts only while it is open, and then those of another phase are closed.
        So each is worked out for a set of enables that are known to be 1, which ends the loop.
        """
        exclude = cache(lambda enables: self._is_impossible(all_of(*enables)))
        feeding = cache(lambda logic: [each for each in walk([logic]) if each in latches])

        results: dict[_Case, Node] = {}

        @cache
        def needs(case: _Case) -> list[_Case]:
            (when, data), known = controls[case[0]], case[1]
            if exclude(known | {when}):
                return []
            by_enable = [(each, known) for each in feeding(when)]
            return by_enable + [(each, known | {when}) for each in feeding(data)]

        def missing(cases: Iterable[_Case]) -> Iterator[_Case]:
            if needs.cache_info().currsize > _MOST_CASES:
                raise _loop_error(latches.values(), "which has too many phases to work out")
            return (case for case in cases if case not in results)

        def given(logic: Node, known: frozenset[Node]) -> Node:
            own = {each: results[each, known] for each in feeding(logic)}
            return substitute([logic], {**state, **own})[logic]

        wanted: list[_Case] = [(each, frozenset()) for each in latches]
        for case, *others in components(missing(wanted), lambda case: missing(needs(case))):
            if others or case in needs(case):
                on_loop = {node: latches[node] for node, _ in (case, *others)}
                raise _loop_error(on_loop.values(), "whose latches can all be open at once")
            (when, data), known = controls[case[0]], case[1]
            results[case] = state[case[0]]
            if not exclude(known | {when}):
                passed = self._marked(given(data, known | {when}))
                results[case] = mux(given(when, known), passed, results[case])
        return {case[0]: results[case] for case in wanted}


def _loop_error(latches: Iterable[Register], fault: str) -> InputError:
    shown = list(latches)[:4]
    return InputError(
        f"a loop runs through {', '.join(repr(each.name) for each in shown)}, {fault}",
        *(each.place for each in shown),
        advice="Put a flip-flop in the loop, or a latch on the other phase of the clock.",
    )
