"""Replace nodes inside others, simplifying on the way."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from twoflop.hdl.ir.build import rebuild
from twoflop.hdl.ir.node import Node, walk

# Gets a node and its rewritten operands; returns what takes its place, or None to keep it.
Rule = Callable[[Node, Sequence[Node]], Node | None]


def _rebuilt(node: Node, args: tuple[Node, ...]) -> Node:
    return node if args == node.args else rebuild(node, args)


def rewrite(roots: Iterable[Node], rule: Rule) -> dict[Node, Node]:
    """What becomes of each node under `roots`, when `rule` is applied from the leaves up."""
    new: dict[Node, Node] = {}
    for node in walk(roots):
        args = tuple(map(new.__getitem__, node.args))
        new[node] = rule(node, args) or _rebuilt(node, args)
    return new


def substitute(roots: Iterable[Node], replacements: Mapping[Node, Node]) -> dict[Node, Node]:
    """Replace all at once: the replacements themselves are left as they are."""
    return rewrite(roots, lambda node, _: replacements.get(node))


def resolve(roots: Iterable[Node], definitions: Mapping[Node, Node]) -> dict[Node, Node]:
    """Replace nodes by definitions that may use each other. Raises `LoopError`."""
    new: dict[Node, Node] = {}
    for node in walk(
        roots, lambda node: (definitions[node],) if node in definitions else node.args
    ):
        if node in definitions:
            new[node] = new[definitions[node]]
        else:
            new[node] = _rebuilt(node, tuple(map(new.__getitem__, node.args)))
    return new
