"""Runs a grid in slices, and writes what it shows to a file."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from twoflop.cosim.grid.setup import GridSetup
from twoflop.cosim.grid.simulator import GridResult, GridSimulator
from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.files import whole_file
from twoflop.hdl.formats.patterns import arrays, rle
from twoflop.hdl.formats.patterns.pictures import write_gif, write_png
from twoflop.hdl.grid.reference import Cells
from twoflop.hdl.ir.lanes import to_bits
from twoflop.hdl.limits import MAX_FRAMES, MAX_PIXELS

_SLICES = 100  # of a run: each moves the progress bar, and looks for broken checks
_SHORTEST_SLICE = 64  # steps, so that an engine can still take several at once
_FRAMES = 200  # in an animation, at most, unless the user says how often
_MAX_GIF_SIDE = 65_535


@dataclass(frozen=True, kw_only=True)
class GridPlan:
    setup: GridSetup
    steps: int
    out: Path | None = None
    every: int | None = None  # steps between two frames
    zoom: int = 1  # pixels to a cell's side

    @property
    def suffix(self) -> str:
        return self.out.suffix.lower() if self.out else ""

    @property
    def stride(self) -> int:
        if self.suffix == ".gif":
            return self.every or -(-self.steps // _FRAMES) or 1
        return -(-self.steps // (_SLICES * _SHORTEST_SLICE)) * _SHORTEST_SLICE or 1

    def __post_init__(self) -> None:
        """Refuse before the run what could not be written after it."""
        if self.out and self.suffix not in _WRITERS:
            raise InputError(f"--out ends in {', '.join(_WRITERS)}, and {self.out} does not")
        if self.every and self.suffix != ".gif":
            raise InputError("--every is for --out F.gif")
        if self.suffix in (".png", ".gif"):
            self._require_drawable()
        elif self.zoom > 1:
            raise InputError("--zoom is for --out F.png or F.gif")
        bits = self.setup.look.bits
        if bits > (most := {".rle": rle.MAX_BITS, ".npy": arrays.MAX_BITS}.get(self.suffix, bits)):
            raise InputError(f"a cell of a {self.suffix} file has at most {most} bits, not {bits}")

    def _require_drawable(self) -> None:
        width, height = self.setup.grid.width * self.zoom, self.setup.grid.height * self.zoom
        frames = 1
        if self.suffix == ".gif":
            frames += -(-self.steps // self.stride)
            if max(width, height) > _MAX_GIF_SIDE:
                raise InputError(f"a GIF has at most {_MAX_GIF_SIDE:,} pixels a side")
        if frames > MAX_FRAMES or frames * width * height > MAX_PIXELS:
            raise InputError(
                f"{frames:,} x {width}x{height} pixels are past the limit of"
                f" {MAX_FRAMES:,} frames and {MAX_PIXELS:,} pixels",
                advice="Take fewer frames with --every, or write .rle or .npy.",
            )


class GridRun:
    """A run in slices, which ends after one that broke a check. The plan alone sizes them."""

    def __init__(self, sim: GridSimulator, plan: GridPlan, progress: Callable[[int], None]) -> None:
        self.sim, self.plan, self._progress = sim, plan, progress
        self.result = sim.run(0)

    def advance(self) -> bool:
        """Run one slice, if there is one left."""
        so_far = self.result
        if so_far.failures or so_far.steps == self.plan.steps:
            return False
        part = self.sim.run(min(self.plan.stride, self.plan.steps - so_far.steps))
        self.result = replace(
            part,
            steps=so_far.steps + part.steps,
            computed=so_far.computed + part.computed,
            seconds=so_far.seconds + part.seconds,
        )
        self._progress(part.steps)
        return True

    def finished(self) -> "GridRun":
        while self.advance():
            pass
        return self

    def bits(self) -> Cells:
        numbers = self.sim[self.sim.grid.shown]
        if self.sim.grid.registers[self.sim.grid.shown].signed:
            return to_bits(numbers, self.plan.setup.look.bits)
        return numbers

    def frames(self) -> Iterator[Cells]:
        yield self.bits()
        while self.advance():
            yield self.bits()


def _rle(file: BinaryIO, run: GridRun) -> None:
    rle.write_rle(file, run.finished().bits(), run.plan.setup.look.bits, run.plan.setup.rule)


def _png(file: BinaryIO, run: GridRun) -> None:
    write_png(file, run.finished().bits(), run.plan.setup.look, run.plan.zoom)


def _gif(file: BinaryIO, run: GridRun) -> None:
    write_gif(file, run.frames(), run.plan.setup.look, run.plan.zoom)


def _npy(file: BinaryIO, run: GridRun) -> None:
    np.save(file, run.finished().sim[run.sim.grid.shown])


def _page(file: BinaryIO, run: GridRun) -> None:
    from twoflop.gpu.grid.web.page import grid_page

    sim = run.finished().sim
    registers = {name: sim[name] for name in sim.grid.registers}
    inputs = {name: int(sim[name]) for name in sim.grid.inputs}
    page = grid_page(
        sim.grid, registers, inputs, steps=sim.steps, colours=run.plan.setup.look.colours
    )
    file.write(page.encode())


_WRITERS: dict[str, Callable[[BinaryIO, GridRun], None]] = {
    ".rle": _rle,
    ".png": _png,
    ".gif": _gif,
    ".npy": _npy,
    ".html": _page,
}


def record_grid(sim: GridSimulator, plan: GridPlan, progress: Callable[[int], None]) -> GridResult:
    """The file is opened before the run, so that a bad path costs no time."""
    with whole_file(plan.out) if plan.out else contextlib.nullcontext() as file:
        run = GridRun(sim, plan, progress)
        if file:
            _WRITERS[plan.suffix](file.buffer, run)
        return run.finished().result
