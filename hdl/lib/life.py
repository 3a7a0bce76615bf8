"""Conway's Game of Life, and every rule of its kind."""

import re

from twoflop.hdl.errors import InputError
from twoflop.hdl.lang.grid import Grid
from twoflop.hdl.lang.value import to_value

_BORN, _SURVIVES = "(?P<born>[0-8]*)", "(?P<survives>[0-8]*)"
_SPELLINGS = (f"B{_BORN}/?S{_SURVIVES}", f"S{_SURVIVES}/?B{_BORN}", f"{_SURVIVES}/{_BORN}")


def parse_rule(rule: str) -> tuple[list[int], list[int]]:
    """The counts of live neighbours at which a cell is born, and those at which it survives."""
    for spelling in _SPELLINGS:
        if match := re.fullmatch(spelling, "".join(str(rule).upper().split())):
            return sorted(set(map(int, match["born"]))), sorted(set(map(int, match["survives"])))
    raise InputError(
        f"{str(rule)[:60]!r} is not a rule that `life` knows",
        advice="Give the counts of neighbours, 0 to 8, for birth and survival, as in B3/S23.",
    )


def life(rule: str = "B3/S23", size: tuple[int, int] = (8, 8), boundary: str = "wrap") -> Grid:
    """A grid whose cells are born and survive by the number of their live neighbours."""
    born, survives = parse_rule(rule)
    grid = Grid("life", size=size, boundary=boundary)
    alive = grid.output("alive")
    count = to_value(sum(grid.around(alive)))
    with grid.when(alive):
        alive.next = count.matches(*survives)
    with grid.otherwise():
        alive.next = count.matches(*born)
    return grid
