"""Decides which clocks rise on each tick, and whose changes are in doubt."""

from collections.abc import Mapping

from twoflop.hdl.drivers.builder import HarnessBuilder
from twoflop.hdl.drivers.generator import Generator
from twoflop.hdl.drivers.randomization import JITTER_BITS, Randomization, draw_timings, least
from twoflop.hdl.ir.build import (
    FALSE,
    TRUE,
    add,
    const,
    eq,
    is_const,
    is_zero,
    mul,
    mux,
    not_,
    shift_left,
    slice_,
    sub,
    ult,
    zext,
)
from twoflop.hdl.ir.derived import all_of, tree
from twoflop.hdl.ir.node import Node
from twoflop.hdl.model.options import Settings

# The longest period, in units of time. It has many divisors, so that simple ratios are exact.
_LONGEST = 2**9 * 3**2 * 5**3 * 7 * 11 * 13

INTERVAL = "@interval"


def time_unit(settings: Settings) -> float:
    """In seconds."""
    return 1e-6 / min(low for low, _ in settings.mhz.values()) / _LONGEST


def streamed_edge(clock: str) -> str:
    return f"@edge/{clock}"


def streamed_doubt(reader: str, writer: str) -> str:
    return f"@doubt/{reader!r}/{writer!r}"


def mean_period(clock: str) -> str:
    return f"@mean/{clock}"


class Schedule:
    """Each clock counts down the time to its next edge. A tick takes the least of those times."""

    def __init__(
        self,
        builder: HarnessBuilder,
        settings: Settings,
        given: Mapping[str, Node],
        generator: Generator,
        randomization: Randomization | None,
    ) -> None:
        """`given` has the edges of all clocks, where they do not come from their frequencies."""
        self._builder, self._aperture = builder, settings.aperture
        self._periods: dict[str, Node] = {}  # without jitter, the mean; with it, the shortest
        self._apertures: dict[str, Node] = {}
        self._jitter_steps: dict[str, Node] = {}
        self._waits: dict[str, Node] = {}
        self._since: dict[str, Node] = {}
        ranges = {
            clock: (
                round(1e-6 / high / time_unit(settings)),
                round(1e-6 / low / time_unit(settings)),
            )
            for clock, (low, high) in settings.mhz.items()
        }
        if randomization and len(ranges) > 1:
            timings = draw_timings(builder, ranges, settings.pinned, randomization.jitter)
            for clock, timing in timings.items():
                self._add(clock, timing.period, timing.phase, timing.jitter_step)
        else:
            for clock, (shortest, longest) in ranges.items():
                period = const(shortest, 32)
                if longest > shortest:
                    period = add(period, builder.draw_below(const(longest - shortest + 1, 32)))
                phase = builder.draw_below(period) if len(ranges) > 1 else None
                self._add(clock, period, phase, const(0, 32))

        if given or not self._waits:
            self.edges = dict(given) or dict.fromkeys(settings.mhz, TRUE)
            self.interval = tree(least, self._periods.values(), FALSE)
        else:
            self.interval = tree(least, self._waits.values(), FALSE)
            self.edges = {
                clock: builder.decided(streamed_edge(clock), eq(wait, self.interval))
                for clock, wait in self._waits.items()
            }
            self._count_down(generator)
        if builder.scripted:
            self.interval = const(1, 32)  # the script has its own times
        builder.transcript[INTERVAL] = self.interval

    def _kept(self, name: str, start: Node) -> Node:
        if is_const(start):
            return start
        return self._builder.register(name, 32, start=start, shared=True)

    def _add(self, clock: str, mean: Node, phase: Node | None, jitter_step: Node) -> None:
        period = sub(mean, shift_left(jitter_step, JITTER_BITS - 1))
        # Of the shortest period, so that one change is never in doubt at two edges.
        aperture = slice_(mul(zext(period, 64), const(round(self._aperture * 2**32), 64)), 32, 32)
        self._periods[clock] = self._kept(f"@period/{clock}", period)
        self._apertures[clock] = self._kept(f"@aperture/{clock}", aperture)
        self._jitter_steps[clock] = step = self._kept(f"@jitter/{clock}", jitter_step)
        self._builder.transcript[mean_period(clock)] = add(
            self._periods[clock], shift_left(step, JITTER_BITS - 1)
        )
        if phase:
            wait = self._builder.register(f"@wait/{clock}", 32, start=phase, shared=True)
            self._waits[clock] = wait

    def _count_down(self, generator: Generator) -> None:
        builder = self._builder
        for clock, wait in self._waits.items():
            edge, left = self.edges[clock], sub(wait, self.interval)
            current = following = self._periods[clock]
            if not is_zero(step := self._jitter_steps[clock]):
                following = add(following, mul(step, zext(generator.shared(JITTER_BITS), 32)))
                current = builder.register(f"@current/{clock}", 32, shared=True)
                builder.assign(current, mux(edge, following, current))
            self._since[clock] = sub(current, left)
            builder.assign(wait, mux(edge, following, left))

    def in_doubt(self, reader: str, writer: str) -> Node:
        """That `reader` rises now, and the latest edge of `writer` came within its aperture."""
        if not self._since:
            return FALSE
        close = ult(self._since[writer], self._apertures[reader])
        apart = all_of(self.edges[reader], not_(self.edges[writer]))
        name = streamed_doubt(reader, writer)
        if self._builder.scripted:
            return all_of(apart, self._builder.decided(name, close))
        return self._builder.decided(name, all_of(apart, close))

    def slowest_edge(self) -> Node:
        [(edge, longest), *others] = (
            (self.edges[c], period) for c, period in self._periods.items()
        )
        for other, period in others:
            slower = ult(longest, period)
            edge, longest = mux(slower, other, edge), mux(slower, period, longest)
        return edge
