"""Runs a grid on the numpy reference."""

from collections.abc import Mapping

import numpy as np

from twoflop.gpu.grid.engines.engine import GridEngine
from twoflop.hdl.errors import InputError
from twoflop.hdl.grid.circuit import GridCircuit
from twoflop.hdl.grid.reference import Cells, GridStepper, cell_dtype
from twoflop.hdl.ir.lanes import dtype_for
from twoflop.hdl.ir.node import walk

_MOST_BYTES = 8 << 30


class ReferenceGrid(GridEngine):
    name = "reference"
    device = "numpy"

    def __init__(self, grid: GridCircuit) -> None:
        arrays = len(grid.registers) + max(len(walk(one.roots)) for one in grid.passes)
        size = 8 * arrays * grid.width * grid.height
        if size > _MOST_BYTES:
            raise InputError(
                f"a {grid.width}x{grid.height} grid of '{grid.cell.name}' needs {size >> 20:,} MiB"
                f" on the reference engine, whose limit is {_MOST_BYTES >> 20:,} MiB",
                advice="Use a smaller size, or `--engine gpu`.",
            )
        self._grid, self._stepper = grid, GridStepper(grid)
        self._state = {
            name: np.full((grid.height, grid.width), register.init, dtype_for(register.width))
            for name, register in grid.registers.items()
        }

    def read(self, register: str) -> Cells:
        return self._state[register].astype(cell_dtype(self._grid.registers[register].width))

    def write(self, register: str, cells: Cells) -> None:
        self._state[register] = cells.astype(self._state[register].dtype)

    def population(self, register: str) -> int:
        return int(np.count_nonzero(self._state[register]))

    def run(self, steps: int, inputs: Mapping[str, int]) -> int:
        for done in range(1, steps + 1):
            before, self._state = self._state, self._stepper.step(self._state, inputs)
            if all(np.array_equal(cells, self._state[name]) for name, cells in before.items()):
                return done
        return steps

    def close(self) -> None:
        self._state.clear()
