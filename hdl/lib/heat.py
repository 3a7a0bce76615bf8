"""Heat that spreads over a plate."""

from twoflop.hdl.lang.grid import Grid


def heat(bits: int = 8, size: tuple[int, int] = (8, 8), boundary: str = "wrap") -> Grid:
    """A grid whose cells take the average of their four neighbours, rounded down."""
    grid = Grid("heat", size=size, boundary=boundary)
    level = grid.output("level", bits)
    sides = (grid.neighbour(level, dx, dy) for dx, dy in ((0, -1), (-1, 0), (1, 0), (0, 1)))
    level.next = sum(sides) // 4
    return grid
