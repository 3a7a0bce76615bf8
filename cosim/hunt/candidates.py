"""A script in the form in which it is edited, many copies at a time.

Dropping a tick from the middle of a schedule would give clocks that no oscillator makes, and so
failures that no fix cures. So edges and doubts are always one unbroken stretch of the schedule that
was found, and all else is kept by cycle of its own clock, to be laid over that stretch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from twoflop.cosim.hunt.counterexample import Counterexample
from twoflop.cosim.hunt.setup import Setup
from twoflop.hdl.drivers.schedule import streamed_doubt, streamed_edge
from twoflop.hdl.drivers.stimulus import RESET_EDGES, resting_values, streamed_input
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.lanes import Lanes, to_bits
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.model.metastability import streamed_late


@dataclass(frozen=True)
class ChoiceColumn:
    """One input, one register's late bits, or one initial value."""

    table: str  # the field of `Counterexample` that it comes from
    name: str
    width: int
    rest: int  # the simplest value
    clock: str | None = None  # None: it has a single value
    is_reset: bool = False  # it is also active while the run starts

    @property
    def stream(self) -> str:
        return (streamed_late if self.table == "late" else streamed_input)(self.name)


@dataclass(frozen=True, eq=False)
class Candidates:
    """Variants of one script, a lane each."""

    schedule: Counterexample  # only its times, edges and doubts count
    starts: Lanes  # [lane]: the tick of the schedule that is the lane's first
    values: Mapping[ChoiceColumn, Lanes]  # [cycle, lane]

    @property
    def ticks(self) -> Lanes:
        """How many each lane has."""
        return self.schedule.ticks - self.starts

    def cycles_before(self, clock: str) -> Lanes:
        """For each tick of the schedule and for its end, how often the clock has risen."""
        return np.concatenate([[0], np.cumsum(self.schedule.edges[clock], dtype=np.intp)])

    def streams(self) -> dict[str, Lanes]:
        """[tick, lane]. Lanes that end early repeat their last tick."""
        schedule, lanes = self.schedule, np.arange(len(self.starts))
        ticks = np.minimum(np.arange(self.ticks.max())[:, None] + self.starts, schedule.ticks - 1)
        streams = {streamed_edge(clock): rows[ticks] for clock, rows in schedule.edges.items()}
        streams |= {streamed_doubt(*pair): rows[ticks] for pair, rows in schedule.doubts.items()}
        counts = {clock: self.cycles_before(clock) for clock in schedule.edges}
        cycles = {clock: count[ticks] - count[self.starts] for clock, count in counts.items()}
        starting = cycles[_slowest(schedule)] < RESET_EDGES
        for column, values in self.values.items():
            if column.clock:
                rows = values[np.minimum(cycles[column.clock], len(values) - 1), lanes]
                if column.is_reset:
                    rows[starting] = 1 - column.rest
                streams[column.stream] = rows
        return streams

    def initial(self) -> dict[str, Lanes]:
        return {column.name: rows[0] for column, rows in self.values.items() if not column.clock}

    def copies(self, count: int) -> "Candidates":
        """Of a single draft."""
        values = {column: rows.repeat(count, axis=1) for column, rows in self.values.items()}
        return Candidates(self.schedule, self.starts.repeat(count), values)

    def chosen(self, lane: int, ticks: int) -> "Candidates":
        """The first ticks of one lane, with a schedule that is no longer than they are."""
        old, kept = self.schedule, slice(self.starts[lane], self.starts[lane] + ticks)
        schedule = replace(
            old,
            intervals=old.intervals[kept],
            edges={clock: rows[kept] for clock, rows in old.edges.items()},
            doubts={pair: rows[kept] for pair, rows in old.doubts.items()},
        )
        cycles = {clock: int(rows[:-1].sum()) + 1 for clock, rows in schedule.edges.items()}
        values = {
            column: rows[
                np.minimum(np.arange(cycles.get(column.clock or "", 1)), len(rows) - 1), lane
            ]
            for column, rows in self.values.items()
        }
        return Candidates(
            schedule, np.zeros(1, np.intp), {c: v[:, None] for c, v in values.items()}
        )

    def complexity(self) -> Sequence[Lanes]:
        """For each lane, in order of weight: late bits, changes, and bits that are not at rest."""
        late, changes, bits = np.zeros((3, len(self.starts)), np.intp)
        for column, values in self.values.items():
            away = values ^ column.rest
            count = np.bitwise_count(away).astype(np.intp).sum(axis=0)
            if column.table == "late":
                late += count
            else:
                changes += (away[0] != 0) + (away[1:] != away[:-1]).sum(axis=0)
                bits += count
        return late, changes, bits

    def script(self) -> Counterexample:
        """Of a single draft."""
        streams, edges = self.streams(), self.schedule.edges
        tables: dict[str, dict[str, Lanes]] = {"inputs": {}, "late": {}}
        for column in self.values:
            if column.clock:
                rows = streams[column.stream][:, 0]
                on_edges = rows * edges[column.clock].astype(rows.dtype)
                tables[column.table][column.name] = on_edges if column.table == "late" else rows
        initial = {name: int(values[0]) for name, values in self.initial().items()}
        return replace(self.schedule, inputs=tables["inputs"], late=tables["late"], initial=initial)


def _slowest(script: Counterexample) -> str:
    return min(script.mhz, key=script.mhz.__getitem__)


def columns_of(script: Counterexample, setup: Setup, scripted: Circuit) -> list[ChoiceColumn]:
    """`scripted` is the harnessed circuit, which knows how wide each stream is."""
    rests, columns = resting_values(setup.circuit, setup.settings), []
    for port in setup.circuit.inputs:
        if port.name in script.inputs and port.width:
            width = scripted.named[streamed_input(port.name)].width
            clock, is_reset = port.clock or _slowest(script), port.name in setup.settings.reset
            rest = rests[port.name] & ones(width)
            columns.append(ChoiceColumn("inputs", port.name, width, rest, clock, is_reset))
    for each in setup.circuit.registers:
        if each.name in script.late and each.width:
            columns.append(ChoiceColumn("late", each.name, each.width, 0, each.clock))
        if each.name in script.initial:
            columns.append(ChoiceColumn("initial", each.name, each.width, each.init))
    return columns


def draft_of(script: Counterexample, columns: Sequence[ChoiceColumn]) -> Candidates:
    slow = script.edges[_slowest(script)]
    starting = np.cumsum(slow) - slow < RESET_EDGES
    values = {}
    for column in columns:
        if column.clock is None:
            rows = to_bits([script.initial[column.name]], column.width)
        else:
            rows = getattr(script, column.table)[column.name].copy()
            if column.is_reset:
                rows[starting] = column.rest
            # A cycle ends with an edge, and the last one with the script.
            rows = rows[[*np.flatnonzero(script.edges[column.clock][:-1]), -1]]
        values[column] = rows[:, None]
    return Candidates(replace(script, inputs={}, late={}, initial={}), np.zeros(1, np.intp), values)
