"""Chooses an engine for the user's options and this machine, and opens it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, get_args

from twoflop.cosim.arguments import require_known
from twoflop.cosim.simulate.names import EngineName, KernelName
from twoflop.cpu import reference
from twoflop.hdl.drivers.harness import Harness
from twoflop.hdl.errors import InputError, ToolError
from twoflop.hdl.lower.engine import Engine

if TYPE_CHECKING:
    from twoflop.gpu.device import Device


@dataclass(frozen=True)
class EngineChoice:
    """What the user asked a design to run on. None of it changes a result."""

    engine: str = "auto"
    kernel: str = "auto"
    profile: str | None = None  # the limits of the fragment engine

    def resolve(
        self, kernels: Collection[str], fragment_kernels: Collection[str], inspect: bool = False
    ) -> str:
        """Check the options against the kernels that exist, and return the engine's name.

        `auto` is compute shaders, or else fragment shaders, or else the reference.
        """
        require_known("engine", self.engine, get_args(EngineName))
        require_known("kernel", self.kernel, kernels)
        engine, fits_fragment = self.engine, self.kernel in fragment_kernels
        needs_device = self.kernel != "auto" or self.profile or inspect
        if engine == "auto":
            try:
                prefers_fragment = self.profile or not _device().has_compute
                engine = "fragment" if prefers_fragment and fits_fragment else "gpu"
            except ToolError:
                if needs_device:
                    raise
                engine = "reference"
        if self.profile and engine != "fragment":
            raise InputError(
                "only the fragment engine has profiles", advice="Use `--engine fragment`."
            )
        if engine == "fragment" and not fits_fragment:
            raise InputError(
                f"the fragment engine has no kernel '{self.kernel}'", advice="Use `--engine gpu`."
            )
        if engine == "reference" and needs_device:
            raise InputError("the reference engine has no kernels to choose or to inspect")
        if engine == "gpu":
            _device().require_compute()
        return engine


REFERENCE = EngineChoice("reference")


@dataclass(frozen=True)
class Backend:
    engine: str
    device: str
    capacity: Callable[[Harness], int]  # the lanes of one engine
    make: Callable[[Harness, range, int], Engine]
    is_software: bool  # whether it runs on the processor
    claim: Callable[[], None] = lambda: None  # makes the device's context current again


def _device() -> "Device":
    from twoflop.gpu.device import open_device  # late, as the reference needs no OpenGL

    return open_device()


def open_backend(choice: EngineChoice, inspect: bool = False) -> Backend:
    """What makes engines for the lanes of a design."""
    engine = choice.resolve(get_args(KernelName), ("auto", "word"), inspect)
    if engine == "reference":
        return Backend(engine, "numpy", reference.capacity, reference.open_reference, True)
    if engine == "cpu":
        from twoflop.cpu import engine as native
        from twoflop.cpu.processor import host_processor

        require_known("kernel of the cpu engine", choice.kernel, ["auto", *native.KERNELS])
        host = host_processor()
        opened = partial(native.NativeEngine, host, kernel=choice.kernel)
        return Backend(engine, host.name, partial(native.capacity, host), opened, True)

    from twoflop.gpu.engines import compute
    from twoflop.gpu.engines.fragment import lanes, textures

    device = _device()
    make: Callable[[Harness, range, int], Engine]
    if engine == "gpu":
        make = partial(compute.ComputeEngine, device, kernel=choice.kernel, inspect=inspect)
        capacity = partial(compute.capacity, device)
    else:
        profile = textures.device_profile(device, choice.profile)
        make = partial(lanes.FragmentEngine, device, profile, inspect=inspect)
        capacity = partial(lanes.capacity, profile)
    return Backend(engine, device.name, capacity, make, device.is_software, device.claim)
