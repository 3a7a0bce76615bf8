"""A script: all that chance decided in one lane, so that a run needs no generator to repeat it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from twoflop.cosim.hunt.setup import SearchContext, Setup
from twoflop.cosim.simulate.result import Failure, failure_of
from twoflop.gpu.engines.engine import Engine, WorkloadHint
from twoflop.hdl.drivers.harness import Mode
from twoflop.hdl.drivers.probes import to_trace
from twoflop.hdl.drivers.randomization import with_free_clocks
from twoflop.hdl.drivers.schedule import (
    INTERVAL,
    mean_period,
    streamed_doubt,
    streamed_edge,
    time_unit,
)
from twoflop.hdl.drivers.stimulus import streamed_input
from twoflop.hdl.drivers.verdict import TICK_BITS, VERDICT
from twoflop.hdl.ir.circuit import Monitor, MonitorKind
from twoflop.hdl.ir.lanes import Lanes, dtype_for, to_bits
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.ir.trace import Trace
from twoflop.hdl.model.metastability import streamed_late

PICOSECOND = 1e-12
MOST_TICKS = 1 << 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Counterexample:
    """Arrays hold bit patterns, one for each tick."""

    intervals: Lanes  # picoseconds since the tick before
    mhz: Mapping[str, float]
    edges: Mapping[str, Lanes]
    doubts: Mapping[tuple[str, str], Lanes]  # that the second clock's changes are, to the first
    inputs: Mapping[str, Lanes]
    late: Mapping[str, Lanes]  # by register: the bits that miss a change in doubt
    initial: Mapping[str, int]  # of registers that have no initial value

    @property
    def ticks(self) -> int:
        return len(self.intervals)

    def streams(self) -> dict[str, Lanes]:
        """Under the names that a scripted harness has for them."""
        return {
            **{streamed_edge(clock): rows for clock, rows in self.edges.items()},
            **{streamed_doubt(*pair): rows for pair, rows in self.doubts.items()},
            **{streamed_input(port): rows for port, rows in self.inputs.items()},
            **{streamed_late(register): rows for register, rows in self.late.items()},
        }


@dataclass(frozen=True)
class Stop:
    """The first check or assumption that a lane broke."""

    tick: int
    monitor: Monitor

    @property
    def is_failure(self) -> bool:
        return self.monitor.kind is MonitorKind.CHECK

    def as_failure(self) -> Failure:
        return failure_of(self.monitor, self.tick, 0)


def transcribe(setup: Setup, lane: int, ticks: int) -> Counterexample:
    """Run the first ticks of one of a hunt's lanes again, and write down what happened to it."""
    circuit = setup.circuit
    rig = SearchContext(
        setup.for_short_runs(ticks), Mode(randomization=setup.randomization, transcribed=True)
    )
    with rig.open(range(lane, lane + 1), WorkloadHint(lane_ticks=ticks)) as engine:
        drawn = [each.name for each in circuit.registers if each.name in rig.harness.starts]
        initial = {name: int(engine.read(name)[0]) for name in drawn}
        chunks = list(engine.advance(rig.harness.circuit, ticks, {}, lambda _: None))
    rows = {name: np.concatenate([chunk[name][:, 0] for chunk in chunks]) for name in chunks[0]}
    unit = time_unit(with_free_clocks(setup.settings))
    clocks = [clock.name for clock in circuit.clocks]
    pairs = [(reader, writer) for reader in clocks for writer in clocks]
    ports, registers = ([each.name for each in t] for t in (circuit.inputs, circuit.registers))
    return Counterexample(
        intervals=np.maximum(np.rint(rows[INTERVAL] * (unit / PICOSECOND)), 1).astype(np.uint64),
        mhz={clock: 1e-6 / unit / int(rows[mean_period(clock)][0]) for clock in clocks},
        edges={c: rows.get(streamed_edge(c), np.ones(ticks, np.uint64)) for c in clocks},
        doubts={each: rows[name] for each in pairs if (name := streamed_doubt(*each)) in rows},
        inputs={each: rows[name] for each in ports if (name := streamed_input(each)) in rows},
        late={each: rows[name] for each in registers if (name := streamed_late(each)) in rows},
        initial=initial,
    )


class ReplayRunner(SearchContext):
    """Runs scripts, one in each lane."""

    def __init__(self, setup: Setup, recorded: bool = False) -> None:
        super().__init__(setup, Mode(scripted=True, recorded=recorded))

    def start(
        self, engine: Engine, ticks: int, streams: Mapping[str, Lanes], initial: Mapping[str, Lanes]
    ) -> Iterator[dict[str, Lanes]]:
        """`streams` are [tick, lane], and those that are missing are 0. `initial` is [lane]."""
        circuit = self.harness.circuit
        for name in initial.keys() & circuit.named.keys():
            engine.write(name, initial[name])
        inputs = {
            port.name: streams.get(port.name, np.zeros((ticks, 1), dtype_for(port.width)))
            for port in circuit.inputs
        }
        return engine.advance(circuit, ticks, inputs, lambda _: None)

    def verdicts(self, engine: Engine) -> tuple[Lanes, Lanes]:
        """For each lane, the monitor that stopped it or else -1, and the tick."""
        words = engine.read(VERDICT)[:, 0]
        return (words >> TICK_BITS).astype(np.intp) - 1, (words & ones(TICK_BITS)).astype(np.intp)

    def _started(
        self, engine: Engine, script: Counterexample, ticks: int
    ) -> Iterator[dict[str, Lanes]]:
        streams = {name: rows[:ticks, None] for name, rows in script.streams().items()}
        initial = {
            name: to_bits([value], self.setup.circuit.named[name].width)
            for name, value in script.initial.items()
        }
        return self.start(engine, ticks, streams, initial)

    def outcome(self, script: Counterexample) -> Stop | None:
        with self.open(range(1), WorkloadHint(lane_ticks=script.ticks)) as engine:
            for _ in self._started(engine, script, script.ticks):
                pass
            [number], [tick] = self.verdicts(engine)
        return Stop(int(tick), self.harness.monitors[number]) if number >= 0 else None

    def traces(self, script: Counterexample, ticks: int) -> Iterator[Trace]:
        """The first `ticks` of the script, on a stage that records."""
        with self.open(range(1), WorkloadHint(lane_ticks=script.ticks)) as engine:
            first = 0
            for rows in self._started(engine, script, ticks):
                trace = to_trace(self.setup.circuit, rows, first, range(1), PICOSECOND)
                yield replace(trace, intervals=script.intervals[first:][: trace.ticks, None])
                first += trace.ticks
