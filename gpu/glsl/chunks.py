"""The bit-sliced kernel in many shaders, so that compiling takes time in proportion to size."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from twoflop.gpu.glsl import steps
from twoflop.gpu.glsl.slots import Slots
from twoflop.gpu.glsl.step_text import TILE, SharedLogic, Writer, lane_iterations, preamble
from twoflop.gpu.glsl.steps import Step, Tick
from twoflop.gpu.glsl.task import Shader, Task
from twoflop.gpu.glsl.text import block, shader

_GROUP_SIZE = 64


@dataclass(frozen=True)
class Chunks:
    shaders: Sequence[Shader]
    reads_scratch: Sequence[bool]
    slots: int  # of scratch, for each group


def _cut(tick: Tick, size: int) -> list[list[Step]]:
    """Runs of about `size` operations. Sources are left out: each chunk repeats those it needs."""
    work = [step for step in tick.steps if not isinstance(step, steps.Source)]
    costs = [
        1 if isinstance(step, steps.Gate) else len(step.inputs) + len(step.outputs) for step in work
    ]
    count = max(1, -(-sum(costs) // size))
    chunks: list[list[Step]] = [[] for _ in range(count)]
    for step, before in zip(work, itertools.accumulate(costs, initial=0), strict=False):
        chunks[before * count // sum(costs)].append(step)
    return [chunk for chunk in chunks if chunk] or [[]]


class _Chunker:
    def __init__(self, task: Task, tick: Tick, chunks: Sequence[Sequence[Step]]) -> None:
        self.task, self.tick = task, tick
        self.sources = {
            step.outputs[0]: step for step in tick.steps if isinstance(step, steps.Source)
        }
        self.last_chunk = {
            value: index
            for index, chunk in enumerate(chunks)
            for step in chunk
            for value in step.inputs
        }
        self.slots = Slots()
        self.reads_scratch: list[bool] = []

    def body(
        self, index: int, chunk: Sequence[Step], logic: SharedLogic, loads_first: bool
    ) -> list[str]:
        writer = Writer(self.task.layout, logic, "STATE({}u)".format)
        writer.lines += logic.loads()
        made = {value for step in chunk for value in step.outputs}
        wanted = dict.fromkeys(
            value for step in chunk for value in step.inputs if value not in made
        )
        passed = [value for value in wanted if value not in self.sources]
        self.reads_scratch.append(bool(passed))

        stores: list[str] = []
        for step in chunk:
            for value in [
                each
                for each in (wanted if loads_first else dict.fromkeys(step.inputs))
                if each in wanted
            ]:
                del wanted[value]
                if value in self.sources:
                    writer.write(self.sources[value])
                else:
                    writer.define(value, f"GET(Scratch, SLOT({self.slots[value]}u))")
            out = stores if loads_first else writer.lines
            if isinstance(step, steps.Update):
                out.append(f"STORE({step.plane}u, {writer.value(step.inputs[0])});")
            else:
                writer.write(step)
            for value in step.outputs:
                if self.last_chunk.get(value, index) > index:
                    out.append(f"PUT(Scratch, SLOT({self.slots.take(value)}u), v{value});")
        self.slots.free(value for value in passed if self.last_chunk[value] == index)
        if index == 0:
            stores += [*logic.updates(), *logic.stores()]
        return [*writer.lines, *stores]


def chunked_kernel(task: Task, tick: Tick, size: int, loads_first: bool = False) -> Chunks:
    chunks = _cut(tick, size)
    chunker = _Chunker(task, tick, chunks)
    slots, reads_scratch = chunker.slots, chunker.reads_scratch
    bodies = []
    for index, chunk in enumerate(chunks):
        logic = SharedLogic(tick)
        bodies.append(
            (logic, chunker.body(index, chunk, logic, loads_first), lane_iterations(chunk))
        )

    shaders = [
        Shader(
            source=shader(
                "chunk",
                _GROUP_SIZE,
                **preamble(task, tick, "Following"),
                tile=TILE,
                slots=slots.count,
                declarations="\n".join(logic.printer.functions.values()),
                body=block(lines, 1),
            ),
            group_size=_GROUP_SIZE,
            tick_iterations=iterations + logic.printer.loop_iterations,
        )
        for logic, lines, iterations in bodies
    ]
    return Chunks(shaders, reads_scratch, slots.count)
