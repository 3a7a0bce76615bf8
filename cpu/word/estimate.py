"""Estimates how long the word-level kernel takes to set up, and to run a tick."""

from twoflop.cpu.task import NativeTask
from twoflop.hdl.ir.node import walk
from twoflop.hdl.lower.choice import Estimate


def word_estimate(task: NativeTask, lanes: int, cores: int) -> Estimate | None:
    if task.block == 1:
        return None
    nodes, tiles = len(walk(task.circuit.nodes())), -(-lanes // 64)
    return Estimate(0.02 + 3e-4 * nodes, 4e-10 * nodes * max(1, tiles / cores))
