"""Finds the edges in a grey picture, in two passes."""

from collections.abc import Sequence

from twoflop.hdl.lang.expressions import Mux
from twoflop.hdl.lang.grid import Grid
from twoflop.hdl.lang.value import Value, to_value

_SMOOTH, _SLOPE = (1, 2, 1), (-1, 0, 1)


def edges(size: tuple[int, int] = (8, 8), boundary: str = "wrap") -> Grid:
    """A grid that blurs a grey picture, and then takes its Sobel gradient."""
    grid = Grid("edges", size=size, boundary=boundary)
    level = grid.output("level", 8)

    def filtered(across: Sequence[int], down: Sequence[int]) -> Value:
        def row(dy: int) -> Value:
            terms = (each * grid.neighbour(level, dx, dy) for dx, each in enumerate(across, -1))
            return to_value(sum(terms))

        return to_value(sum(each * row(dy) for dy, each in enumerate(down, -1)))

    level.next = filtered(_SMOOTH, _SMOOTH) // 16
    grid.next_pass()
    slope = abs(filtered(_SLOPE, _SMOOTH)) + abs(filtered(_SMOOTH, _SLOPE))
    level.next = Mux(slope > 255, 255, slope)
    return grid
