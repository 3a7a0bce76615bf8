"""A design with its checked options and seed. It opens an engine for each batch of lanes."""

from collections.abc import Iterator
from dataclasses import replace

from twoflop.cosim.arguments import count_in, spread
from twoflop.cosim.engines import open_backend
from twoflop.cosim.result import Result, collect
from twoflop.gpu.engines.engine import Engine, Outlook
from twoflop.hdl.harness.options import RunOptions, annotated, settings_for
from twoflop.hdl.harness.pruning import pruned
from twoflop.hdl.harness.scaffold import TICK
from twoflop.hdl.harness.stimulus import held_name
from twoflop.hdl.harness.wrap import Harness, Mode, wrap
from twoflop.hdl.ir.build import EMPTY, FALSE, const
from twoflop.hdl.ir.circuit import Memory, Write
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.limits import MAX_LANES
from twoflop.hdl.passes.crossings import require_sound


def _as_ram(rom: Memory) -> Memory:
    """ROM is stored once for all lanes. With a write port, never enabled, each has its own."""
    nothing = const(0, rom.width)
    port = Write(clock=TICK, enable=FALSE, address=EMPTY, data=nothing, mask=nothing)
    return replace(rom, writes=(port,))


class Experiment:
    def __init__(
        self,
        design: object,
        options: RunOptions,
        *,
        engine: str,
        kernel: str,
        profile: str | None = None,
        lanes: int,
        first_lane: int,
        seed: int,
        inspect: bool = False,
        results_only: bool = False,
        ticks: int | None = None,
        seconds: float | None = None,
    ) -> None:
        """With `results_only`, it serves one mode, and drops the state that no result needs.

        `ticks` and `seconds` say how long each lane, and the whole, is expected to run.
        """
        self._results_only = results_only
        self.circuit = annotated(to_circuit(design), options)
        self.settings = settings_for(self.circuit, options)
        require_sound(self.circuit)
        first = count_in(first_lane, 0, MAX_LANES - 1, "the first lane")
        self.lanes = range(first, first + count_in(lanes, 1, MAX_LANES - first, "lanes"))
        self._outlook = Outlook(lane_ticks=ticks and ticks * len(self.lanes), seconds=seconds)
        self._seed = count_in(seed, 0, (1 << 64) - 1, "the seed")
        self._held = {
            held_name(name): spread(values, (len(self.lanes),), name)
            for name, values in self.settings.per_lane.items()
        }
        self.backend = open_backend(engine, kernel, profile, inspect)
        self._harnesses: dict[Mode, Harness] = {}
        self._unshared: set[str] = set()

    def harness(self, mode: Mode) -> Harness:
        if mode not in self._harnesses:
            harness = wrap(self.circuit, self.settings, mode)
            if self._results_only:
                harness = pruned(harness, set(self._held))
            memories = tuple(
                _as_ram(memory) if memory.name in self._unshared else memory
                for memory in harness.circuit.memories
            )
            circuit = replace(harness.circuit, memories=memories)
            self._harnesses[mode] = replace(harness, circuit=circuit)
        return self._harnesses[mode]

    @property
    def any_harness(self) -> Harness:
        """All modes have the same state and monitors, so one that is at hand serves for those."""
        return self.harness(next(iter(self._harnesses), Mode(directed=True)))

    def is_shared(self, memory: Memory) -> bool:
        """Whether it is stored once for all lanes."""
        return not memory.writes and memory.name not in self._unshared

    def unshare(self, rom: Memory) -> None:
        """In engines that are opened from now on, each lane has its own copy."""
        self._unshared.add(rom.name)
        self._harnesses.clear()

    def batches(self) -> Iterator[range]:
        """The lanes, in as few parts as each fit one engine."""
        size = self.backend.capacity(self.any_harness)
        return (self.lanes[start : start + size] for start in range(0, len(self.lanes), size))

    def place_of(self, batch: range) -> slice:
        """Where a batch is in an array over all lanes."""
        return slice(batch.start - self.lanes.start, batch.stop - self.lanes.start)

    def open(self, batch: range) -> Engine:
        """An engine at tick 0, for the caller to release."""
        self.backend.claim()
        engine = self.backend.make(self.any_harness, batch, self._seed)
        engine.expect(self._outlook)
        for name, values in self._held.items():
            engine.write(name, values[self.place_of(batch)])
        return engine

    def result(self, engine: Engine, batch: range, ticks: int, seconds: float) -> Result:
        blank = Result(
            engine=self.backend.engine,
            device=self.backend.device,
            lanes=len(batch),
            cycles=ticks,
            live_ticks=len(batch) * ticks,
            seconds=seconds,
            signature="",
            failures=(),
            failed_lanes=0,
            dropped_lanes=0,
            uncovered=(),
        )
        return collect(engine, batch, self.any_harness.monitors, blank)
