"""Opens the chosen engine for one grid."""

from twoflop.cosim.simulate.engines import EngineChoice
from twoflop.gpu.grid.engines.engine import GridEngine
from twoflop.gpu.grid.engines.reference import ReferenceGrid
from twoflop.hdl.grid.circuit import GridCircuit

_KERNELS = ("auto", "word", "sliced")


def open_grid_engine(choice: EngineChoice, grid: GridCircuit, sleep: bool) -> GridEngine:
    """With `sleep`, it skips the tiles in which nothing can change."""
    engine = choice.resolve(_KERNELS, _KERNELS)
    if engine == "reference":
        return ReferenceGrid(grid)

    from twoflop.gpu.device import open_device
    from twoflop.gpu.engines.fragment.textures import device_profile
    from twoflop.gpu.grid.engines.compute import ComputeGrid
    from twoflop.gpu.grid.engines.fragment import FragmentGrid

    device = open_device()
    if engine == "gpu":
        return ComputeGrid(device, grid, choice.kernel, sleep)
    return FragmentGrid(device, device_profile(device, choice.profile), grid, choice.kernel, sleep)
