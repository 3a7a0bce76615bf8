"""Finds how much work takes long enough to time, and times it."""

import math
import statistics
from collections.abc import Callable

_SAMPLES = 3
_MOST_GROWTH = 16


def median_rate(run: Callable[[int], float], seconds: float) -> float:
    """Ticks a second: the median of three runs in a row of about `seconds` each.

    `run` does that many ticks and says how long they took. A run that is too short discards those
    before it, which can have been long only because something was warming up.
    """
    ticks, rates = 1, list[float]()
    while len(rates) < _SAMPLES:
        elapsed = run(ticks)
        rates = [*rates, ticks / elapsed] if elapsed >= seconds / 2 else []
        ticks = math.ceil(ticks * min(_MOST_GROWTH, seconds / elapsed))
    return statistics.median(rates)
