"""The bit-sliced kernel in many shaders, so that compiling takes time in proportion to size.

State and the values that pass between chunks live in device memory, whose bandwidth is the limit.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from twoflop.gpu.glsl.step_text import SharedLogic, Writer, lane_iterations, preamble
from twoflop.gpu.glsl.task import Shader, ShaderTask, Target
from twoflop.gpu.glsl.text import block, shader
from twoflop.hdl.lower import steps
from twoflop.hdl.lower.layout import KEPT
from twoflop.hdl.lower.partition import into_chunks
from twoflop.hdl.lower.slots import Slots
from twoflop.hdl.lower.spill import Load, with_loads
from twoflop.hdl.lower.steps import Step, Tick

_GROUP_SIZE = 128
# In a chunk. llvmpipe's compiler slows down sooner with a shader's size.
_OPERATIONS, _SOFTWARE_OPERATIONS = 4000, 1500
_REGISTERS = 120
_BATCH = 28


@dataclass(frozen=True)
class Chunks:
    shaders: Sequence[Shader]
    slots: int  # of scratch, for each group


def chunk_size(target: Target) -> int:
    return _SOFTWARE_OPERATIONS if target.is_software else _OPERATIONS


class _Chunker:
    def __init__(self, task: ShaderTask, tick: Tick, chunks: Sequence[Sequence[Step]]) -> None:
        self._task = task
        self._sources = {s.outputs[0]: s for s in tick.steps if isinstance(s, steps.Leaf)}
        self._last_load = {
            step.outputs[0]: step for chunk in chunks for step in chunk if isinstance(step, Load)
        }
        self.slots = Slots()

    def write(self, chunk: Sequence[Step], logic: SharedLogic) -> None:
        writer = Writer(self._task.layout, logic, "STATE({}u)".format)
        for step in chunk:
            if isinstance(step, steps.WriteState):
                writer.lines.append(f"STORE({step.plane}u, {writer.value(step.inputs[0])});")
            elif not isinstance(step, Load):
                writer.write(step)
                for value in filter(self._last_load.__contains__, step.outputs):
                    slot = self.slots.take(value)
                    writer.lines.append(f"PUT(Scratch, SLOT({slot}u), {writer.value(value)});")
            elif (value := step.outputs[0]) in self._sources:
                writer.write(self._sources[value])
            else:
                writer.define(value, f"GET(Scratch, SLOT({self.slots[value]}u))")
                self.slots.free([value] if self._last_load[value] is step else [])


@functools.lru_cache(maxsize=KEPT)
def chunked_kernel(task: ShaderTask, tick: Tick, tile: int) -> Chunks:
    chunks = [
        with_loads(chunk, _REGISTERS, _BATCH)
        for chunk in into_chunks(tick, chunk_size(task.target))
    ]
    chunker = _Chunker(task, tick, chunks)
    logics = [SharedLogic(tick) for _ in chunks]
    for chunk, logic in zip(chunks, logics, strict=True):
        chunker.write(chunk, logic)
    ending = [*logics[0].updates(), *logics[0].stores()]
    shaders = [
        Shader(
            source=shader(
                "glsl/chunk",
                _GROUP_SIZE,
                **preamble(task, tick, "Following", tile),
                tile=tile,
                slots=chunker.slots.count,
                declarations="\n".join(logic.printer.functions.values()),
                body=block(
                    [*logic.loads(), *logic.printer.lines, *ending * (logic is logics[0])], 1
                ),
            ),
            group_size=_GROUP_SIZE,
            tick_iterations=lane_iterations(chunk) + logic.printer.loop_iterations,
        )
        for chunk, logic in zip(chunks, logics, strict=True)
    ]
    return Chunks(shaders, chunker.slots.count)
