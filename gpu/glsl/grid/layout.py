"""Where a grid's registers lie on the device: in sheets, which are arrays [y, column] of words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from twoflop.gpu.glsl.expressions import literal
from twoflop.hdl.ir.grid import GridCircuit
from twoflop.hdl.ir.grid_reference import Cells, cell_dtype
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.passes.words import WORD, word_widths

Sheets = NDArray[np.uint32]  # [sheet, y, column]


@dataclass(frozen=True)
class WordLayout:
    """A column is one cell. Narrow registers share a word."""

    grid: GridCircuit

    @property
    def columns(self) -> int:
        return self.grid.width

    @property
    def span(self) -> int:
        """The cells in a column."""
        return 1

    @cached_property
    def _starts(self) -> Mapping[str, int]:
        starts, end = {}, 0
        for name, register in self.grid.registers.items():
            if end % WORD + register.width > WORD:
                end += -end % WORD
            starts[name] = end
            end += register.width
        return starts

    @property
    def sheet_count(self) -> int:
        return self.sheets_of(list(self.grid.registers)[-1]).stop

    def fields(self, name: str) -> list[tuple[int, int, int]]:
        """The sheet, the lowest bit and the width of each word of a register."""
        first, shift = divmod(self._starts[name], WORD)
        widths = word_widths(self.grid.registers[name].width)
        return [(sheet, shift, width) for sheet, width in enumerate(widths, first)]

    def sheets_of(self, name: str) -> range:
        fields = self.fields(name)
        return range(fields[0][0], fields[-1][0] + 1)

    def is_shared(self, name: str) -> bool:
        """Whether other registers lie in its sheets."""
        own = self.sheets_of(name)
        others = (self.sheets_of(other) for other in self.grid.registers if other != name)
        return any(each.start < own.stop and own.start < each.stop for each in others)

    def pack(self, name: str, cells: Cells, sheets: Sheets) -> None:
        for index, (_, shift, width) in enumerate(self.fields(name)):
            part = cells >> WORD * index & ones(width) if cells.itemsize > 4 else cells
            sheets[index] &= np.uint32(ones(WORD) ^ ones(width) << shift)
            sheets[index] |= part.astype(np.uint32) << shift

    def unpack(self, name: str, sheets: Sheets) -> Cells:
        cells = np.zeros(sheets.shape[1:], cell_dtype(self.grid.registers[name].width))
        for index, (_, shift, width) in enumerate(self.fields(name)):
            cells |= (sheets[index] >> shift & ones(width)).astype(cells.dtype) << WORD * index
        return cells

    def occupied(self, name: str) -> list[str]:
        """GLSL for words with a bit for each cell at (column, y) where the register is not 0."""
        parts = (
            f"CURRENT({sheet}, column, y) & {literal(ones(width) << shift)}"
            for sheet, shift, width in self.fields(name)
        )
        return [f"uint(({' | '.join(parts)}) != 0u)"]


@dataclass(frozen=True)
class SlicedLayout:
    """A column holds one bit of a run of cells in a window of `words` words, from bit `halo` up.

    The rest of the window is 0, and is where a kernel puts the cells of the next columns. The
    first `longer` columns have one cell more than `span`, so that none is too short to lend them.
    """

    grid: GridCircuit
    words: int
    halo: int

    @property
    def columns(self) -> int:
        return -(-self.grid.width // (WORD * self.words - 2 * self.halo))

    @property
    def span(self) -> int:
        return self.grid.width // self.columns

    @property
    def longer(self) -> int:
        return self.grid.width % self.columns

    @property
    def can_lend(self) -> bool:
        """Whether the cells that a neighbour needs lie in a column's first and last word."""
        return 2 * self.halo <= WORD and self.span >= max(self.halo, WORD * (self.words - 1))

    @cached_property
    def _starts(self) -> Mapping[str, int]:
        sizes = (register.width * self.words for register in self.grid.registers.values())
        return dict(zip(self.grid.registers, accumulate(sizes, initial=0), strict=False))

    @property
    def sheet_count(self) -> int:
        return sum(register.width for register in self.grid.registers.values()) * self.words

    def sheet(self, name: str, bit: int, word: int) -> int:
        return self._starts[name] + bit * self.words + word

    def sheets_of(self, name: str) -> range:
        return range(self._starts[name], self.sheet(name, self.grid.registers[name].width, 0))

    def is_shared(self, name: str) -> bool:
        return False

    def _matching(self, cells: Cells, windows: Cells) -> Iterator[tuple[Cells, Cells]]:
        """Views of the same cells in an array [y, x] and in one [y, column, bit]."""
        cut = self.longer * (self.span + 1)
        for part, columns, span in (
            (cells[:, :cut], windows[:, : self.longer], self.span + 1),
            (cells[:, cut:], windows[:, self.longer :], self.span),
        ):
            inside = columns[:, :, self.halo : self.halo + span]
            yield part.reshape(inside.shape), inside

    def pack(self, name: str, cells: Cells, sheets: Sheets) -> None:
        width = self.grid.registers[name].width
        windows = np.zeros((len(cells), self.columns, WORD * self.words), np.uint8)
        for bit in range(width):
            plane = cells if width == 1 else cells >> bit & 1
            for source, target in self._matching(plane, windows):
                target[...] = source
            packed = np.packbits(windows, bitorder="little").view("<u4")
            words = packed.reshape(len(cells), self.columns, self.words)
            sheets[bit * self.words : (bit + 1) * self.words] = words.transpose(2, 0, 1)

    def unpack(self, name: str, sheets: Sheets) -> Cells:
        width, rows = self.grid.registers[name].width, sheets.shape[1]
        cells = np.zeros((rows, self.grid.width), cell_dtype(width))
        for bit in range(width):
            words = sheets[bit * self.words : (bit + 1) * self.words].transpose(1, 2, 0)
            unpacked = np.unpackbits(np.ascontiguousarray(words).view(np.uint8), bitorder="little")
            for target, source in self._matching(cells, unpacked.reshape(rows, self.columns, -1)):
                target |= source.astype(cells.dtype) << bit if bit else source
        return cells

    def occupied(self, name: str) -> list[str]:
        sheets = self.sheets_of(name)
        return [
            " | ".join(f"CURRENT({sheet}, column, y)" for sheet in sheets[word :: self.words])
            for word in range(self.words)
        ]


Layout = WordLayout | SlicedLayout
