"""Runs a grid in compute shaders, on the tiles that are awake.

Steps come in rounds. Before each, the device lists the tiles near a change; within it, the steps
are dispatched over that list. The host waits only between batches of rounds.
"""

import time
from collections.abc import Mapping
from contextlib import ExitStack

import moderngl
import numpy as np

from twoflop.gpu.device import Device
from twoflop.gpu.engines.dispatch import allocate, work_groups
from twoflop.gpu.engines.grid.sheets import State
from twoflop.gpu.glsl.grid.plan import plan_for
from twoflop.gpu.glsl.task import Target
from twoflop.gpu.graph import Compact, Compacted, Encoding, Graph, History, StepController, read
from twoflop.gpu.graph.resources import View
from twoflop.hdl.ir.grid import GridCircuit
from twoflop.hdl.ir.grid_reference import Cells
from twoflop.hdl.ir.lanes import to_bits
from twoflop.hdl.ir.reference import initial_contents
from twoflop.hdl.passes.words import WORD, word_widths

_MOST_BATCH = 1 << 20  # steps


def _constant_words(grid: GridCircuit, inputs: Mapping[str, int]) -> bytes:
    """In the order of `Tiling.constants`."""
    tables = [(to_bits([inputs[p.name]], p.width), p.width) for p in grid.inputs.values()]
    tables += [(initial_contents(rom), rom.width) for rom in grid.cell.memories]
    return b"".join(
        to_bits(table >> WORD * index, WORD).astype(np.uint32).tobytes()
        for table, width in tables
        for index in range(len(word_widths(width)))
    )


class _Repeated:
    """A graph over histories, encoded once for each of their phases and each parameter."""

    def __init__(self, graph: Graph, views: Mapping[History, list[View]], device: Device) -> None:
        self.compiled, self._views = graph.compile(device.context), views
        self._encodings: dict[tuple[int, ...], Encoding] = {}

    def submit(self, parameter: bool) -> None:
        key = parameter, *(history.phase for history in self._views)
        if key not in self._encodings:
            swaps = (history.swap(views).items() for history, views in self._views.items())
            swap = {view: physical for each in swaps for view, physical in each}
            self._encodings[key] = self.compiled.encode(parameter, swap=swap)
        self._encodings[key].submit()


class ComputeGrid:
    name = "gpu"

    def __init__(self, device: Device, grid: GridCircuit, kernel: str, sleeps: bool) -> None:
        self.device, self._device, self._grid = device.name, device, grid
        self._plan = plan_for(grid, Target(device.is_software), kernel, sleeps)
        tiles = self._plan.tiling.tiles
        with ExitStack() as self._owned:
            self._state = State(device, self._plan.tiling, self._owned)
            self._constants = self._buffer(
                len(_constant_words(grid, dict.fromkeys(grid.inputs, 0))) // 4
            )
            self._changed = History([self._buffer(tiles) for _ in range(2)])
            self._listed, self._status = self._buffer(tiles), self._buffer(Compacted.SIZE // 4)
            self._wake = self._waking() if sleeps else None
            self._owned = self._owned.pop_all()
        self._kernels: dict[tuple[int, int], _Repeated] = {}
        self._inputs: Mapping[str, int] | None = None
        self._disturbed = True

    def _buffer(self, words: int) -> moderngl.Buffer:
        buffer = allocate(self._device, words)
        self._owned.callback(buffer.release)
        return buffer

    def _repeated(self, graph: Graph, views: Mapping[History, list[View]]) -> _Repeated:
        repeated = _Repeated(graph, views, self._device)
        self._owned.enter_context(repeated.compiled)
        return repeated

    def _waking(self) -> _Repeated:
        graph, tiling, compiler = Graph(), self._plan.tiling, self._device.compute_shader
        cleared, changed = flags = self._changed.views(graph, "changed")
        awake = graph.import_buffer("awake", self._buffer(tiling.tiles))
        graph.compute(
            "wake",
            compiler(tiling.shader("wake")),
            groups=work_groups(tiling.tiles, tiling.group),
            reads={"Changed": changed},
            writes={"Cleared": cleared},
            updates={"Awake": awake},
            uniforms=lambda disturbed: {"disturbed": disturbed},
        )
        listed = graph.import_buffer("listed", self._listed)
        graph.add(
            Compact("list", awake, listed, graph.import_buffer("status", self._status), compiler)
        )
        return self._repeated(graph, {self._changed: flags})

    def _kernel(self, index: int, steps: int) -> _Repeated:
        if (index, steps) not in self._kernels:
            graph, tiles = Graph(), self._plan.tiling.tiles
            following, current = sheets = self._state.history.views(graph, "state")
            flags = self._changed.views(graph, "changed")
            status = graph.import_buffer("status", self._status)
            graph.compute(
                f"pass {index}",
                self._device.compute_shader(self._plan.source(index, steps)),
                groups=Compact.groups(status, tiles) if self._wake else work_groups(tiles, 1),
                reads={
                    "Current": current,
                    "Constants": graph.import_buffer("constants", self._constants),
                    "Listed": graph.import_buffer("listed", self._listed),
                    "Status": status,
                },
                updates={"Next": following, "Changed": flags[0]},
                uniforms=lambda last_step: {"last_step": last_step},
            )
            views = {self._state.history: sheets, self._changed: flags}
            self._kernels[index, steps] = self._repeated(graph, views)
        return self._kernels[index, steps]

    def read(self, register: str) -> Cells:
        return self._state.read(register)

    def write(self, register: str, cells: Cells) -> None:
        self._state.write(register, cells)
        self._disturbed = True

    def population(self, register: str) -> int:
        return self._state.population(register)

    def _round(self, steps: int) -> None:
        if self._wake:
            self._wake.submit(self._disturbed)
            self._disturbed = False
        while steps:
            chained = self._plan.steps if steps >= self._plan.steps else 1
            steps -= chained
            for index in range(self._grid.pass_count):
                self._kernel(index, chained).submit(steps == 0)
                self._state.history.advance()
        self._changed.advance()

    def _wait(self) -> bool:
        """Wait for the device, and say whether any tile was awake in the last round."""
        if self._wake:
            return Compacted.from_bytes(read(self._status)).count > 0
        self._device.context.finish()
        return True

    def _set(self, inputs: Mapping[str, int]) -> None:
        if inputs != self._inputs:
            self._inputs, self._disturbed = dict(inputs), True
            if words := _constant_words(self._grid, inputs):
                graph = Graph()
                graph.upload("constants", words, graph.import_buffer("constants", self._constants))
                with graph.compile(self._device.context) as compiled:
                    compiled.encode().submit()

    def run(self, steps: int, inputs: Mapping[str, int]) -> int:
        self._set(inputs)
        chain, longest = self._plan.steps, self._plan.tiling.round
        longest -= longest % chain if longest >= chain else 0
        # How many tiles are awake can change at any time, so each run feels its way anew.
        batches, done = StepController(1, _MOST_BATCH), 0
        while done < steps:
            size, start = batches.size, time.perf_counter()
            batch = min(size * chain, steps - done)
            for first in range(0, batch, longest):
                self._round(min(longest, batch - first))
            done += batch
            if not self._wait():
                break
            batches.record(size, time.perf_counter() - start)
        return done

    def close(self) -> None:
        self._owned.close()
