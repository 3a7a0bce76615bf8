"""What `cdc` found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from twoflop.cosim.hunt.failure_file import FailureFile, write_failure
from twoflop.hdl.crossings.crossing import Crossing
from twoflop.hdl.formats.waves import Wave
from twoflop.hdl.ir.circuit import Skipped

CrossingStatus = Literal["proved", "failed", "held", "waived"]


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """A run on whose last tick a crossing breaks its rule."""

    text: str  # what happens there, in a sentence with the values
    ticks: range  # the last few, which the waves show
    waves: tuple[Wave, ...]
    _file: FailureFile = field(repr=False, compare=False)

    def save(self, path: str | Path) -> None:
        """Write the failure file, for `replay`."""
        write_failure(Path(path), self._file)


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A crossing, with its status."""

    crossing: Crossing
    status: CrossingStatus = "held"
    method: str = ""  # that decided it
    depth: int = 0  # if held, the ticks in which no run fails. If failed, those of one that does.
    cause: Crossing | None = None  # the one at fault, if this is only its symptom
    vacuous: bool = False  # it is proved, but its source never changes
    remark: str = ""  # a sentence on how far the status goes
    evidence: Evidence | None = None


@dataclass(frozen=True, kw_only=True)
class ClockDomain:
    """A root clock, as it was understood."""

    name: str
    flip_flops: int
    mhz: float | None = None  # if it is stated
    related_to: str | None = None
    derived: int = 0  # the clocks that are made from it


@dataclass(frozen=True, kw_only=True)
class SignOff:
    design: str
    clocks: tuple[ClockDomain, ...]
    resets: Mapping[str, int]  # the ports that are asserted at the start, with their active levels
    conditions: tuple[str, ...]  # that the statuses hold for, in words
    crossings: tuple[Finding, ...]
    # Of each rule that only warns, wherever it applies. One that has failed is a warning.
    advisories: tuple[Finding, ...] = ()
    unused_waivers: tuple[str, ...] = ()  # each in a sentence, with its place
    skipped: tuple[Skipped, ...] = ()  # the assumptions that could not be read
    notes: tuple[str, ...] = ()
    seconds: float = 0
    strict: bool = False
    interrupted: bool = False
    # That the assumptions let some run last. None if that is not decided.
    assumptions_can_hold: bool | None = True
