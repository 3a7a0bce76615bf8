"""Turns operations on neighbouring bits or fields into one operation on all of them."""

import itertools
from collections.abc import Iterator, Sequence

from twoflop.hdl.ir.build import concat, is_const, parts_of, rebuild, sext
from twoflop.hdl.ir.node import Node, Op
from twoflop.hdl.lower.word_passes.logic import Logic, cost

_MOST_LEVELS = 24
_BITWISE = (Op.AND, Op.OR, Op.XOR, Op.NOT)


def _repeats_joined(parts: Sequence[Node]) -> Iterator[Node]:
    for part, run in itertools.groupby(parts):
        count = len(list(run))
        yield from [sext(part, count)] if part.width == 1 and count > 2 else [part] * count


class _Regrouper:
    def __init__(self, logic: Logic) -> None:
        self._uses = logic.uses
        # The cost of a node and of the tree that only it uses.
        self._alone: dict[Node, float] = {}
        for node in logic.order:
            self._alone[node] = cost(node) + sum(map(self._price, node.args))

    def _price(self, node: Node) -> float:
        return 0 if self._uses[node] > 1 else self._alone.get(node, cost(node))

    def _kind(self, part: Node) -> tuple[Op, tuple[Node, ...]] | None:
        """A part's operation, and the select that it must share with its neighbours."""
        if self._uses[part] != 1 or (part.op not in _BITWISE and part.op is not Op.MUX):
            return None
        return part.op, part.args[: part.op is Op.MUX]

    def _origin(self, node: Node) -> object:
        if node.op is Op.SLICE:
            return node.args[0]
        return node if self._uses[node] > 1 and not is_const(node) else node.op

    def _operands(self, run: Sequence[Node]) -> list[Sequence[Node]]:
        """The first operands and the second ones. Those of a like origin go to the same side."""
        rows = [part.args[part.op is Op.MUX :] for part in run]
        if run[0].op in (Op.AND, Op.OR, Op.XOR):
            for index in range(1, len(rows)):
                (a, b), (c, d) = (map(self._origin, row) for row in rows[index - 1 : index + 1])
                if (a is d) + (b is c) > (a is c) + (b is d):
                    rows[index] = rows[index][::-1]
        return list(zip(*rows, strict=True))

    def _as_they_are(self, parts: Sequence[Node]) -> tuple[Node, float]:
        joined = concat(*_repeats_joined(parts))
        pieces = parts_of(joined)
        return joined, (len(pieces) > 1) * cost(joined) + sum(map(self._price, pieces))

    def joined(self, parts: Sequence[Node], levels: int) -> tuple[Node, float]:
        """The parts side by side in the cheapest way, and about what that costs."""
        pieces, price = [], -1.0
        for kind, members in itertools.groupby(parts, self._kind):
            run = list(members)
            best = self._as_they_are(run)
            if kind and levels and len(run) > 1:
                operands = [self.joined(each, levels - 1) for each in self._operands(run)]
                whole = rebuild(run[0], [*kind[1], *(node for node, _ in operands)])
                together = whole, cost(whole) + sum(each for _, each in operands)
                best = min(best, together, key=lambda each: each[1])
            pieces.append(best[0])
            price += 1 + best[1]
        return concat(*pieces), price


def regroup(logic: Logic) -> None:
    regrouper = _Regrouper(logic)

    def offers(node: Node) -> list[Node]:
        joined = regrouper.joined(node.args, _MOST_LEVELS)[0] if node.op is Op.CONCAT else node
        return [] if joined is node else [joined]

    logic.apply(offers)
