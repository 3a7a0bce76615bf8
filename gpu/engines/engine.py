"""What every engine does."""

from collections.abc import Callable, Iterator, Mapping
from typing import Protocol

from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.lanes import Lanes

# The most bytes that one chunk of a recording or a stimulus takes, unless one tick needs more.
CHUNK_BYTES = 1 << 22


class Engine(Protocol):
    """Holds the state of some lanes of a harnessed design, and advances it."""

    def advance(
        self, circuit: Circuit, ticks: int, inputs: Mapping[str, Lanes], done: Callable[[int], None]
    ) -> Iterator[dict[str, Lanes]]:
        """Run one of the design's harnessed circuits, and yield its outputs in chunks.

        Arrays are indexed [tick, lane], where a lane axis of length 1 serves all. `done` is told
        of every few ticks as they are run, which may be before their outputs are yielded.
        """

    def read(self, name: str) -> Lanes:
        """A register, [lane], or a RAM, [lane, address]."""

    def write(self, name: str, values: Lanes) -> None: ...

    def totals(self) -> dict[str, int]:
        """The harness's totals over the lanes."""

    def release(self) -> None: ...
