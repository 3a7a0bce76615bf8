"""Finds the narrow values that wait long for a use, so that many can share one register."""

from collections import defaultdict
from collections.abc import Sequence

from twoflop.hdl.ir.node import Node
from twoflop.hdl.lower.flow.ordering import footprint
from twoflop.hdl.lower.flow.program import FlowStatement

_LONG_WAIT = 900  # statements
_NARROW = 10  # bits


def idle_values(statements: Sequence[FlowStatement]) -> dict[int, list[Node]]:
    """By the place of the statement after which each begins its first long wait."""
    idle: dict[int, list[Node]] = defaultdict(list)
    latest: dict[Node | str, tuple[Node, int]] = {}  # the definition or use of each
    for place, step in enumerate(
        map(footprint, statements if len(statements) > _LONG_WAIT else ())
    ):
        for used in filter(latest.__contains__, step.uses):
            node, since = latest.pop(used)
            if place - since > _LONG_WAIT:
                idle[since].append(node)
            else:
                latest[node] = node, place
        latest |= {node: (node, place) for node in step.defines if node.width <= _NARROW}
    return idle
