"""The kernels of the compute engine, as graphs."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from twoflop.gpu.engines.dispatch import add_kernel, work_groups
from twoflop.gpu.engines.planes import (
    Transposition,
    allocate_planes,
    import_any,
    lane_uniforms,
    padded_groups,
    transient_planes,
)
from twoflop.gpu.engines.program import Graphs, KernelContext
from twoflop.gpu.glsl.chunks import Chunks, chunked_kernel
from twoflop.gpu.glsl.interpreter import interpreter_kernel
from twoflop.gpu.glsl.sliced import sliced_kernel
from twoflop.gpu.glsl.step_text import TILE
from twoflop.gpu.glsl.task import Shader
from twoflop.gpu.glsl.word import word_kernel
from twoflop.gpu.graph import Graph, Work
from twoflop.gpu.graph.resources import View
from twoflop.gpu.graph.storage import Physical
from twoflop.hdl.errors import ToolError
from twoflop.hdl.lower.slicing import slice_tick

_MOST_TICKS = 1 << 24
_SCRATCH_BYTES = 1 << 30
# With small tiles, the threads of a chunk touch more pages at a time than a GPU keeps track of.
# Other kernels keep to small ones, whose planes are within an instruction's offset of each other.
_LARGE_TILE = 1 << 14
_MOST_WORK_GROUPS = 1 << 15


def _most_ticks(place: KernelContext, shader: Shader) -> int:
    if not place.device.is_software:
        return _MOST_TICKS
    if shader.most_ticks < 1:
        raise ToolError(
            f"one tick of '{place.task.circuit.name}' loops more than {place.device.name} allows",
            advice="Use another kernel, a hardware GPU, or `--engine reference`.",
        )
    return shader.most_ticks


class _Ticks:
    """The graph that runs ticks, with the buffers that all kernels use."""

    def __init__(self, place: KernelContext, inputs: Physical, record: Physical) -> None:
        self._place = place
        self.graph = graph = Graph()
        self._reads: dict[str, View] = {
            "Rom": graph.import_buffer("rom", place.rom),
            "Inputs": import_any(graph, "inputs", inputs),
        }
        self._writes = {
            "Record": import_any(graph, "record", record),
            "Status": graph.import_buffer("status", place.status),
        }
        self._updates: dict[str, View] = {"State": graph.import_buffer("state", place.state)}

    def add(
        self,
        name: str,
        shader: Shader,
        threads: int,
        uniforms: dict[str, int],
        **uses: dict[str, View],
    ) -> None:
        """`uses` has further blocks under reads, writes and updates."""
        place = self._place
        fixed = {**lane_uniforms(place.lanes), "zero": 0, **uniforms}
        state_bytes = 4 * len(place.lanes) * place.task.layout.registers.rows
        add_kernel(
            self.graph,
            name,
            place.device.compute_shader(shader.source),
            work_groups(threads, shader.group_size),
            lambda span: {**fixed, "ticks": span.ticks, "first_tick": span.first},
            reads=self._reads | uses.get("reads", {}),
            writes=self._writes | uses.get("writes", {}),
            updates=self._updates | uses.get("updates", {}),
            work=Work(threads, state_bytes, state_bytes, dispatches=1, exact=False),
        )


def _word(place: KernelContext) -> Graphs:
    shader, ticks = word_kernel(place.task), _Ticks(place, place.inputs, place.record)
    ticks.add("word", shader, len(place.lanes), {})
    return Graphs(tick=ticks.graph, most_ticks=_most_ticks(place, shader))


class _Sliced:
    """What the bit-sliced kernels share: their state and their streams are planes."""

    def __init__(self, place: KernelContext, tile: int = TILE) -> None:
        self.place, self.tick, self.tile = place, slice_tick(place.task), tile
        self.groups = lane_uniforms(place.lanes)["groups"]
        self.planes = allocate_planes(place, len(self.tick.rows), tile)
        self._inputs = allocate_planes(place, place.streamed_ticks * place.task.inputs.rows, tile)
        self._record = allocate_planes(place, place.streamed_ticks * place.task.record.rows, tile)
        self.ticks = _Ticks(place, self._inputs, self._record)

    def state(self, name: str, planes: Physical, to_planes: bool) -> Transposition:
        return Transposition(
            name=name,
            place=self.place,
            words=self.place.state,
            planes=planes,
            rows=self.tick.rows,
            shared_rows=self.tick.shared_rows,
            to_planes=to_planes,
            tile=self.tile,
        )

    def slabs(self, slots: int, most: int) -> list[range]:
        """Runs of groups, each of which has room for that many words of scratch a group."""
        room = min(_SCRATCH_BYTES, self.place.device.limits.storage_block_size) // (4 * slots or 1)
        size = max(self.tile, min(room, most) // self.tile * self.tile)
        return [range(self.groups)[at : at + size] for at in range(0, self.groups, size)]

    def graphs(self, most_ticks: int) -> Graphs:
        place, task = self.place, self.place.task
        enter, feed, drain, leave = Graph(), Graph(), Graph(), Graph()
        enter.add(self.state("slice", self.planes, True))
        leave.add(self.state("unslice", self.planes, False))
        for graph, name, packing, words, planes in (
            (feed, "slice inputs", task.inputs, place.inputs, self._inputs),
            (drain, "unslice record", task.record, place.record, self._record),
        ):
            if packing.rows:
                graph.add(
                    Transposition(
                        name=name,
                        place=place,
                        words=words,
                        planes=planes,
                        rows=range(packing.rows),
                        shared_rows=packing.shared_rows,
                        tile=self.tile,
                        to_planes=graph is feed,
                        pages=lambda span: span.ticks,
                    )
                )
        return Graphs(
            tick=self.ticks.graph,
            most_ticks=most_ticks,
            enter=enter,
            feed=feed if task.inputs.rows else None,
            drain=drain if task.record.rows else None,
            leave=leave,
        )


def _one_shader(place: KernelContext, in_array: bool) -> Graphs:
    sliced = _Sliced(place)
    shader = sliced_kernel(place.task, sliced.tick, in_array)
    planes = import_any(sliced.ticks.graph, "planes", sliced.planes)
    sliced.ticks.add("gates", shader, sliced.groups, {}, updates={"Planes": planes})
    return sliced.graphs(_most_ticks(place, shader))


def _chunks_and_tile(place: KernelContext) -> tuple[Chunks, int]:
    """Large tiles serve many lanes on a GPU, if the padded planes and scratch still fit a block."""
    task, tick, block = place.task, slice_tick(place.task), place.device.limits.storage_block_size
    streams = place.streamed_ticks * max(task.inputs.rows, task.record.rows)
    planes = 32 * max(len(tick.rows), streams) * padded_groups(place, _LARGE_TILE)
    if (
        not place.device.is_software
        and len(place.lanes) >= 32 * _LARGE_TILE
        and 4 * planes <= block
    ):
        chunks = chunked_kernel(task, tick, _LARGE_TILE)
        if 4 * chunks.slots * _LARGE_TILE <= block:
            return chunks, _LARGE_TILE
    return chunked_kernel(task, tick, TILE), TILE


def _chunks(place: KernelContext) -> Graphs:
    chunks, tile = _chunks_and_tile(place)
    sliced = _Sliced(place, tile)
    graph = sliced.ticks.graph
    other = allocate_planes(place, len(sliced.tick.rows), tile)
    current, following = (
        import_any(graph, "current", sliced.planes),
        import_any(graph, "following", other),
    )
    for number, slab in enumerate(sliced.slabs(chunks.slots, padded_groups(place, tile))):
        words = max(1, chunks.slots) * math.ceil(len(slab) / tile) * tile
        scratch = {"Scratch": transient_planes(place, graph, f"scratch {number}", words)}
        written = False
        for index, shader in enumerate(chunks.shaders):
            _most_ticks(place, shader)
            sliced.ticks.add(
                f"chunk {index} of slab {number}",
                shader,
                len(slab),
                {"first_group": slab.start, "end_group": slab.stop},
                reads={"Planes": current},
                writes={"Following": following} | ({} if written else scratch),
                updates=scratch if written else {},
            )
            written = written or "PUT(Scratch" in shader.source
    graphs, leave = sliced.graphs(1), Graph()
    assert graphs.enter is not None
    # Both copies start alike, as a tick writes only the planes that can change.
    graphs.enter.add(sliced.state("slice again", other, True))
    leave.add(sliced.state("unslice", other, False))
    return replace(graphs, swap={current: other, following: sliced.planes}, leave_swapped=leave)


def _interpreter(place: KernelContext) -> Graphs:
    sliced = _Sliced(place)
    kernel, graph = interpreter_kernel(place.task, sliced.tick), sliced.ticks.graph
    buffer = place.allocate(kernel.program.size)
    buffer.write(kernel.program)
    program, planes = (
        graph.import_buffer("program", buffer),
        import_any(graph, "planes", sliced.planes),
    )
    for number, slab in enumerate(sliced.slabs(kernel.scratch_slots, _MOST_WORK_GROUPS)):
        sliced.ticks.add(
            f"interpreter of slab {number}",
            kernel.shader,
            len(slab) * kernel.shader.group_size,
            {"first_group": slab.start},
            reads={"Program": program},
            writes={
                "Scratch": graph.buffer(
                    f"scratch {number}", 4 * max(1, kernel.scratch_slots * len(slab))
                )
            },
            updates={"Planes": planes},
        )
    return sliced.graphs(_most_ticks(place, kernel.shader))


KERNELS: dict[str, Callable[[KernelContext], Graphs]] = {
    "word": _word,
    "sliced-registers": partial(_one_shader, in_array=False),
    "sliced-array": partial(_one_shader, in_array=True),
    "sliced-chunks": _chunks,
    "sliced-interpreter": _interpreter,
}
