"""The kernels of the compute engine, as graphs."""

from collections.abc import Callable

from twoflop.gpu.engines.dispatch import add_kernel, work_groups
from twoflop.gpu.engines.program import Graphs, Workplace
from twoflop.gpu.glsl.task import Shader
from twoflop.gpu.glsl.word import word_kernel
from twoflop.gpu.graph import Graph, Work
from twoflop.hdl.errors import ToolError

_MOST_TICKS = 1 << 24


def most_ticks(place: Workplace, shader: Shader) -> int:
    if not place.device.is_software:
        return _MOST_TICKS
    if shader.most_ticks < 1:
        raise ToolError(
            f"one tick of '{place.task.circuit.name}' loops more than {place.device.name} allows",
            advice="Its divisions are too many or too wide. Use a GPU, or `--engine reference`.",
        )
    return shader.most_ticks


def word(place: Workplace) -> Graphs:
    shader, lanes = word_kernel(place.task), len(place.lanes)
    graph = Graph()
    state_bytes = 4 * lanes * place.task.layout.registers.rows
    add_kernel(
        graph,
        "word",
        place.device.compute_shader(shader.source),
        work_groups(lanes, shader.group_size),
        lambda span: {"lanes": lanes, "ticks": span.ticks, "first_tick": span.first},
        reads={
            "Rom": graph.import_buffer("rom", place.rom),
            "Inputs": graph.import_buffer("inputs", place.inputs),
        },
        writes={
            "Record": graph.import_buffer("record", place.record),
            "Status": graph.import_buffer("status", place.status),
        },
        updates={"State": graph.import_buffer("state", place.state)},
        work=Work(lanes, state_bytes, state_bytes, dispatches=1, exact=False),
    )
    return Graphs(tick=graph, most_ticks=most_ticks(place, shader))


KERNELS: dict[str, Callable[[Workplace], Graphs]] = {"word": word}
