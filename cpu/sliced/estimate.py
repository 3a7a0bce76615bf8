"""Estimates how long the bit-sliced kernel takes to set up, and to run a tick."""

from twoflop.cpu.task import GROUP, MOST_STATE_WORDS, MOST_TILE_LANES, NativeTask
from twoflop.hdl.drivers.verdict import VERDICT
from twoflop.hdl.lower.choice import Estimate
from twoflop.hdl.lower.size import size_of
from twoflop.hdl.lower.slicing import becomes_gates
from twoflop.hdl.lower.words import word_widths


def sliced_estimate(task: NativeTask, lanes: int, cores: int) -> Estimate | None:
    tile = task.processor.vector_bits
    if task.block != GROUP or MOST_TILE_LANES * task.layout.rows > MOST_STATE_WORDS:
        return None
    size = size_of(task)
    ports = [each for each in size.touched if each.name != VERDICT and not becomes_gates(each)]
    words = sum(len(word_widths(each.width)) for each in ports)
    rows = task.inputs.rows + task.record.rows
    tick = 2e-10 * size.gates + 1e-9 * tile * words + 2e-7 * rows
    return Estimate(0.2 + 2e-4 * size.gates, tick * max(1, -(-lanes // tile) / cores))
