"""Runs a design on any engine."""

import functools
import itertools
import re
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from twoflop.cosim.arguments import count_in, spread
from twoflop.cosim.simulate.causes import judged
from twoflop.cosim.simulate.engines import REFERENCE, EngineChoice
from twoflop.cosim.simulate.experiment import Experiment
from twoflop.cosim.simulate.result import Failure, Result, compared_values
from twoflop.gpu.engines.engine import CHUNK_BYTES, Engine
from twoflop.hdl.crossings.domains import has_derived_clocks
from twoflop.hdl.drivers.harness import Mode
from twoflop.hdl.drivers.probes import to_trace
from twoflop.hdl.drivers.schedule import time_unit
from twoflop.hdl.drivers.stimulus import held_name
from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.constraints.options import plain_options
from twoflop.hdl.ir.circuit import Circuit, Input, InputKind, Memory, Register, Surface, Wire
from twoflop.hdl.ir.lanes import Lanes, to_numbers
from twoflop.hdl.ir.node import Op, sources
from twoflop.hdl.ir.reference import Evaluator, initial_contents
from twoflop.hdl.ir.trace import Stimulus, Trace
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.lang.source import suggest
from twoflop.hdl.limits import MAX_TICKS
from twoflop.hdl.model.choices import ChoiceKind, stream_name
from twoflop.hdl.model.gray import unmarked
from twoflop.hdl.model.options import RunOptions, fitted, free_clock_named, port_named
from twoflop.hdl.passes.hardware import controls_of

Progress = Callable[[int], None]  # is told of every few lane-ticks as they are done
_Rows = Mapping[str, Lanes]  # [tick, lane], where a lane axis of length 1 serves all

_MOST_BATCHES = 64
_MOST_TRACE_TICKS = 4096
_BRIEF_TICKS = 500  # the reference has run so many before a shader has compiled
_MOST_TICK_BYTES = 1 << 30  # of a recording


def _release(engines: dict[range, Engine], claim: Callable[[], None]) -> None:
    with suppress(InputError):  # the collector may run on a thread that cannot reach the device
        claim()
        for engine in engines.values():
            engine.release()
    engines.clear()


def _joined(parts: list[_Rows], axis: int) -> _Rows:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}


class Simulator:
    """Independent runs of a design, called lanes, that advance together.

    A lane's bits depend only on the design, the options, the seed and the lane's number.
    """

    def __init__(
        self,
        design: object,
        *,
        engine: str = "auto",
        kernel: str = "auto",
        profile: str | None = None,
        lanes: int = 1,
        first_lane: int = 0,
        seed: int = 0,
        inspect: bool = False,
        **options: Unpack[RunOptions],
    ) -> None:
        self._experiment = experiment = Experiment(
            design,
            options,
            choice=EngineChoice(engine, kernel, profile),
            lanes=lanes,
            first_lane=first_lane,
            seed=seed,
            inspect=inspect,
            activity=True,
        )
        self.circuit: Circuit = experiment.circuit
        self.lanes = experiment.lanes
        self.engine, self.device = experiment.backend.engine, experiment.backend.device
        self.tick = self._random_ticks = 0
        self._likely_cause = ""  # found once, as it takes trial runs
        self._seconds = 0.0
        self._directed = True  # whether the inputs that are read back are the host's, or random
        self._region: range | None = None
        self._opened: dict[range, Engine] = {}
        self._finalizer = weakref.finalize(self, _release, self._opened, experiment.backend.claim)
        self._finalizer.atexit = False

    def close(self) -> None:
        """Give the device's memory back now, rather than when the object goes."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _engines(self) -> dict[range, Engine]:
        if not self._finalizer.alive:
            raise InputError("the simulator has been closed")
        self._experiment.backend.claim()
        if not self._opened:
            batches = list(itertools.islice(self._experiment.batches(), _MOST_BATCHES + 1))
            if len(batches) > _MOST_BATCHES:
                raise InputError(
                    f"{len(self.lanes):,} lanes of '{self.circuit.name}' do not fit at once",
                    advice="`simulate` runs any number of lanes, one batch after another.",
                )
            self._opened |= {batch: self._experiment.open(batch) for batch in batches}
        return self._opened

    def _checked_ticks(self, ticks: object) -> int:
        return count_in(ticks, 0, MAX_TICKS - self.tick, "the number of ticks")

    def _advance(
        self, mode: Mode, ticks: int, streams: _Rows, progress: Progress | None = None
    ) -> _Rows:
        """Run all lanes, and return what the mode records."""
        circuit = self._experiment.harness(mode).circuit
        if mode == Mode() and self._region is None:
            started = self._engines().values() if self._opened else ()
            circuit = self._experiment.random_circuit(ticks, started)
        engines = self._engines()
        self._directed = mode.directed

        def done(batch: range, count: int) -> None:
            if batch.start == self.lanes.start:
                self.tick += count
                self._random_ticks += 0 if mode.directed else count
            if progress:
                progress(count * len(batch))
                self._experiment.backend.claim()

        recorded, start = [], time.perf_counter()
        for batch, engine in engines.items():
            own = {
                name: rows[:, self._experiment.place_of(batch)] if rows.shape[1] > 1 else rows
                for name, rows in streams.items()
            }
            engine.restrict(self._region)
            chunks = engine.advance(circuit, ticks, own, functools.partial(done, batch))
            recorded.append(_joined(list(chunks) or [{}], axis=0))
        self._seconds += time.perf_counter() - start
        return _joined(recorded, axis=1)

    @contextmanager
    def region(self, lanes: range) -> Iterator[None]:
        """Within the block, only the lanes with these numbers advance."""
        if self.engine != "fragment":
            raise InputError(
                "only the fragment engine has regions", advice="Use engine='fragment'."
            )
        is_run = isinstance(lanes, range) and lanes.step == 1
        if not (is_run and self.lanes.start <= lanes.start <= lanes.stop <= self.lanes.stop):
            raise InputError(f"a region is a range within {self.lanes}, not {lanes!r}")
        outer, self._region = self._region, lanes
        try:
            yield
        finally:
            self._region = outer

    def run(self, ticks: int, *, progress: Progress | None = None) -> Result:
        """Go on with random inputs. The result covers all ticks so far."""
        self._advance(Mode(), self._checked_ticks(ticks), {}, progress)
        return self.result()

    def step(
        self, ticks: int = 1, /, *, edges: Iterable[str] | None = None, **inputs: ArrayLike
    ) -> None:
        """Go on with these inputs, which then stay. Each is a number, or one for each lane.

        `edges` names the clocks that have an edge on each tick; by default they follow their
        frequencies. A clock whose falls are ticks too rises and falls by turns.
        """
        ticks, streams = self._checked_ticks(ticks), {}
        if edges is not None:
            names = [edges] if isinstance(edges, str) else edges
            rising = {free_clock_named(self.circuit, name) for name in names}
            for clock in self.circuit.free_clocks:
                rises = np.uint64(clock.name in rising)
                streams[stream_name(ChoiceKind.EDGE, clock.name)] = np.broadcast_to(
                    rises, (ticks, 1)
                )
        # All are checked before any is stored, so that a refused step changes nothing.
        ports = [port_named(self.circuit, name) for name in inputs]
        for port, bits in [(port, self._bits_for(port, inputs[port.name])) for port in ports]:
            self._write(held_name(port.name), bits)
        self._advance(Mode(directed=True, streamed_edges=bool(streams)), ticks, streams)

    def _streams(self, stimulus: Stimulus) -> _Rows:
        def table(given: ArrayLike, width: int, name: str, lanes: int) -> Lanes:
            bits = fitted(given, width, name)
            if bits.ndim > 1:
                return spread(bits, (stimulus.ticks, lanes), name)
            return spread(bits, (stimulus.ticks,), name)[:, None]

        streams = {}
        for name, rows in stimulus.inputs.items():
            if name in self._experiment.settings.constants and has_derived_clocks(self.circuit):
                raise InputError(f"'{name}' is set by the option hold, and cannot change")
            item = self.circuit.named.get(name)
            is_random = isinstance(item, Input) and item.kind is InputKind.RANDOM
            width = (item if item and is_random else port_named(self.circuit, name)).width
            streams[stream_name(ChoiceKind.PORT, name)] = table(rows, width, name, len(self.lanes))
        if stimulus.edges:
            edges = {clock.name: 0 for clock in self.circuit.free_clocks} | {**stimulus.edges}
            for name, rises in edges.items():
                streams[stream_name(ChoiceKind.EDGE, free_clock_named(self.circuit, name))] = table(
                    rises, 1, name, 1
                )
        return streams

    def record(self, run: int | Stimulus) -> Iterator[Trace]:
        """Go on with some random ticks, or with a stimulus, as the traces are asked for.

        When a trace is yielded, the lanes stand just after its last tick.
        """
        if not isinstance(run, Stimulus):
            return self._traces(Mode(recorded=True), self._checked_ticks(run), {})
        mode = Mode(
            directed=True,
            streamed_inputs=frozenset(run.inputs),
            streamed_edges=bool(run.edges),
            recorded=True,
        )
        return self._traces(mode, self._checked_ticks(run.ticks), self._streams(run))

    def _traces(self, mode: Mode, ticks: int, streams: _Rows) -> Iterator[Trace]:
        probes = self._experiment.harness(mode).circuit.outputs
        tick_bytes = 8 * len(self.lanes) * sum(1 + probe.width // 64 for probe in probes)
        if tick_bytes > _MOST_TICK_BYTES:
            raise InputError(
                f"{len(self.lanes):,} lanes are too many to record", advice="Record fewer."
            )
        size = max(1, min(_MOST_TRACE_TICKS, CHUNK_BYTES // tick_bytes))
        unit = time_unit(self._experiment.settings)
        for start in range(0, ticks, size):
            first, own = self.tick, {name: rows[start:][:size] for name, rows in streams.items()}
            rows = self._advance(mode, min(size, ticks - start), own)
            yield to_trace(self.circuit, rows, first, self.lanes, unit)

    def result(self) -> Result:
        """The signature, the failures and what has been reached so far."""
        results = (
            self._experiment.result(engine, batch, self.tick, 0.0)
            for batch, engine in self._engines().items()
        )
        result = replace(functools.reduce(Result.joined, results), seconds=self._seconds)
        settings = self._experiment.settings
        result = judged(result, self._random_ticks, self.circuit, settings, self._likely_cause)
        self._likely_cause = result.likely_cause
        return result

    def _read(self, name: str) -> Lanes:
        item = self.circuit.named.get(name)
        if isinstance(item, Memory) and self._experiment.is_shared(item):
            return np.broadcast_to(initial_contents(item), (len(self.lanes), item.depth))
        return np.concatenate([engine.read(name) for engine in self._engines().values()])

    def _write(self, name: str, bits: Lanes) -> None:
        for batch, engine in self._engines().items():
            engine.write(name, bits[self._experiment.place_of(batch)])

    @functools.cached_property
    def _items(self) -> dict[str, Input | Register | Memory | Wire]:
        wires = {each.name: each for each in (*self.circuit.wires, *self.circuit.outputs)}
        return {**wires, **self.circuit.named}

    def _item(self, name: str) -> Input | Register | Memory | Wire:
        if name not in self._items:
            raise InputError(
                f"'{self.circuit.name}' has no signal '{name}'",
                advice=suggest(str(name), self._items),
            )
        return self._items[name]

    def _words_of(self, name: str) -> list[str]:
        """The words of an imported array that is a register for each, from the lowest up."""
        if name in self._items:
            return []
        found = (re.fullmatch(rf"{re.escape(str(name))}((?:\[-?\d+\])+)", n) for n in self._items)
        words = [(list(map(int, each[1][1:-1].split("]["))), each[0]) for each in found if each]
        fewest = min((len(indices) for indices, _ in words), default=0)
        return [word for indices, word in sorted(words) if len(indices) == fewest]

    def __getitem__(self, name: str) -> Lanes:
        """A port, register or wire, [lane], or a memory, [lane, address], before the tick."""
        if words := self._words_of(name):
            numbers = np.stack([self[word] for word in words], axis=1)
            numbers.flags.writeable = False
            return numbers
        item = self._item(name)
        # The inputs can change a register at once: by its reset, its load, or its clock.
        is_stored = isinstance(item, Register) and not (item.async_reset or controls_of(item))
        if isinstance(item, Memory) or (
            is_stored and self.circuit.clocks == self.circuit.free_clocks
        ):
            bits = self._read(name)
        else:
            probes = self._experiment.harness(Mode(directed=self._directed, recorded=True)).circuit
            probe = f"{type(item).__name__.lower()}/{name}"
            node = next(port.value for port in probes.outputs if port.name == probe)
            state = {source: self._read(source) for source in sources([node])}
            bits = np.broadcast_to(Evaluator([node])(state)[node], len(self.lanes))
        # It is a copy, so `sim[name][lane] = value` would be lost in silence.
        numbers = to_numbers(bits, item.width, item.signed)
        numbers.flags.writeable = False
        return numbers

    def _bits_for(self, item: Input | Register | Memory, values: ArrayLike) -> Lanes:
        name, settings = item.name, self._experiment.settings
        if isinstance(item, Input):
            port_named(self.circuit, name)
            if name in settings.constants or name in settings.reset:
                raise InputError(f"'{name}' is set by the options hold or reset, and cannot change")
        elif item.surface is Surface.CONST and name not in sources(self.circuit.nodes()):
            raise InputError(f"the constant '{name}' is part of the logic, and cannot change")
        shape = (len(self.lanes), *([item.depth] if isinstance(item, Memory) else []))
        return spread(fitted(values, item.width, name), shape, name)

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        """Set an input for `step`, a register, or a memory: for all lanes alike, or for each."""
        if words := self._words_of(name):
            width = self._item(words[0]).width
            bits = spread(fitted(values, width, name), (len(self.lanes), len(words)), name)
            for word, column in zip(words, bits.T, strict=True):
                self[word] = column
            return
        item = self._item(name)
        if isinstance(item, Wire):
            shown = unmarked(item.value)
            if shown.op is not Op.SIGNAL:
                raise InputError(f"'{name}' is computed from other signals, and cannot be set")
            item = self.circuit.named[shown.name]
        bits = self._bits_for(item, values)
        if isinstance(item, Memory) and self._experiment.is_shared(item):
            self._unshare(item)
        self._write(held_name(item.name) if isinstance(item, Input) else item.name, bits)
        self._directed |= isinstance(item, Input)

    def _unshare(self, rom: Memory) -> None:
        """Move the lanes to engines in which each has its own copy of a ROM."""
        state: dict[str, Lanes] = {}
        if self._opened:
            old = self._experiment.any_harness.circuit
            state |= {each.name: self._read(each.name) for each in old.registers}
            state |= {each.name: self._read(each.name) for each in old.memories if each.writes}
        _release(self._opened, self._experiment.backend.claim)
        self._experiment.unshare(rom)
        for name, bits in state.items():
            self._write(name, bits)


def _with_values(
    failure: Failure, experiment: Experiment, options: RunOptions, seed: int
) -> Failure:
    """Runs the lane again, if its check can show what it compared."""
    monitors = [
        each
        for each in experiment.any_harness.monitors
        if (each.name, each.instance) == (failure.name, failure.instance) and each.expectations
    ]
    if len(monitors) != 1 or experiment.settings.per_lane:
        return failure
    engine = REFERENCE.engine if failure.tick < _BRIEF_TICKS else experiment.backend.engine
    with Simulator(
        experiment.circuit, first_lane=failure.lane, seed=seed, engine=engine, **options
    ) as simulator:
        simulator.run(failure.tick)
        [trace] = simulator.record(1)
    return replace(failure, values=compared_values(monitors[0], trace))


def simulate(
    design: object,
    *,
    cycles: int,
    lanes: int = 1,
    first_lane: int = 0,
    seed: int = 0,
    engine: str = "auto",
    kernel: str = "auto",
    profile: str | None = None,
    inspect: bool = False,
    progress: Progress | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Run with random inputs. Lanes that outgrow the device go one batch after another."""
    cycles = count_in(cycles, 0, MAX_TICKS, "the number of ticks")
    options = plain_options(whole := to_circuit(design), options)
    experiment = Experiment(
        whole,
        options,
        choice=EngineChoice(engine, kernel, profile),
        lanes=lanes,
        first_lane=first_lane,
        seed=seed,
        inspect=inspect,
        results_only=True,
        activity=True,
        ticks=cycles,
    )
    circuit = experiment.random_circuit(cycles, ())

    def run(batch: range) -> Result:
        def done(ticks: int) -> None:
            if progress:
                progress(ticks * len(batch))
                experiment.backend.claim()

        opened = experiment.open(batch)
        try:
            start = time.perf_counter()
            for _ in opened.advance(circuit, cycles, {}, done):
                pass
            return experiment.result(opened, batch, cycles, time.perf_counter() - start)
        finally:
            opened.release()

    result = functools.reduce(Result.joined, map(run, experiment.batches()))
    if result.failures:
        first, *others = result.failures
        result = replace(result, failures=(_with_values(first, experiment, options, seed), *others))
    return judged(result, cycles, experiment.circuit, experiment.settings)
