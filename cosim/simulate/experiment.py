"""A design with its checked options and seed. It opens an engine for each batch of lanes."""

import math
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from twoflop.cosim.arguments import count_in, spread
from twoflop.cosim.simulate.backends import Workload
from twoflop.cosim.simulate.engines import ANY_ENGINE, REFERENCE, EngineChoice, open_backend
from twoflop.cosim.simulate.result import Result, collect
from twoflop.cpu import reference
from twoflop.hdl.crossings.analysis import require_sound
from twoflop.hdl.drivers.coverage import no_longer_watching
from twoflop.hdl.drivers.harness import Harness, Mode, wrap
from twoflop.hdl.drivers.pruning import pruned
from twoflop.hdl.drivers.stimulus import held_name
from twoflop.hdl.formats.constraints.options import plain_options
from twoflop.hdl.ir.circuit import Circuit, Memory
from twoflop.hdl.ir.memories import as_ram
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.limits import MAX_LANES
from twoflop.hdl.lower.engine import Engine, WorkloadHint
from twoflop.hdl.model.options import RunOptions, annotated, settings_for
from twoflop.hdl.model.state import TICK

SURVEY_LANES = 128
SURVEY_TICKS = 256
_LONGEST_SURVEY = 8  # times as many ticks, for a run that is as many times longer than a long one
_SURVEY_STEP = 16  # ticks
_RUN_IN_SURVEYS = 4  # a run that takes as long gains more by watching less than a survey costs


class Experiment:
    def __init__(
        self,
        design: object,
        options: RunOptions,
        *,
        choice: EngineChoice,
        lanes: int,
        first_lane: int,
        seed: int,
        inspect: bool = False,
        results_only: bool = False,
        activity: bool = False,
        ticks: int | None = None,
        seconds: float | None = None,
    ) -> None:
        """With `results_only`, it serves one mode, and drops the state that no result needs.

        With `activity`, results say which checks, states and outputs the run left untouched.
        `ticks` and `seconds` say how long each lane, and the whole, is expected to run.
        """
        self._results_only, self._activity = results_only, activity
        options = plain_options(circuit := to_circuit(design), options)
        self.circuit = annotated(circuit, options)
        self.settings = settings_for(self.circuit, options)
        require_sound(self.circuit)
        first = count_in(first_lane, 0, MAX_LANES - 1, "the first lane")
        self.lanes = range(first, first + count_in(lanes, 1, MAX_LANES - first, "lanes"))
        self._ticks, self._hint = ticks, WorkloadHint(seconds=seconds)
        self.seed = count_in(seed, 0, (1 << 64) - 1, "the seed")
        self._held = {
            held_name(name): spread(values, (len(self.lanes),), name)
            for name, values in self.settings.per_lane.items()
        }
        self.backend = open_backend(choice, inspect)
        # For the runs that serve this one, which no report names.
        self.side_choice = choice if choice == REFERENCE else ANY_ENGINE
        self._harnesses: dict[Mode, Harness] = {}
        self._unshared: set[str] = set()
        self._unwatched: frozenset[int] = frozenset()  # points that are known to be reached
        self._random_circuit: Circuit | None = None  # that leaves them unwatched

    def harness(self, mode: Mode) -> Harness:
        if mode not in self._harnesses:
            harness = wrap(self.circuit, self.settings, replace(mode, activity=self._activity))
            if self._results_only:
                harness = pruned(harness, set(self._held))
            memories = tuple(
                as_ram(memory, TICK) if memory.name in self._unshared else memory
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
        self._random_circuit = None

    def survey(self, ticks: int) -> frozenset[int]:
        """The points that the first lanes reach in their first random `ticks`."""
        harness, lanes = self.harness(Mode()), self.lanes[:SURVEY_LANES]
        backend, reached = open_backend(self.side_choice), frozenset[int]()
        backend.plan(Workload(harness, harness.circuit, len(lanes), ticks))
        with ExitStack() as owned:
            engine = backend.make(harness, lanes, self.seed)
            owned.callback(engine.release)
            self._with_held_inputs(engine, lanes).expect(
                WorkloadHint(lane_ticks=ticks * len(lanes))
            )
            for tick in range(0, ticks, _SURVEY_STEP):
                count = min(_SURVEY_STEP, ticks - tick)
                deque(engine.advance(harness.circuit, count, {}, lambda _: None), maxlen=0)
                if len(reached := harness.reached(engine.totals())) == len(harness.points):
                    break
        return reached

    @cached_property
    def _long_run(self) -> float:
        """The ticks from which a survey pays. What is cached changes neither estimate."""
        harness = self.harness(Mode())
        survey = SURVEY_TICKS * reference.estimate(harness.circuit, SURVEY_LANES).tick
        return _RUN_IN_SURVEYS * survey / self.backend.word_tick(harness, len(self.lanes))

    def random_circuit(self, ticks: int, started: Collection[Engine]) -> Circuit:
        """The circuit for `ticks` more random ticks on the `started` engines, or from tick 0.

        A long run stops watching the points that it is known to reach, and so keeps its speed.
        All lanes watch the other points, so the result is the same as if nothing were known.
        """
        harness = self.harness(Mode())
        length = min(int(ticks / self._long_run), _LONGEST_SURVEY) if harness.points else 0
        if length and len(self._unwatched) < len(harness.points):
            found = [harness.reached(each.totals()) for each in started]
            found = found or [self.survey(min(ticks, length * SURVEY_TICKS))]
            reached = self._unwatched.union(*found)
            # Another circuit is another compilation, so it must at least halve what is watched.
            if not self._unwatched or 2 * len(reached) >= len(harness.points) + len(
                self._unwatched
            ):
                self._unwatched = reached
                self._random_circuit = no_longer_watching(harness.circuit, reached)
        return self._random_circuit or harness.circuit

    def batches(self, lanes: range | None = None) -> Iterator[range]:
        """These lanes or all, in as few parts as each fit the engine that is chosen for them."""
        lanes, harness, ticks = lanes or self.lanes, self.any_harness, self._ticks
        self._hint = replace(self._hint, lane_ticks=ticks and ticks * len(lanes))
        circuit, seconds = self._random_circuit or harness.circuit, self._hint.seconds
        work = Workload(harness, circuit, len(lanes), math.inf if ticks is None else ticks, seconds)
        self.backend.plan(work, in_batches=True)
        size = self.backend.capacity(harness)
        return (lanes[start : start + size] for start in range(0, len(lanes), size))

    def place_of(self, batch: range) -> slice:
        """Where a batch is in an array over all lanes."""
        return slice(batch.start - self.lanes.start, batch.stop - self.lanes.start)

    def open(self, batch: range) -> Engine:
        """An engine at tick 0, for the caller to release."""
        self.backend.claim()
        engine = self.backend.make(self.any_harness, batch, self.seed)
        engine.expect(self._hint)
        return self._with_held_inputs(engine, batch)

    def _with_held_inputs(self, engine: Engine, batch: range) -> Engine:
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
            skipped=self.circuit.skipped,
        )
        return collect(engine, batch, self.any_harness, self._unwatched, blank)
