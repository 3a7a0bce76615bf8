"""The interface of the engines that run lanes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from twoflop.hdl.drivers.verdict import VERDICT
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.lanes import Lanes
from twoflop.hdl.lower.access import StateAccess

# The most bytes that one chunk of a recording or a stimulus takes, unless one tick needs more.
CHUNK_BYTES = 1 << 22


@dataclass(frozen=True, kw_only=True)
class WorkloadHint:
    """How much work is to come, as far as is known: whichever limit is reached first."""

    lane_ticks: int | None = None
    seconds: float | None = None


class Engine(Protocol):
    """Holds the state of some lanes of a harnessed design, and advances it."""

    kernel: str = ""  # the one that ran last, where an engine has several
    stops_early: bool = False  # whether it heeds the output `STOP`

    @property
    def inspections(self) -> Mapping[str, str]:
        """A report on each graph that has run, if the engine was opened with `inspect`."""
        return {}

    def expect(self, hint: WorkloadHint) -> None:
        """Say how much work is coming, so that compile time can be weighed against run time."""
        return

    def restrict(self, lanes: range | None) -> None:
        """From now on, advance only the lanes with these numbers. Only the fragment engine can."""
        assert lanes is None

    def advance(
        self, circuit: Circuit, ticks: int, inputs: Mapping[str, Lanes], done: Callable[[int], None]
    ) -> Iterator[dict[str, Lanes]]:
        """Run one of the design's harnessed circuits, and yield its outputs in chunks.

        Arrays are indexed [tick, lane], where a lane axis of length 1 serves all. `done` is told
        of every few ticks as they are run, which may be before their outputs are yielded.
        """

    def read(self, name: str) -> Lanes:
        """A register, [lane], or a RAM, [lane, address]."""

    def view(self, name: str) -> Lanes:
        """As `read`, but perhaps no copy: not to be changed, nor a RAM kept past the next tick."""
        return self.read(name)

    def write(self, name: str, values: Lanes) -> None: ...

    def access(self, circuit: Circuit, lanes: int, claim: Callable[[], None]) -> StateAccess:
        """For a host that steps the lanes. `circuit` is the harness's."""
        return StateAccess(self, circuit, lanes, claim)

    def totals(self) -> dict[str, int]:
        """The harness's totals over the lanes."""

    def stopped(self, count: int) -> tuple[NDArray[np.intp], Lanes]:
        """The indices, in order, of the `count` lanes that have stopped, and their verdicts."""
        verdicts = self.read(VERDICT)[:, 0]
        places = np.flatnonzero(verdicts)
        return places, verdicts[places]

    def release(self) -> None: ...
