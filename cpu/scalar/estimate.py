"""Estimates how long the scalar kernel takes to set up, and to run a tick."""

from twoflop.cpu.task import NativeTask
from twoflop.hdl.ir.node import walk
from twoflop.hdl.lower.choice import Estimate


def scalar_estimate(
    task: NativeTask, lanes: int, cores: int, branches: bool = True
) -> Estimate | None:
    if task.block > 1:
        return None
    nodes, turns = len(walk(task.circuit.nodes())), -(-lanes // cores)
    if branches:
        return Estimate(0.02 + 4e-4 * nodes, 6e-11 * nodes * turns)
    return Estimate(0.005 + 2.5e-5 * nodes, 4.5e-10 * nodes * turns)
