"""Runs a kernel in steps of bounded time, and streams rows to and from it."""

import time
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from twoflop.cpu.task import NativeTask
from twoflop.cpu.threads import Runner, aligned
from twoflop.hdl.drivers.verdict import STOP
from twoflop.hdl.ir.lanes import Lanes
from twoflop.hdl.lower.engine import CHUNK_BYTES
from twoflop.hdl.lower.layout import Rows

_STEP_SECONDS = 0.05
# A step brings each tile into the cache and unpacks it, so it may take longer to have more ticks.
_ENOUGH_TICKS, _LONGEST_STEP_SECONDS = 1024, 0.4
_MOST_STREAMED_TICKS = 1 << 14


class NativeProgram:
    def __init__(self, task: NativeTask, runner: Runner, lanes: range, tick: float) -> None:
        """`lanes` are those of the state that count. `tick` is its estimated time on one core."""
        self._task, self._runner, self._work = task, runner, tick
        self._own = slice(lanes.start, lanes.stop)
        stride = runner.tiles * runner.code.tile
        tick_bytes = 4 * stride * max(task.inputs.rows, task.record.rows)
        streamed = max(1, min(_MOST_STREAMED_TICKS, CHUNK_BYTES // (tick_bytes or 1)))
        self._most_ticks = streamed if tick_bytes else 1 << 40
        self._size = max(1, min(self._most_ticks, int(0.1 * _STEP_SECONDS / tick)))
        self._inputs = aligned(streamed, task.inputs.rows, stride)
        self._record = aligned(streamed, task.record.rows, stride)
        runner.job.stride = stride
        stop = next((each.value for each in task.circuit.outputs if each.name == STOP), None)
        self._stop = task.record.slots[task.recorded[stop]] if stop else ()
        self._addresses = self._inputs.ctypes.data, self._record.ctypes.data
        runner.job.inputs, runner.job.record = self._addresses

    def _feed(self, inputs: Mapping[str, Lanes], first: int, ticks: int) -> None:
        table, own, packing = self._inputs[:ticks], self._own, self._task.inputs
        for name in packing.slots:
            packing.insert(table[..., own], name, inputs[name][first : first + ticks])
        # A kernel may take a shared input from any lane of the group.
        table[..., : own.start] = table[..., own.start, None]
        table[..., own.stop :] = table[..., own.stop - 1, None]

    def _outputs(self, table: Rows) -> dict[str, Lanes]:
        task = self._task
        values = {node: task.record.extract(table, name) for node, name in task.recorded.items()}
        return {port.name: values[port.value] for port in task.circuit.outputs}

    def _stops_at(self, tick: int) -> bool:
        return any(np.any(slot.get(self._record[tick, slot.row, self._own])) for slot in self._stop)

    def _until_stop(self, ticks: int) -> int:
        """Several tiles must stop at the same tick, so they go a tick at a time."""
        job, tick = self._runner.job, 0
        while tick < ticks and not (tick and self._stops_at(tick - 1)):
            job.inputs = self._addresses[0] + tick * self._inputs.strides[0]
            job.record = self._addresses[1] + tick * self._record.strides[0]
            count = ticks - tick if self._runner.tiles == 1 else 1
            tick += self._runner.run(count, count * self._work)
        return tick

    def _resize(self, ticks: int, seconds: float) -> None:
        rate = ticks / max(seconds, 1e-7)
        size = max(rate * _STEP_SECONDS, min(_ENOUGH_TICKS, rate * _LONGEST_STEP_SECONDS))
        if ticks >= self._size or seconds > _STEP_SECONDS:
            self._size = max(1, min(int(size), 16 * ticks, self._most_ticks))

    def run(
        self, ticks: int, inputs: Mapping[str, Lanes], done: Callable[[int], None]
    ) -> Iterator[dict[str, Lanes]]:
        first = 0
        while first < ticks:
            count, start = min(self._size, ticks - first), time.perf_counter()
            if self._task.inputs.rows:
                self._feed(inputs, first, count)
            try:
                if self._stop:
                    count = self._until_stop(count)
                else:
                    self._runner.run(count, count * self._work)
            finally:
                done(count)  # also after Ctrl-C, which lets the step end
            self._resize(count, time.perf_counter() - start)
            first += count
            if self._task.circuit.outputs:
                yield self._outputs(self._record[:count, :, self._own])
            if self._stop and self._stops_at(count - 1):
                return
