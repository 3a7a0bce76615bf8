"""Decides which clocks rise on each tick, and whose changes are in doubt."""

from collections.abc import Mapping

from twoflop.hdl.harness.options import Settings
from twoflop.hdl.harness.scaffold import Scaffold
from twoflop.hdl.ir.build import (
    FALSE,
    TRUE,
    add,
    const,
    eq,
    is_const,
    mul,
    mux,
    not_,
    slice_,
    sub,
    ult,
    zext,
)
from twoflop.hdl.ir.derived import all_of, tree
from twoflop.hdl.ir.node import Node

# The longest period, in units of time. It has many divisors, so that simple ratios are exact.
_LONGEST = 2**9 * 3**2 * 5**3 * 7 * 11 * 13


def time_unit(settings: Settings) -> float:
    """In seconds."""
    return 1e-6 / min(low for low, _ in settings.mhz.values()) / _LONGEST


def _least(a: Node, b: Node) -> Node:
    return mux(ult(a, b), a, b)


def _kept(scaffold: Scaffold, name: str, start: Node) -> Node:
    return start if is_const(start) else scaffold.register(name, 32, start=start, shared=True)


class Schedule:
    """Each clock counts down the time to its next edge. A tick takes the least of those times."""

    def __init__(self, scaffold: Scaffold, settings: Settings, given: Mapping[str, Node]) -> None:
        """`given` has the edges of all clocks, where they do not come from their frequencies."""
        self._periods: dict[str, Node] = {}
        self._apertures: dict[str, Node] = {}
        waits = {}
        for clock, ends in settings.mhz.items():
            longest, shortest = (round(1e-6 / mhz / time_unit(settings)) for mhz in ends)
            period = const(shortest, 32)
            if longest > shortest:
                period = add(period, scaffold.draw_below(const(longest - shortest + 1, 32)))
            share = const(round(settings.aperture * 2**32), 64)
            aperture = slice_(mul(zext(period, 64), share), 32, 32)
            self._periods[clock] = _kept(scaffold, f"@period/{clock}", period)
            self._apertures[clock] = _kept(scaffold, f"@aperture/{clock}", aperture)
            if len(settings.mhz) > 1:
                phase = scaffold.draw_below(period)
                waits[clock] = scaffold.register(f"@wait/{clock}", 32, start=phase, shared=True)

        self._left: dict[str, Node] = {}
        if given or not waits:
            self.edges = dict(given) or dict.fromkeys(settings.mhz, TRUE)
            self.interval = tree(_least, self._periods.values(), FALSE)
            return
        self.interval = tree(_least, waits.values(), FALSE)
        self.edges = {clock: eq(wait, self.interval) for clock, wait in waits.items()}
        for clock, wait in waits.items():
            self._left[clock] = sub(wait, self.interval)
            scaffold.assign(wait, mux(self.edges[clock], self._periods[clock], self._left[clock]))

    def in_doubt(self, reader: str, writer: str) -> Node:
        """That `reader` rises now, and the latest edge of `writer` came within its aperture."""
        if not self._left:
            return FALSE
        since = sub(self._periods[writer], self._left[writer])
        close = ult(since, self._apertures[reader])
        return all_of(self.edges[reader], not_(self.edges[writer]), close)

    def slowest_edge(self) -> Node:
        [(edge, longest), *others] = (
            (self.edges[c], period) for c, period in self._periods.items()
        )
        for other, period in others:
            slower = ult(longest, period)
            edge, longest = mux(slower, other, edge), mux(slower, period, longest)
        return edge
