"""Chooses the kernel for a grid, and its shape."""

from collections.abc import Sequence
from dataclasses import dataclass

from twoflop.gpu.glsl.grid.layout import SlicedLayout, WordLayout
from twoflop.gpu.glsl.grid.sliced import sliced_kernel
from twoflop.gpu.glsl.grid.stencil import Source, Stencil, gate_estimate, stencil_of
from twoflop.gpu.glsl.grid.tiling import Tiling, reach
from twoflop.gpu.glsl.grid.word import loop_iterations, word_kernel
from twoflop.gpu.glsl.task import MOST_ITERATIONS, Target
from twoflop.hdl.errors import InputError, ToolError
from twoflop.hdl.ir.grid import GridCircuit

_MOST_REACH = 8  # cells; beyond it, most of a window would be halo
# Past these a word-level kernel is chosen, or a sliced one refused: they compile too slowly.
_AUTO_GATES, _MOST_GATES = 1500, 20_000


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The most that a kind of device likes in a sliced kernel."""

    words: int
    halo: int
    unroll: int
    group: int
    rows: int
    threads: int  # that fill the device; a smaller grid gets shorter tiles
    kept: int  # words that a thread carries from row to row
    gates: int  # in the loop


HARDWARE = Shape(words=1, halo=4, unroll=4, group=32, rows=128, threads=1 << 18, kept=96, gates=800)
SOFTWARE = Shape(words=4, halo=8, unroll=1, group=8, rows=128, threads=64, kept=256, gates=700)


@dataclass(frozen=True)
class Plan:
    tiling: Tiling
    stencils: Sequence[Stencil] = ()  # one for each pass; none for the word-level kernel
    steps: int = 1  # in one dispatch, at most
    unroll: int = 1

    def source(self, index: int, steps: int) -> str:
        """The shader for one pass, or for several steps of the only pass."""
        if self.stencils:
            return sliced_kernel(self.tiling, self.stencils[index], steps, self.unroll)
        return word_kernel(self.tiling, index)


def _obstacle(grid: GridCircuit, most_gates: int) -> str:
    """Why a grid cannot be sliced; empty if it can."""
    for index, one in enumerate(grid.passes):
        across, down = reach(grid, index)
        if one.fetches:
            return "it reads cells at computed coordinates"
        if max(across, down) > _MOST_REACH or across > grid.width:
            return f"it reads further than {_MOST_REACH} cells, or than the grid is wide"
        if gate_estimate(grid, one) > most_gates:
            return f"its cell has more than {most_gates:,} gates"
    return ""


def _rows(grid: GridCircuit, columns: int, shape: Shape, least: int) -> int:
    return max(least, min(shape.rows, grid.height * columns // shape.threads))


def _sliced(grid: GridCircuit, target: Target, shape: Shape, sleeps: bool) -> Plan:
    stencils = [stencil_of(grid, one) for one in grid.passes]
    across = max(reach(grid, index)[0] for index in range(grid.pass_count))
    gates = max(sum(not isinstance(v, Source) for v in each.values) for each in stencils) or 1
    kept = max(sum(each.delays.values()) for each in stencils) or 1
    stages = max(1, min(shape.gates // gates, shape.kept // kept))
    # A clamped edge would have to be mended between steps, and passes have different stencils.
    can_chain = grid.boundary != "clamp" and grid.pass_count == 1
    most_steps = max(1, shape.halo // max(across, 1)) if can_chain else 1
    layouts = (
        (SlicedLayout(grid, words, steps * across), steps)
        for words in range(max(1, min(shape.words, stages // most_steps)), 0, -1)
        for steps in range(min(most_steps, stages), 0, -1)
    )
    layout, steps = next(each for each in layouts if each[0].can_lend)
    unroll = max(1, min(shape.unroll, shape.gates // (gates * steps * layout.words)))
    beyond = steps * max(each.up + each.down for each in stencils)
    rows = _rows(grid, layout.columns, shape, max(8, 2 * beyond))
    rows += -(rows + beyond) % unroll
    return Plan(Tiling(layout, target, shape.group, rows, sleeps), stencils, steps, unroll)


def _word(grid: GridCircuit, target: Target, shape: Shape, sleeps: bool) -> Plan:
    rows = min(_rows(grid, grid.width, shape, 8), 32)
    if target.is_software:
        rows = min(rows, MOST_ITERATIONS // (loop_iterations(grid) + 2))
        if not rows:
            raise ToolError(
                f"the wide arithmetic of '{grid.cell.name}' is too long for a software device",
                advice="Use `--engine reference`.",
            )
    return Plan(Tiling(WordLayout(grid), target, 64, rows, sleeps))


def plan_for(grid: GridCircuit, target: Target, kernel: str, sleeps: bool) -> Plan:
    shape = SOFTWARE if target.is_software else HARDWARE
    if kernel != "word":
        obstacle = _obstacle(grid, _AUTO_GATES if kernel == "auto" else _MOST_GATES)
        if not obstacle:
            return _sliced(grid, target, shape, sleeps)
        if kernel == "sliced":
            raise InputError(
                f"'{grid.cell.name}' cannot be sliced: {obstacle}", advice="Use the word kernel."
            )
    return _word(grid, target, shape, sleeps)
