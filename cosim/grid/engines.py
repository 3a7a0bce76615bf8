"""Turns the name of an engine, and its options, into an engine for one grid."""

from collections.abc import Callable
from dataclasses import dataclass

from twoflop.cosim.arguments import require_known
from twoflop.gpu.grid.engines.engine import GridEngine
from twoflop.gpu.grid.engines.reference import ReferenceGrid
from twoflop.hdl.errors import InputError, ToolError
from twoflop.hdl.grid.circuit import GridCircuit

_KERNELS = ("auto", "word", "sliced")


@dataclass(frozen=True, kw_only=True)
class GridOptions:
    """How an engine should work. None of it changes a result."""

    kernel: str = "auto"
    profile: str | None = None  # of the fragment engine
    sleep: bool = True  # whether to skip the tiles in which nothing can change


def _gpu(grid: GridCircuit, options: GridOptions) -> GridEngine:
    from twoflop.gpu.device import open_device
    from twoflop.gpu.grid.engines.compute import ComputeGrid

    if options.profile:
        raise InputError("only the fragment engine has profiles", advice="Use `--engine fragment`.")
    return ComputeGrid(open_device(), grid, options.kernel, options.sleep)


def _fragment(grid: GridCircuit, options: GridOptions) -> GridEngine:
    from twoflop.gpu.device import open_device
    from twoflop.gpu.engines.fragment.textures import device_profile
    from twoflop.gpu.grid.engines.fragment import FragmentGrid

    device = open_device()
    profile = device_profile(device, options.profile)
    return FragmentGrid(device, profile, grid, options.kernel, options.sleep)


def _reference(grid: GridCircuit, options: GridOptions) -> GridEngine:
    if options.kernel != "auto" or options.profile:
        raise InputError("the reference engine has no kernels or profiles to choose")
    return ReferenceGrid(grid)


GRID_ENGINES: dict[str, Callable[[GridCircuit, GridOptions], GridEngine]] = {
    "gpu": _gpu,
    "fragment": _fragment,
    "reference": _reference,
}


def _best(options: GridOptions) -> str:
    """The best engine that this machine has, among those that take the options."""
    from twoflop.gpu.device import open_device

    try:
        has_compute = open_device().has_compute
    except ToolError:
        if options.kernel != "auto" or options.profile:
            raise
        return "reference"
    return "gpu" if has_compute and not options.profile else "fragment"


def open_grid_engine(engine: str, grid: GridCircuit, options: GridOptions) -> GridEngine:
    require_known("engine", engine, ("auto", *GRID_ENGINES))
    require_known("kernel", options.kernel, _KERNELS)
    return GRID_ENGINES[_best(options) if engine == "auto" else engine](grid, options)
