"""Prepares a task for the kernels that compute on words."""

from typing import TypeVar

from twoflop.hdl.lower.task import KernelTask

_Task = TypeVar("_Task", bound=KernelTask)


def for_word_kernel(task: _Task) -> _Task:
    """A task with the same inputs, record and rows of state, for which a tick costs no more.

    Its ROM may have more tables, and rows that hold registers may be a RAM to it.
    """
    return task
