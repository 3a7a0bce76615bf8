"""Where a tree of multiplexers has one value in several places, chooses that value once.

Nested `if` statements keep a register in most of their branches. Gates can work out when it is
kept, and they cost less than multiplexers of words.
"""

from typing import NamedTuple

from twoflop.hdl.ir.build import FALSE, TRUE, mux
from twoflop.hdl.ir.node import Node, Op, walk
from twoflop.hdl.lower.word_passes.logic import Logic

_LEVELS = 7  # that a value is lifted at once
# A kernel can branch on a select that so many operations use, so that stays at the top.
_WORTH_A_BRANCH = 16


class _Pruned(NamedTuple):
    """A tree without one of its values."""

    taken: Node  # that the tree chose that value
    rest: Node | None  # what it chose otherwise
    saving: float


class _Hoister:
    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self._inner: set[Node] = set()  # the multiplexers that only their tree uses
        self._done: set[Node] = set()

    def _values(self, node: Node, levels: int = _LEVELS) -> list[Node]:
        if not levels or node not in self._inner:
            return [node]
        return [*self._values(node.args[1], levels - 1), *self._values(node.args[2], levels - 1)]

    def _mux(self, select: Node, one: Node, zero: Node) -> Node:
        node = mux(select, one, zero)
        if node.op is Op.MUX and node not in (one, zero):
            self._inner.add(node)
        return node

    def _without(self, node: Node, value: Node, levels: int = _LEVELS + 1) -> _Pruned:
        if node is value:
            return _Pruned(TRUE, None, 0)
        if not levels or node not in self._inner:
            return _Pruned(FALSE, node, 0)
        select, logic = node.args[0], self._logic
        one, zero = (self._without(arm, value, levels - 1) for arm in node.args[1:])
        if one.taken is FALSE is zero.taken:
            return _Pruned(FALSE, node, 0)
        taken, saving = mux(select, one.taken, zero.taken), one.saving + zero.saving
        saving -= 0 if logic.uses[taken] else logic.cost(taken)
        if one.rest and zero.rest:
            return _Pruned(taken, self._mux(select, one.rest, zero.rest), saving)
        return _Pruned(taken, one.rest or zero.rest, saving + logic.cost(node))

    def _lifted(self, node: Node) -> Node:
        """A tree in which the values that both arms have are chosen first, where that pays."""
        lifted = []
        while node in self._inner:
            others = set(self._values(node.args[2]))
            both = dict.fromkeys(each for each in self._values(node.args[1]) if each in others)
            ways = [(value, self._without(node, value)) for value in both]
            value, best = max(ways, key=lambda way: way[1].saving, default=(node, None))
            if not best or not best.rest or best.saving <= self._logic.cost(node):
                break
            lifted.append((best.taken, value))
            node = best.rest
        for taken, value in reversed(lifted):
            node = self._mux(taken, value, node)
        return node

    def _reset_to_view(self, node: Node) -> Node:
        """During an asynchronous reset, a register as its readers see it is its reset value too."""
        select, one, zero = node.args
        for tree, reset, side in ((one, zero, 2), (zero, one, 1)):
            for value in self._values(tree):
                if value.op is Op.MUX and (value.args[0], value.args[side]) == (select, reset):
                    # Not by `mux`, which would undo this.
                    arms = (tree, value) if side == 2 else (value, tree)
                    self._inner.add(viewed := Node(Op.MUX, node.width, (select, *arms)))
                    return viewed
        return node

    def offers(self, root: Node) -> list[Node]:
        if root.op is not Op.MUX or root in self._done:
            return []
        uses = self._logic.uses

        def is_inner(node: Node) -> bool:
            return node is root or (node.op is Op.MUX and uses[node] == 1)

        nodes = walk([root], lambda node: node.args[1:] if is_inner(node) else ())
        new: dict[Node, Node] = {}
        for node in filter(is_inner, nodes):
            new[node] = same = self._mux(node.args[0], *(new.get(a, a) for a in node.args[1:]))
            viewed = self._reset_to_view(same) if same in self._inner else same
            is_free = viewed is not same or uses[node.args[0]] < _WORTH_A_BRANCH
            if is_free and (lifted := self._lifted(viewed)) is not viewed:
                new[node] = lifted
        self._done.update(new)
        self._inner.clear()
        return [] if new[root] is root else [new[root]]


def hoist_arms(logic: Logic) -> None:
    logic.apply(_Hoister(logic).offers)
