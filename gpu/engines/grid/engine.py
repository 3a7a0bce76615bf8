"""What every engine for grids can do."""

from collections.abc import Mapping
from typing import Protocol

from twoflop.hdl.ir.grid_reference import Cells


class GridEngine(Protocol):
    """Holds the registers of one grid, which start at their initial values."""

    name: str
    device: str

    def read(self, register: str) -> Cells:
        """Its bits, [y, x], in a new array of `cell_dtype`."""

    def write(self, register: str, cells: Cells) -> None:
        """`cells` is as `read` gives it, but may be a view that numpy has broadcast."""

    def population(self, register: str) -> int:
        """The number of cells in which it is not 0."""

    def run(self, steps: int, inputs: Mapping[str, int]) -> int:
        """Reach the state after `steps`, and return how many were computed to get there."""

    def close(self) -> None: ...
