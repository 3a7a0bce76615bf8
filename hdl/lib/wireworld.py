"""Wireworld, in which electrons run along wires."""

from twoflop.hdl.lang.grid import Grid
from twoflop.hdl.lang.value import to_value

EMPTY, HEAD, TAIL, WIRE = range(4)  # as pattern files number them


def wireworld(size: tuple[int, int] = (8, 8), boundary: str = "wrap") -> Grid:
    """A grid of empty cells, electron heads, electron tails and wire."""
    grid = Grid("wireworld", size=size, boundary=boundary)
    cell = grid.output("cell", 2)
    heads = to_value(sum(other == HEAD for other in grid.around(cell)))
    with grid.when(cell == HEAD):
        cell.next = TAIL
    with grid.elsewhen(cell == TAIL):
        cell.next = WIRE
    with grid.elsewhen((cell == WIRE) & heads.matches(1, 2)):
        cell.next = HEAD
    return grid
