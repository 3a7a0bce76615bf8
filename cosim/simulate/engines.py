"""Turns the names of an engine and a kernel into something that makes engines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from twoflop.cosim.arguments import require_known
from twoflop.gpu.engines import reference
from twoflop.gpu.engines.engine import Engine
from twoflop.hdl.drivers.harness import Harness
from twoflop.hdl.errors import InputError, ToolError

ENGINES = ("auto", "gpu", "fragment", "reference")
KERNELS = (
    "auto",
    "word",
    "sliced",
    "sliced-registers",
    "sliced-array",
    "sliced-chunks",
    "sliced-interpreter",
)


@dataclass(frozen=True)
class Backend:
    engine: str
    device: str
    capacity: Callable[[Harness], int]  # the lanes of one engine
    make: Callable[[Harness, range, int], Engine]
    is_software: bool  # whether it runs on the processor
    claim: Callable[[], None] = lambda: None  # the device, whenever a user's code may have run


def _gpu(kernel: str, inspect: bool) -> Backend:
    from twoflop.gpu.device import open_device
    from twoflop.gpu.engines import compute

    device = open_device()
    if not device.has_compute:
        raise ToolError(
            f"{device.name} has no compute shaders, which need OpenGL 4.3",
            advice="Use `--engine fragment`.",
        )
    make = partial(compute.ComputeEngine, device, kernel=kernel, inspect=inspect)
    room = partial(compute.capacity, device)
    return Backend("gpu", device.name, room, make, device.is_software, device.claim)


def _fragment(profile: str | None, inspect: bool) -> Backend:
    from twoflop.gpu.device import open_device
    from twoflop.gpu.engines.fragment.lanes import FragmentEngine, capacity
    from twoflop.gpu.engines.fragment.textures import device_profile

    device = open_device()
    chosen = device_profile(device, profile)
    make = partial(FragmentEngine, device, chosen, inspect=inspect)
    room = partial(capacity, chosen)
    return Backend("fragment", device.name, room, make, device.is_software, device.claim)


def _best(kernel: str, profile: str | None, inspect: bool) -> str:
    """The best engine that this machine has, among those that take the options."""
    from twoflop.gpu.device import open_device

    if kernel != "auto" or profile:
        return "gpu" if kernel != "auto" else "fragment"
    try:
        return "gpu" if open_device().has_compute else "fragment"
    except ToolError:
        if inspect:
            raise
        return "reference"


def open_backend(
    engine: str, kernel: str, profile: str | None = None, inspect: bool = False
) -> Backend:
    """`auto` is compute shaders, or else fragment shaders, or else the reference."""
    require_known("engine", engine, ENGINES)
    require_known("kernel", kernel, KERNELS)
    engine = _best(kernel, profile, inspect) if engine == "auto" else engine
    if profile and engine != "fragment":
        raise InputError("only the fragment engine has profiles", advice="Use `--engine fragment`.")
    if engine == "gpu":
        return _gpu(kernel, inspect)
    if engine == "fragment":
        if kernel not in ("auto", "word"):
            raise InputError(
                f"the fragment engine has no kernel '{kernel}'", advice="Use `--engine gpu`."
            )
        return _fragment(profile, inspect)
    if kernel != "auto" or inspect:
        raise InputError("the reference engine has no kernels to choose or to inspect")
    return Backend("reference", "numpy", reference.capacity, reference.ReferenceEngine, True)
