"""The interface of the engines that run grids."""

from collections.abc import Mapping
from typing import Protocol

from twoflop.hdl.errors import InputError
from twoflop.hdl.grid.reference import Cells

Region = tuple[int, int, int, int]  # the first x and y, and those after the last


class GridEngine(Protocol):
    """Holds the registers of one grid, which start at their initial values."""

    name: str
    device: str

    def claim(self) -> None:
        """As `Device.claim`, before any other call."""
        return

    def read(self, register: str) -> Cells:
        """The register's bits, [y, x], in a new array of `cell_dtype`."""

    def write(self, register: str, cells: Cells) -> None:
        """`cells` is as `read` gives it, but may be a view that numpy has broadcast."""

    def population(self, register: str) -> int:
        """The number of cells in which it is not 0."""

    def restrict(self, region: Region | None) -> None:
        """From now on, only the cells in the region change."""
        if region is not None:
            advice = 'Use `engine="fragment"`.'
            raise InputError("only the fragment engine has regions", advice=advice)

    def run(self, steps: int, inputs: Mapping[str, int]) -> int:
        """Reach the state after `steps`, and return how many were computed to get there."""

    def close(self) -> None: ...
