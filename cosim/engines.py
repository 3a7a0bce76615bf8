"""Turns the names of an engine and a kernel into something that makes engines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from twoflop.gpu.engines import reference
from twoflop.gpu.engines.engine import Engine
from twoflop.hdl.errors import InputError, ToolError
from twoflop.hdl.harness.wrap import Harness
from twoflop.hdl.lang.source import suggest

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


def _gpu(kernel: str, inspect: bool) -> Backend:
    from twoflop.gpu.device import open_device
    from twoflop.gpu.engines import compute

    device = open_device()
    if not device.has_compute:
        raise ToolError(
            f"{device.name} has no compute shaders, which need OpenGL 4.3",
            advice="Use `--engine reference`.",
        )
    make = partial(compute.ComputeEngine, device, kernel=kernel, inspect=inspect)
    return Backend("gpu", device.name, partial(compute.capacity, device), make)


def open_backend(
    engine: str, kernel: str, profile: str | None = None, inspect: bool = False
) -> Backend:
    """`auto` is the GPU, or the reference where there is none and no kernel was asked for."""
    for kind, name, known in (("engine", engine, ENGINES), ("kernel", kernel, KERNELS)):
        if name not in known:
            raise InputError(f"there is no {kind} '{name}'", advice=suggest(str(name), known))
    needs_gpu = kernel != "auto" or inspect
    if engine == "reference" and needs_gpu:
        raise InputError("the reference engine has no kernels to choose or to inspect")
    if engine != "reference":
        try:
            return _gpu(kernel, inspect)
        except ToolError:
            if engine == "gpu" or needs_gpu:
                raise
    return Backend("reference", "numpy", reference.capacity, reference.ReferenceEngine)
