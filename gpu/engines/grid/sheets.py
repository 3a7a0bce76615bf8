"""Keeps a grid's state on the device, and moves registers between it and the host."""

import os
from collections.abc import Iterator
from contextlib import ExitStack

import moderngl
import numpy as np

from twoflop.gpu.device import Device
from twoflop.gpu.engines.dispatch import work_groups
from twoflop.gpu.glsl.grid.layout import Sheets
from twoflop.gpu.glsl.grid.tiling import IMAGE_WIDTH, Tiling
from twoflop.gpu.graph import BufferView, Graph, History, Limits, read
from twoflop.gpu.graph.resources import View
from twoflop.gpu.graph.storage import Physical
from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.grid_reference import Cells, cell_dtype

_BAND = 1 << 21  # cells to convert at a time, so that they stay in the processor's cache


def _room(device: Device) -> int:
    """The bytes that one copy of the state may take. There are two, and a third to read one."""
    limits = Limits.of(device.context)
    if device.is_software:
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return min(4 * IMAGE_WIDTH * limits.texture_size, memory // 4)
    return min(limits.storage_block_size, (limits.free_memory or 1 << 62) // 3, 1 << 32)


class State:
    """Two copies of all sheets. Age 1 of `history` is the current one."""

    def __init__(self, device: Device, tiling: Tiling, owned: ExitStack) -> None:
        self._device, self._tiling, self._layout = device, tiling, tiling.layout
        self._size = 4 * tiling.sheet_size * tiling.layout.sheet_count
        if self._size > (room := _room(device)):
            raise self._too_large(f"which has room for {room >> 20:,} MiB")
        self.history = History([self._allocate(owned) for _ in range(2)])
        self._clear()
        grid = tiling.grid
        for name, register in grid.registers.items():
            if register.init:
                value = np.array(register.init, cell_dtype(register.width))
                self.write(name, np.broadcast_to(value, (grid.height, grid.width)))

    def _too_large(self, reason: str) -> InputError:
        grid = self._tiling.grid
        return InputError(
            f"a {grid.width}x{grid.height} grid of '{grid.cell.name}' needs"
            f" {self._size >> 20:,} MiB of the memory of {self._device.name}, {reason}",
            advice="Use a smaller size.",
        )

    def _allocate(self, owned: ExitStack) -> Physical:
        context = self._device.context
        copy: Physical
        if self._device.is_software:
            copy = context.texture((IMAGE_WIDTH, self._size // 4 // IMAGE_WIDTH), 1, dtype="u4")
        else:
            copy = context.buffer(reserve=self._size)
        owned.callback(copy.release)
        if context.error == "GL_OUT_OF_MEMORY":
            raise self._too_large("which has no room for it")
        return copy

    def _current(self, graph: Graph, sheets: range) -> View:
        whole, size = self.history.views(graph, "state")[1], self._tiling.sheet_size
        if isinstance(whole, BufferView):
            return whole.view(4 * size * sheets.start, 4 * size * len(sheets))
        rows = size // IMAGE_WIDTH
        return whole.view(0, rows * sheets.start, IMAGE_WIDTH, rows * len(sheets))

    def _submit(self, graph: Graph) -> None:
        with graph.compile(self._device.context) as compiled:
            compiled.encode().submit()

    def _clear(self) -> None:
        graph, tiling = Graph(), self._tiling
        shader = self._device.compute_shader(
            tiling.shader("clear", sheets=self._layout.sheet_count)
        )
        everything = {"Next": self._current(graph, range(self._layout.sheet_count))}
        graph.compute("clear", shader, groups=work_groups(tiling.tiles, 1), writes=everything)
        self._submit(graph)

    def _result(self, graph: Graph, result: View) -> Sheets:
        """Run a graph, and fetch the words of one of its views."""
        copy: moderngl.Buffer = self._device.context.buffer(reserve=result.size)
        try:
            graph.copy("fetch", result, graph.import_buffer("copy", copy))
            self._submit(graph)
            return np.frombuffer(read(copy), np.uint32)
        finally:
            copy.release()

    def _fetch(self, name: str) -> Sheets:
        graph = Graph()
        return self._result(graph, self._current(graph, self._layout.sheets_of(name)))

    def _shaped(self, words: Sheets) -> Sheets:
        """A view [sheet, y, column] without the padding."""
        height, columns = self._tiling.grid.height, self._layout.columns
        sheets = words.reshape(-1, self._tiling.sheet_size)[:, : height * columns]
        return sheets.reshape(-1, height, columns)

    def _bands(self) -> Iterator[slice]:
        grid = self._tiling.grid
        rows = max(1, _BAND // grid.width)
        return (slice(top, top + rows) for top in range(0, grid.height, rows))

    def read(self, name: str) -> Cells:
        grid, sheets = self._tiling.grid, self._shaped(self._fetch(name))
        cells = np.empty((grid.height, grid.width), cell_dtype(grid.registers[name].width))
        for band in self._bands():
            cells[band] = self._layout.unpack(name, sheets[:, band])
        return cells

    def write(self, name: str, cells: Cells) -> None:
        own = self._layout.sheets_of(name)
        if self._layout.is_shared(name):
            words = self._fetch(name).copy()
        else:
            words = np.zeros(len(own) * self._tiling.sheet_size, np.uint32)
        sheets = self._shaped(words)
        for band in self._bands():
            self._layout.pack(name, cells[band], sheets[:, band])
        graph = Graph()
        graph.upload("upload", words, self._current(graph, own))
        self._submit(graph)

    def population(self, name: str) -> int:
        graph, tiling = Graph(), self._tiling
        counts = graph.buffer("counts", 4 * tiling.tiles * tiling.group)
        graph.compute(
            "census",
            self._device.compute_shader(tiling.census(name)),
            groups=work_groups(tiling.tiles, 1),
            reads={"Current": self._current(graph, range(self._layout.sheet_count))},
            writes={"Counts": counts},
        )
        return int(self._result(graph, counts).sum(dtype=np.uint64))
