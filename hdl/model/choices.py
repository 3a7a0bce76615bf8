"""The typed inputs of a transition system: all that a design leaves open on a tick."""

import enum
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from twoflop.hdl.ir.build import and_, not_, signal
from twoflop.hdl.ir.circuit import clock_level
from twoflop.hdl.ir.lanes import Lanes
from twoflop.hdl.ir.node import Node

N = TypeVar("N", int, Lanes)


class ChoiceKind(enum.Enum):
    """Each comment says what the subject is, and what the value means."""

    PORT = "input"  # an input: its value
    EDGE = "edge"  # a free clock: 1 if it rises or, being two-edged, falls
    DOUBT = "doubt"  # a reader and a writer: 1 if the writer's latest edge is within the aperture
    PORT_DOUBT = "asynchronous"  # none: 1 if the changes of asynchronous ports are in doubt
    LATE = "late"  # some flip-flops: the bits that capture what the old values would give
    EARLY = "early"  # a signal before gates: the bits whose change reaches the gates first
    RESET_PULSE = "pulse"  # a reset that a testbench drives: 1 makes it active even so


class Pace(enum.Enum):
    """Which edges of a two-edged clock count."""

    EDGES = enum.auto()
    RISES = enum.auto()
    FALLS = enum.auto()

    def among(self, edges: N) -> N:
        """How many of a clock's first so many edges count."""
        return edges if self is Pace.EDGES else (edges + (self is Pace.RISES)) // 2


def stream_name(kind: ChoiceKind, *subject: str) -> str:
    """The name under which a host gives or records a choice."""
    parts = subject if len(subject) == 1 else map(repr, subject)
    return "/".join([f"@{kind.value}", *parts])


@dataclass(frozen=True)
class Choice:
    kind: ChoiceKind
    subject: tuple[str, ...]
    width: int = 1
    clocks: tuple[str, ...] = ()  # after whose edges it changes, or at which it counts; () for all
    pace: Pace = Pace.EDGES

    @cached_property
    def stream(self) -> str:
        return stream_name(self.kind, *self.subject)

    def may_change(self, edge: Node) -> Node:
        """That a port may change after this tick, on which its clock has this `edge`."""
        if self.pace is Pace.EDGES:
            return edge
        level = clock_level(self.clocks[0])
        return and_(edge, level if self.pace is Pace.FALLS else not_(level))

    @property
    def node(self) -> Node:
        """The input of the transition system. That of a port has the port's name."""
        return signal(self.subject[0] if self.kind is ChoiceKind.PORT else self.stream, self.width)
