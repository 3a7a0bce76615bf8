"""A crossing, bit by bit, and the rule that it must keep."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

from twoflop.hdl.errors import Location
from twoflop.hdl.ir.build import FALSE, TRUE
from twoflop.hdl.ir.circuit import Waiver
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.ir.node import Node


class Rule(enum.StrEnum):
    """Each is named for the fault that it rules out. Users' waivers hold these names."""

    SYNCHRONIZER_GLITCH = "synchronizer-glitch"
    FIRST_STAGE_READ = "first-stage-read"
    TORN_VECTOR = "torn-vector"
    UNSTABLE_DATA = "unstable-data"
    UNGUARDED_MEMORY = "unguarded-memory"
    UNSTABLE_OUTPUT = "unstable-output"
    RESET_GLITCH = "reset-glitch"
    RESET_RELEASE = "reset-release"
    RESET_DOMAIN = "reset-domain"
    SHORT_CLOCK_PULSE = "short-clock-pulse"
    RECONVERGENCE = "reconvergence"
    SYNCHRONIZED_TWICE = "synchronized-twice"
    MISSED_PULSE = "missed-pulse"

    @property
    def kind(self) -> str:
        """What crosses."""
        return _KINDS.get(self, "bit")

    @property
    def is_warning(self) -> bool:
        """Only the designer knows whether breaking it does harm."""
        return self in (Rule.RECONVERGENCE, Rule.SYNCHRONIZED_TWICE, Rule.MISSED_PULSE)


_KINDS = {
    Rule.TORN_VECTOR: "vector",
    Rule.UNSTABLE_DATA: "data",
    Rule.UNGUARDED_MEMORY: "memory",
    Rule.UNSTABLE_OUTPUT: "output",
    Rule.RESET_GLITCH: "reset",
    Rule.RESET_RELEASE: "reset",
    Rule.RESET_DOMAIN: "reset",
    Rule.SHORT_CLOCK_PULSE: "clock",
}


class Bits(NamedTuple):
    """Some bits of a port, a register, a memory's word, or one input of a write port."""

    name: str
    mask: int
    width: int  # of the whole

    @classmethod
    def whole(cls, name: str, width: int) -> "Bits":
        return cls(name, ones(width), width)


@dataclass(frozen=True, kw_only=True, eq=False)
class Crossing:
    """Its logic is in the terms of the design with its drivers connected."""

    rule: Rule
    source: str  # as a report names it
    target: str
    source_clock: str | None  # None: the outside world
    target_clock: str
    sources: tuple[Bits, ...]
    # The flip-flops that capture it. Of synchronizers, the first stages.
    targets: tuple[Bits, ...]
    stages: int = 0  # of the shortest of its synchronizers
    # Whether the first two stages of each have ASYNC_REG. None unless they are Verilog or VHDL.
    async_reg: bool | None = None
    # A reset's condition, a derived clock, an output's value, or the bit that a synchronizer
    # samples while it is enabled and out of reset. One bit into a synchronizer has it only if
    # gates stand there.
    logic: Node | None = None
    qualifier: Node = TRUE  # that an output is valid
    source_reset: Node = FALSE  # that a vector is being reset, with or without its clock
    # If a vector's bits differ in clock pin or enable: what they sample, and what they hold.
    staggered: tuple[Node, Node] | None = None
    pointers: tuple[str, ...] = ()  # the names of the crossings that keep a memory's ports apart
    # The ports and registers, besides its ends, that a waveform needs: the most telling first.
    context: tuple[str, ...] = ()
    place: Location | None = None  # of the line that captures it
    source_place: Location | None = None
    waiver: Waiver | None = None

    @property
    def name(self) -> str:
        """No other crossing of its design has it."""
        return f"{self.rule}: {self.source} -> {self.target}"
