"""What a test needs of the place where its design runs: an engine, an RTL simulator, or both."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from twoflop.hdl.ir.circuit import Monitor
from twoflop.hdl.ir.evaluation import Bits
from twoflop.hdl.ir.node import Node
from twoflop.hdl.ir.trace import Trace

# Makes the trace of some steps, for the one lane of this number. The caller sets its times.
Recording = Callable[[int], Trace]


class Violation(NamedTuple):
    """Why a test cannot go on: a broken check or assumption, or else what `summary` says."""

    lane: int
    monitor: Monitor | None = None
    summary: str = ""
    signals: tuple[str, ...] = ()  # worth showing in the report
    advice: str = ""
    # Takes the lane's last traces, writes a VCD, and returns a report in place of the usual one.
    explain: Callable[[Sequence[Trace], Path], str] | None = None


class SimulationTarget(Protocol):
    """Some lanes of a design, settled at power-on with their inputs at `first_inputs`.

    The scheduler owns time. It gives each edge, so there is no metastability. Names are those of
    the circuit: inputs, outputs, registers, wires, and levels of clocks that a testbench drives.
    """

    # Set by the step or the write that causes it. The scheduler takes it, and may go on.
    violation: Violation | None
    # Likewise, if a print statement has run. If it is never set, the prints come in batches.
    has_printed: bool = False
    stops_at_prints: bool = False  # nothing has been printed but on a step that sets that
    # Set by the scheduler. It raises a violation that a read has found, if that is the test's read.
    raise_at_read: Callable[[], None] | None = None

    def read(self, name: str) -> Bits:
        """The settled value. That of an inout port is the level of its net."""

    def write(self, name: str, bits: Bits) -> None:
        """Set an input or a register, and settle. An inout port is offered the bits, weakly."""

    def read_word(self, memory: str, address: Bits) -> Bits:
        """0 if the address is out of range."""

    def guarded(
        self, node: Node, value: Callable[[], Bits], read: Callable[[str], Bits]
    ) -> Callable[[], Bits]:
        """`value`, which computes the node by `read`, with what the target checks of its result."""
        return value

    def write_word(self, memory: str, address: Bits, bits: Bits) -> None:
        """Does nothing if the address is out of range."""

    def advance(self, edges: Sequence[int], watched: tuple[Node, ...]) -> int:
        """Run a step for each of `edges`, and return how many were run: at least one.

        Bit k of an entry is an edge of the free clock k: a rise or, if it is two-edged, a rise or
        a fall by turns. An entry of 0 is a step with no edge, which only adds a row to the trace.
        It must stop after a step that causes a violation, or that changes one of `watched` in any
        lane. It may stop sooner. Those nodes read names as `read` and `read_word` do.
        """

    def recorded(self) -> Recording:
        """The steps since the last call, a row for each. Most recordings are never looked at."""

    def last_step(self) -> Recording | None:
        """The one step that `has_printed`, if the target can give it without those before it."""
        return None

    def finish(self) -> None:
        """The test has returned. This sets `violation` if it must fail all the same."""
        return

    def close(self) -> None: ...
