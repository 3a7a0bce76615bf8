"""Turns the multiplexers in front of registers back into If, Elif and Else."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from twoflop.hdl.ir.build import FALSE, TRUE, not_
from twoflop.hdl.ir.circuit import Register
from twoflop.hdl.ir.node import Node, Op, walk

# Past these, the rest stays an expression. They also bound the recursion here.
_MAX_NESTING = 4
_MAX_ARMS = 24
_MAX_GATES_TO_HOLD = 8


@dataclass(frozen=True)
class Assign:
    register: Register
    value: Node


@dataclass(frozen=True)
class Branch:
    """Runs the first arm whose condition is 1; None stands for Else."""

    arms: tuple[tuple[Node | None, Sequence["Assign | Branch"]], ...]


Statement = Assign | Branch


def count_uses(roots: Iterable[Node]) -> Counter[Node]:
    uses = Counter(roots)
    uses.update([arg for node in walk(uses) for arg in node.args])
    return uses


def nodes_of(statements: Iterable[Statement]) -> Iterator[Node]:
    for statement in statements:
        if isinstance(statement, Assign):
            yield statement.value
        else:
            for condition, body in statement.arms:
                yield from [condition] if condition else []
                yield from nodes_of(body)


def recover(registers: Iterable[Register], uses: Counter[Node]) -> list[Statement]:
    """Statements that give each register its next value. Logic that is shared stays whole."""

    def leads_to(node: Node, held: Node, gates: int) -> bool:
        through = gates > 0 and node.op in (Op.AND, Op.OR) and uses[node] == 1
        return node is held or (through and any(leads_to(a, held, gates - 1) for a in node.args))

    def split(assign: Assign) -> tuple[Node, Node, Node] | None:
        """A condition, the value under it, and the value otherwise."""
        node, held = assign.value, assign.register.node
        if uses[node] > 1:
            return None
        if node.op is Op.MUX:
            select, one, zero = node.args
            return (not_(select), zero, one) if one is held else (select, one, zero)
        # The IR makes gates of a multiplexer that sets or clears one bit.
        if node.width == 1 and node.op in (Op.AND, Op.OR):
            for other, rest in (node.args, node.args[::-1]):
                if leads_to(rest, held, _MAX_GATES_TO_HOLD):
                    return (other, TRUE, rest) if node.op is Op.OR else (not_(other), FALSE, rest)
        return None

    def block(assigns: Iterable[Assign], nesting: int, arms: int) -> list[Statement]:
        statements: list[Statement] = []
        groups: dict[Node, tuple[list[Assign], list[Assign]]] = {}
        for assign in assigns:
            parts = split(assign) if nesting < _MAX_NESTING and arms < _MAX_ARMS else None
            if parts is None:
                statements.append(assign)
                continue
            for group, value in zip(groups.setdefault(parts[0], ([], [])), parts[1:], strict=True):
                if value is not assign.register.node:
                    group.append(Assign(assign.register, value))
        for condition, (taken, others) in groups.items():
            first = condition, block(taken, nesting + 1, arms + 1)
            # Only registers that go on to one and the same condition make an Elif.
            following = {parts and parts[0] for parts in map(split, others)}
            rest = block(others, nesting + (len(following) > 1), arms + 1)
            if len(rest) == 1 and isinstance(rest[0], Branch):
                statements.append(Branch((first, *rest[0].arms)))
            else:
                statements.append(Branch((first, (None, rest)) if rest else (first,)))
        return statements

    return block((Assign(register, register.next) for register in registers), 0, 0)
