"""The library's asynchronous FIFO, with no testbench."""

from twoflop import System, lib


def fifo(width: int = 32, depth: int = 64) -> System:
    return lib.async_fifo(width, depth)
