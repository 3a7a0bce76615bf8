"""Runs a design on any engine."""

import functools
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from twoflop.cosim.engines import open_backend
from twoflop.cosim.result import Result, collect
from twoflop.gpu.engines.engine import Engine
from twoflop.hdl.errors import InputError
from twoflop.hdl.harness.options import (
    RunOptions,
    annotated,
    clock_named,
    fitted,
    port_named,
    settings_for,
)
from twoflop.hdl.harness.probes import to_trace
from twoflop.hdl.harness.schedule import time_unit
from twoflop.hdl.harness.stimulus import held_name
from twoflop.hdl.harness.wrap import Harness, Mode, streamed_edge, streamed_input, wrap
from twoflop.hdl.ir.build import EMPTY, FALSE, const
from twoflop.hdl.ir.circuit import Circuit, Input, Memory, Register, Write
from twoflop.hdl.ir.lanes import Lanes, to_numbers
from twoflop.hdl.ir.node import sources
from twoflop.hdl.ir.reference import Evaluator, initial_contents
from twoflop.hdl.ir.trace import Stimulus, Trace
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.lang.source import suggest
from twoflop.hdl.limits import MAX_LANES, MAX_TICKS
from twoflop.hdl.passes.crossings import require_sound

Progress = Callable[[int], None]  # is told of every few lane-ticks as they are done

_MOST_BATCHES = 64


def count_in(value: object, low: int, high: int, what: str) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{what} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def _release(batches: dict[range, Engine]) -> None:
    for engine in batches.values():
        engine.release()
    batches.clear()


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
        lanes: int = 1,
        first_lane: int = 0,
        seed: int = 0,
        inspect: bool = False,
        **options: Unpack[RunOptions],
    ) -> None:
        self.circuit: Circuit = annotated(to_circuit(design), options)
        self._settings = settings_for(self.circuit, options)
        require_sound(self.circuit)
        first_lane = count_in(first_lane, 0, MAX_LANES - 1, "the first lane")
        self.lanes = range(
            first_lane, first_lane + count_in(lanes, 1, MAX_LANES - first_lane, "lanes")
        )
        self._seed = count_in(seed, 0, (1 << 64) - 1, "the seed")
        for name, values in self._settings.per_lane.items():
            self._spread(values, (len(self.lanes),), name)
        self._backend = open_backend(engine, kernel, inspect)
        self.engine, self.device = self._backend.engine, self._backend.device
        self.tick = 0
        self._seconds = 0.0
        self._mode = Mode(directed=True)
        self._harnesses: dict[Mode, Harness] = {}
        self._batches: dict[range, Engine] = {}
        self._finalizer = weakref.finalize(self, _release, self._batches)
        self._finalizer.atexit = False

    def close(self) -> None:
        """Give the device's memory back now, rather than when the object goes."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _harness(self, mode: Mode) -> Harness:
        if mode not in self._harnesses:
            self._harnesses[mode] = wrap(self.circuit, self._settings, mode)
        return self._harnesses[mode]

    def _split(self) -> Iterator[range]:
        size = self._backend.capacity(self._harness(self._mode))
        return (self.lanes[start : start + size] for start in range(0, len(self.lanes), size))

    def _open(self, batches: Iterable[range]) -> None:
        for lanes in batches:
            self._batches[lanes] = self._backend.make(self._harness(self._mode), lanes, self._seed)
            for name, values in self._settings.per_lane.items():
                everywhere = np.broadcast_to(values, len(self.lanes))
                self._batches[lanes].write(held_name(name), everywhere[self._part(lanes)])

    def _engines(self) -> dict[range, Engine]:
        if not self._finalizer.alive:
            raise InputError("the simulator has been closed")
        if not self._batches:
            batches = [
                lanes for lanes, _ in zip(self._split(), range(_MOST_BATCHES + 1), strict=False)
            ]
            if len(batches) > _MOST_BATCHES:
                raise InputError(
                    f"{len(self.lanes):,} lanes of '{self.circuit.name}' do not fit at once",
                    advice="`simulate` runs any number of lanes, one batch after another.",
                )
            self._open(batches)
        return self._batches

    def _part(self, lanes: range) -> slice:
        return slice(lanes.start - self.lanes.start, lanes.stop - self.lanes.start)

    def _advance(
        self, mode: Mode, ticks: int, inputs: Mapping[str, Lanes], progress: Progress | None = None
    ) -> Iterator[tuple[range, dict[str, Lanes]]]:
        ticks = count_in(ticks, 0, MAX_TICKS - self.tick, "the number of ticks")
        circuit = self._harness(mode).circuit
        self._mode = replace(mode, recorded=False) if self._batches else mode
        engines = self._engines()
        self._mode = replace(mode, recorded=False)
        if mode.recorded and len(engines) > 1:
            raise InputError(
                f"{len(self.lanes):,} lanes are too many to record", advice="Record fewer."
            )

        def done(lanes: range, count: int) -> None:
            self.tick += count if lanes == next(iter(engines)) else 0
            if progress:
                progress(count * len(lanes))

        start = time.perf_counter()
        for lanes, engine in engines.items():
            own = {
                name: rows[:, self._part(lanes)] if rows.shape[1] > 1 else rows
                for name, rows in inputs.items()
            }
            for chunk in engine.advance(circuit, ticks, own, functools.partial(done, lanes)):
                self._seconds += time.perf_counter() - start
                yield lanes, chunk
                start = time.perf_counter()
        self._seconds += time.perf_counter() - start

    def run(self, ticks: int, *, progress: Progress | None = None) -> Result:
        """Go on with random inputs. The result covers all ticks so far."""
        for _ in self._advance(Mode(), ticks, {}, progress):
            pass
        return self.result()

    def step(
        self, ticks: int = 1, /, *, edges: Iterable[str] | None = None, **inputs: ArrayLike
    ) -> None:
        """Go on with these inputs, which then stay. Each is a number, or one for each lane.

        `edges` names the clocks that rise on each tick. By default they follow their frequencies.
        """
        rising = None if edges is None else [edges] if isinstance(edges, str) else list(edges)
        ticks = count_in(ticks, 0, MAX_TICKS, "the number of ticks")
        for name in rising or ():
            clock_named(self.circuit, name)
        for name, values in inputs.items():
            self[port_named(self.circuit, name).name] = values
        streams = {
            streamed_edge(clock.name): np.broadcast_to(np.uint64(clock.name in rising), (ticks, 1))
            for clock in self.circuit.clocks
            if rising is not None
        }
        for _ in self._advance(Mode(directed=True, streamed_edges=bool(streams)), ticks, streams):
            pass

    def _streams(self, stimulus: Stimulus) -> tuple[Mode, dict[str, Lanes]]:
        streams = {}
        for name, rows in stimulus.inputs.items():
            values = fitted(rows, port_named(self.circuit, name).width, name)
            shape = (stimulus.ticks, len(self.lanes) if values.ndim > 1 else 1)
            streams[streamed_input(name)] = self._spread(
                values if values.ndim > 1 else values[:, None], shape, name
            )
        for clock in self.circuit.clocks if stimulus.edges else ():
            rises = fitted(stimulus.edges.get(clock.name, 0), 1, clock.name)
            streams[streamed_edge(clock.name)] = self._spread(rises, (stimulus.ticks,), clock.name)[
                :, None
            ]
        mode = Mode(
            directed=True,
            streamed_inputs=frozenset(stimulus.inputs),
            streamed_edges=bool(stimulus.edges),
        )
        return mode, streams

    def record(self, run: int | Stimulus) -> Iterator[Trace]:
        """Go on with some random ticks, or with a stimulus, as the traces are asked for."""
        mode, streams = self._streams(run) if isinstance(run, Stimulus) else (Mode(), {})
        ticks, first = run.ticks if isinstance(run, Stimulus) else run, self.tick
        for lanes, chunk in self._advance(replace(mode, recorded=True), ticks, streams):
            trace = to_trace(self.circuit, chunk, first, lanes, time_unit(self._settings))
            first += trace.ticks
            yield trace

    def result(self) -> Result:
        """The signature, the failures and the covers so far."""
        engines = self._engines()
        blank = Result(
            engine=self.engine,
            device=self.device,
            lanes=0,
            cycles=self.tick,
            live_ticks=0,
            seconds=0.0,
            signature="",
            failures=(),
            failed_lanes=0,
            dropped_lanes=0,
            uncovered=(),
        )
        monitors = next(iter(self._harnesses.values())).monitors
        results = (collect(engine, lanes, monitors, blank) for lanes, engine in engines.items())
        return replace(functools.reduce(Result.joined, results), seconds=self._seconds)

    def _spread(self, values: Lanes, shape: tuple[int, ...], name: str) -> Lanes:
        try:
            return np.broadcast_to(values, shape)
        except ValueError:
            raise InputError(
                f"'{name}' takes an array of shape {shape}, not {values.shape}"
            ) from None

    def _stored(self, name: str) -> Lanes:
        item = self.circuit.named.get(name)
        if isinstance(item, Memory) and not item.writes:
            return np.broadcast_to(initial_contents(item), (len(self.lanes), item.depth))
        return np.concatenate([engine.read(name) for engine in self._engines().values()])

    def __getitem__(self, name: str) -> Lanes:
        """A port, register or wire, [lane], or a memory, [lane, address], before the tick."""
        circuit = self.circuit
        items = {each.name: each for each in (*circuit.wires, *circuit.outputs)} | {**circuit.named}
        if name not in items:
            raise InputError(
                f"'{circuit.name}' has no signal '{name}'", advice=suggest(name, items)
            )
        item = items[name]
        if isinstance(item, Memory) or (isinstance(item, Register) and not item.clear):
            return to_numbers(self._stored(name), item.width, item.signed)
        harness = self._harness(Mode(directed=self._mode.directed, recorded=True))
        probes = {port.name: port.value for port in harness.circuit.outputs}
        node = probes[f"{type(item).__name__.lower()}/{name}"]
        bits = Evaluator([node])({source: self._stored(source) for source in sources([node])})[node]
        return to_numbers(np.broadcast_to(bits, len(self.lanes)).copy(), item.width, item.signed)

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        """Set an input for `step`, a register, or a memory: for all lanes alike, or for each."""
        item = self.circuit.named.get(name)
        if item is None:
            raise InputError(
                f"'{self.circuit.name}' has no input, register or memory '{name}'",
                advice=suggest(name, self.circuit.named),
            )
        shape = (len(self.lanes), *([item.depth] if isinstance(item, Memory) else []))
        bits = self._spread(fitted(values, item.width, name), shape, name)
        if isinstance(item, Input):
            port_named(self.circuit, name)
            if name in self._settings.constants or name in self._settings.reset:
                raise InputError(f"'{name}' is set by the options hold or reset, and cannot change")
            name, self._mode = held_name(name), Mode(directed=True)
        elif isinstance(item, Memory) and not item.writes:
            self._make_writable(item)
        for lanes, engine in self._engines().items():
            engine.write(name, bits[self._part(lanes)])

    def _make_writable(self, rom: Memory) -> None:
        """ROM is stored once for all lanes. With a write port, never enabled, each has its own."""
        old = self._harness(self._mode).circuit
        stored = [each.name for each in old.registers]
        stored += [memory.name for memory in old.memories if memory.writes]
        state = {name: self._stored(name) for name in stored} if self._batches else {}
        nothing = const(0, rom.width)
        port = Write(
            clock=self.circuit.clocks[0].name,
            enable=FALSE,
            address=EMPTY,
            data=nothing,
            mask=nothing,
        )
        memories = (
            replace(each, writes=(port,)) if each is rom else each for each in self.circuit.memories
        )
        self.circuit = replace(self.circuit, memories=tuple(memories))
        self._harnesses.clear()
        _release(self._batches)
        for lanes, engine in self._engines().items():
            for name, values in state.items():
                engine.write(name, values[self._part(lanes)])


def simulate(
    design: object,
    *,
    cycles: int,
    lanes: int = 1,
    first_lane: int = 0,
    seed: int = 0,
    engine: str = "auto",
    kernel: str = "auto",
    progress: Progress | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Run with random inputs. Lanes that outgrow the device go one batch after another."""
    whole = Simulator(
        design,
        engine=engine,
        kernel=kernel,
        lanes=lanes,
        first_lane=first_lane,
        seed=seed,
        **options,
    )
    whole._mode = Mode()

    def run(batch: range) -> Result:
        whole.tick, whole._seconds = 0, 0.0
        whole._open([batch])
        try:
            return whole.run(cycles, progress=progress)
        finally:
            _release(whole._batches)

    return functools.reduce(Result.joined, map(run, whole._split()))
