"""The table of the native kernels."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from twoflop.cpu.scalar.estimate import scalar_estimate
from twoflop.cpu.sliced.estimate import sliced_estimate
from twoflop.cpu.task import KernelText, NativeTask
from twoflop.cpu.word.estimate import word_estimate
from twoflop.hdl.lower.choice import Estimate
from twoflop.lazy import lazy_function


class NativeKernel(NamedTuple):
    text: Callable[[NativeTask], KernelText]
    # From a task, its lanes and the cores. It must be cheap, as a run with a warm cache asks too,
    # so it lowers nothing and counts the lowering as set-up. None: the kernel cannot run the task.
    estimate: Callable[[NativeTask, int, int], Estimate | None]


# A run with a warm cache prints no kernel, and so need not import one.
_scalar_kernel = lazy_function("twoflop.cpu.scalar.kernel", "scalar_kernel")
KERNELS = {
    "word": NativeKernel(lazy_function("twoflop.cpu.word.kernel", "word_kernel"), word_estimate),
    "sliced": NativeKernel(
        lazy_function("twoflop.cpu.sliced.kernel", "sliced_kernel"), sliced_estimate
    ),
    "scalar": NativeKernel(_scalar_kernel, scalar_estimate),
    "scalar-plain": NativeKernel(
        lambda task: _scalar_kernel(task, False), partial(scalar_estimate, branches=False)
    ),
}
