"""The statements of a tick with control flow.

They run in order, and change registers and memories in place. A constant, and a signal that no
statement has defined, is read where it is used. Any other operand has been defined before, in the
same list of statements or in one around it. A node may be defined more than once.
"""

from typing import NamedTuple, TypeAlias

from twoflop.hdl.ir.node import Node
from twoflop.hdl.lower.word_tick import WordWrite


class Define(NamedTuple):
    """Compute the node from its operands. Of a signal, keep a copy that stores leave alone."""

    node: Node


class Equate(NamedTuple):
    """Here the node equals `value`, so define it as a copy of that."""

    node: Node
    value: Node


class SetSignal(NamedTuple):
    """Give a register or a recorded output its value. A register that is not set keeps its own."""

    signal: Node
    value: Node


class ForkArm(NamedTuple):
    values: tuple[int, ...]  # of the subject; the last arm has none, and takes all that are left
    body: "list[FlowStatement]"
    results: tuple[Node, ...]  # read at the end of the body, one for each node that is `merged`
    share: float  # of the fork's runs, as far as is known


class Fork(NamedTuple):
    """Run the arm that the subject chooses, and define the nodes `merged` as its results.

    A subject of one bit has two arms, of which the first is for 1.
    """

    subject: Node
    arms: list[ForkArm]
    merged: tuple[Node, ...] = ()


FlowStatement: TypeAlias = Define | Equate | SetSignal | WordWrite | Fork
