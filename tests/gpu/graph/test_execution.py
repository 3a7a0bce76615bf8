"""Compute, render and copy nodes run on a real context."""

import os
import subprocess
import sys

import numpy as np
import pytest

from twoflop.gpu.graph import Graph, read

SCALE = """#version 430
layout(local_size_x = 4) in;
layout(std430, binding = 5) readonly buffer Source { uint source[]; };
layout(std430) writeonly buffer Target { uint target[]; };
uniform uint factor;
uniform uint unused;
void main() { uint i = gl_GlobalInvocationID.x; target[i] = source[i] * factor; }
"""
COVER = """#version 330
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }
"""
ADD = """#version 330
uniform usampler2D before;
uniform uint amount;
layout(location = 0) out uint sum;
layout(location = 1) out uint column;
void main() {
    sum = texelFetch(before, ivec2(gl_FragCoord.xy), 0).x + amount;
    column = uint(gl_FragCoord.x);
}
"""


def words(data):
    return np.frombuffer(data, np.uint32).tolist()


def buffer_of(device, values):
    return device.context.buffer(np.array(values, np.uint32))


def texture_of(device, rows):
    rows = np.array(rows, np.uint32)
    return device.context.texture(rows.shape[::-1], 1, rows, dtype="u4")


def scale(graph, device, name, source, target, factor, groups=1):
    graph.compute(
        name,
        device.compute_shader(SCALE),
        reads={"Source": source},
        writes={"Target": target},
        groups=groups,
        uniforms=lambda p: {"factor": factor(p), "unused": 1},
    )


def test_a_chain_runs_only_when_submitted_and_with_each_encodings_parameters(device):
    graph, result = Graph(), buffer_of(device, [0] * 4)
    middle = graph.buffer("middle", 16)
    source = graph.import_buffer("source", buffer_of(device, [1, 2, 3, 4]))
    scale(graph, device, "first", source, middle, lambda p: p)
    scale(graph, device, "second", middle, graph.import_buffer("result", result), lambda p: 10)
    with graph.compile(device.context) as compiled:
        twice, thrice = compiled.encode(2), compiled.encode(3)
        assert words(read(result)) == [0, 0, 0, 0]
        twice.submit()
        assert words(read(result)) == [20, 40, 60, 80]
        thrice.submit()
        assert words(read(result, 4, 8)) == [60, 90]


def test_group_counts_follow_the_parameters_and_zero_runs_nothing(device):
    graph, result = Graph(), buffer_of(device, [0] * 8)
    source = graph.import_buffer("source", buffer_of(device, [1] * 8))
    target = graph.import_buffer("result", result)
    scale(graph, device, "scale", source, target, lambda p: 7, groups=lambda p: p)
    with graph.compile(device.context) as compiled:
        for groups, filled in [(0, 0), (np.int64(1), 4), ((2, 1, 1), 8)]:
            compiled.encode(groups).submit()
            assert words(read(result)) == [7] * filled + [0] * (8 - filled)


def test_swapped_imports_ping_pong(device):
    graph, one, other = Graph(), buffer_of(device, [1, 2, 3, 4]), buffer_of(device, [0] * 4)
    now, then = graph.import_buffer("now", one), graph.import_buffer("next", other)
    scale(graph, device, "double", now, then, lambda p: 2)
    with graph.compile(device.context) as compiled:
        for _ in range(5):
            compiled.encode(swap={now: one, then: other}).submit()
            one, other = other, one
    assert words(read(one)) == [32, 64, 96, 128]


def test_a_contributor_expands_into_nodes_and_publishes_a_view(device):
    class Cube:
        def __init__(self, source):
            self.source = source

        def contribute(self, graph):
            view = self.source
            for index in range(3):
                view, before = graph.buffer(f"power {index}", 16), view
                scale(graph, device, f"multiply {index}", before, view, lambda p: p)
            return view

    graph, result = Graph(), buffer_of(device, [1, 2, 3, 4])
    view = graph.import_buffer("numbers", result)
    graph.copy("publish", graph.add(Cube(view)), view)
    with graph.compile(device.context) as compiled:
        assert len(compiled.schedule.allocations) == 2
        compiled.encode(10).submit()
    assert words(read(result)) == [1000, 2000, 3000, 4000]


def test_uniforms_of_every_shape_and_a_uniform_block(device):
    shader = device.compute_shader("""#version 430
        layout(local_size_x = 1) in;
        layout(std430) buffer Out { uint o[]; };
        layout(std140) uniform Table { uvec4 table; };
        uniform uvec2 pair; uniform int offsets[4]; uniform bool flag; uniform float half_;
        uniform uvec2 rows[2];
        void main() {
            o[0] = pair.x; o[1] = pair.y; o[2] = uint(-offsets[1]); o[3] = uint(flag);
            o[4] = uint(half_ * 8.0); o[5] = rows[1].x; o[6] = table.z;
        }""")
    graph, result = Graph(), buffer_of(device, [0] * 7)
    graph.compute(
        "all",
        shader,
        reads={"Table": graph.import_buffer("table", buffer_of(device, [0, 0, 77, 0]))},
        writes={"Out": graph.import_buffer("out", result), "Dropped": graph.buffer("spare", 4)},
        groups=1,
        uniforms={
            "pair": (2**32 - 1, np.uint32(2)),
            "offsets": [0, -3, 0, 0],
            "flag": True,
            "half_": 0.5,
            "rows": np.array([[1, 2], [5, 6]]),
        },
    )
    with graph.compile(device.context) as compiled:
        compiled.encode().submit()
    assert words(read(result)) == [2**32 - 1, 2, 3, 1, 4, 5, 77]


def test_images_then_a_draw_into_a_region_of_two_targets(device):
    shader = device.compute_shader("""#version 430
        layout(local_size_x = 3, local_size_y = 2) in;
        layout(r32ui) uniform readonly uimage2D a;
        layout(r32ui) uniform writeonly uimage2D b;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID.xy);
            imageStore(b, at, imageLoad(a, at) * 10u);
        }""")
    graph = Graph()
    sums, columns = texture_of(device, [[9] * 3] * 2), texture_of(device, [[9] * 3] * 2)
    source = graph.import_texture("source", texture_of(device, [[1, 2, 3], [4, 5, 6]]))
    middle = graph.texture("middle", 3, 2, 1)
    graph.compute("tens", shader, reads={"a": source}, writes={"b": middle}, groups=1)
    targets = [graph.import_texture("sums", sums), graph.import_texture("columns", columns)]
    graph.render(
        "add",
        device.context.program(vertex_shader=COVER, fragment_shader=ADD),
        targets=[target.view(1, 1, 2, 1) for target in targets],
        reads={"before": middle},
        uniforms=lambda p: {"amount": p},
    )
    with graph.compile(device.context) as compiled:
        compiled.encode(7).submit()
    assert words(sums.read()) == [9, 9, 9, 9, 57, 67]
    assert words(columns.read()) == [9, 9, 9, 9, 1, 2]


def test_triangles_from_a_buffer_choose_what_is_drawn(device):
    program = device.context.program(
        vertex_shader="#version 330\nin vec2 at; void main() { gl_Position = vec4(at, 0, 1); }",
        fragment_shader="#version 330\nout uint mark; void main() { mark = 1u; }",
    )
    graph, picture = Graph(), texture_of(device, [[5, 5, 5, 5]])
    corners = graph.buffer("corners", 32).view(8, 24)
    graph.upload("place", lambda x: np.array([x, -9, x, 9, 9, 0], np.float32), corners)
    target = graph.import_texture("picture", picture)
    graph.render("mark", program, targets=[target], keep=True, reads={"at": corners})
    with graph.compile(device.context) as compiled:
        compiled.encode(0.5).submit()
        assert words(picture.read()) == [5, 5, 5, 1]
        compiled.encode(-0.5).submit()
        assert words(picture.read()) == [5, 1, 1, 1]


@pytest.mark.parametrize("width", [1, 31, 33])
@pytest.mark.parametrize(
    ("components", "dtype", "number"),
    [(1, "u1", np.uint8), (4, "f1", np.uint8), (2, "i2", np.int16), (4, "u4", np.uint32)],
)
def test_copies_through_texture_regions_shift_no_row(device, width, components, dtype, number):
    texels = np.random.default_rng(width).integers(0, 256, (3, width, components)).astype(number)
    graph, result = Graph(), device.context.buffer(bytes(texels.nbytes + 4))
    one = graph.texture("one", width + 2, 5, components, dtype).view(2, 1, width, 3)
    other = graph.texture("other", width + 1, 3, components, dtype).view(1, 0, width, 3)
    third = graph.texture("third", width, 3, components, dtype)
    flat = graph.buffer("flat", texels.nbytes + 8).view(8, texels.nbytes)
    graph.upload("upload", texels, one)
    graph.copy("across", one, other)
    graph.copy("flatten", other, flat)
    graph.copy("raise", flat, third)
    graph.copy("out", third, graph.import_buffer("result", result).view(4, texels.nbytes))
    with graph.compile(device.context) as compiled:
        compiled.encode().submit()
    assert read(result) == bytes(4) + texels.tobytes()


def test_a_draw_leaves_the_callers_framebuffer_bound(device):
    context, graph = device.context, Graph()
    before = graph.import_texture("before", texture_of(device, [[1]]))
    program = context.program(vertex_shader=COVER, fragment_shader=ADD)
    target = graph.texture("after", 1, 1, 1)
    graph.render("add", program, targets=[target], reads={"before": before}, uniforms={"amount": 1})
    mine = context.simple_framebuffer((1, 1))
    mine.use()
    with graph.compile(context) as compiled:
        compiled.encode().submit()
    context.clear(1.0, 0.0, 1.0)
    assert mine.read() == b"\xff\x00\xff"
    with graph.compile(context) as compiled:
        mine.release()
        compiled.encode().submit()
    assert context.fbo.glo == 0


def test_barriers_stand_between_passes_and_at_the_end_only(device, monkeypatch):
    # llvmpipe runs dispatches in order, so a missing barrier shows only in the calls.
    context, log = device.context, []
    shader = device.compute_shader(SCALE)
    monkeypatch.setattr(context, "memory_barrier", lambda bits="all": log.append(bits))
    monkeypatch.setattr(shader, "run", lambda *groups: log.append("dispatch"))
    graph = Graph()
    source = graph.import_buffer("source", buffer_of(device, [1] * 4))
    left, right, last = (graph.buffer(name, 16) for name in ("left", "right", "last"))
    scale(graph, device, "left", source, left, lambda p: 1)
    scale(graph, device, "right", source, right, lambda p: 1)
    scale(graph, device, "last", left, last, lambda p: 1)
    graph.copy("back", last, source)
    with graph.compile(context) as compiled:
        compiled.encode().submit()
    assert log[:4] == ["dispatch", "dispatch", context.SHADER_STORAGE_BARRIER_BIT, "dispatch"]
    assert log[4] & context.BUFFER_UPDATE_BARRIER_BIT
    assert log[5:] == ["all"]


def test_each_sampler_gets_its_own_texture(device):
    shader = device.compute_shader("""#version 430
        layout(local_size_x = 1) in;
        layout(std430) buffer Out { uint o[]; };
        uniform usampler2D a, b;
        void main() {
            o[0] = texelFetch(a, ivec2(0), 0).x * 10u + texelFetch(b, ivec2(0), 0).x;
        }""")
    graph, result = Graph(), buffer_of(device, [0, 0])
    one, two = (graph.import_texture(str(n), texture_of(device, [[n]])) for n in (1, 2))
    out = graph.import_buffer("out", result)
    graph.compute("both", shader, reads={"a": one, "b": two}, writes={"Out": out}, groups=1)
    graph.copy("keep", out.view(0, 4), out.view(4, 4))
    graph.compute("crossed", shader, reads={"a": two, "b": one}, writes={"Out": out}, groups=1)
    with graph.compile(device.context) as compiled:
        compiled.encode().submit()
    assert words(read(result)) == [21, 12]


def test_draws_and_copies_need_only_opengl_3_3(device):
    script = f"""
from twoflop.gpu.device import open_device
from twoflop.gpu.graph import Graph, read
context = open_device().context
graph, result = Graph(), context.buffer(bytes(4))
before, after = graph.texture("before", 1, 1, 1), graph.texture("after", 1, 1, 1)
graph.upload("start", bytes([40, 0, 0, 0]), before)
program = context.program(vertex_shader={COVER!r}, fragment_shader={ADD!r})
graph.render("add", program, targets=[after], reads=dict(before=before), uniforms=dict(amount=2))
graph.copy("out", after, graph.import_buffer("result", result))
graph.compile(context).encode().submit()
print(context.version_code, read(result)[0], context.error)
"""
    if not device.is_software:
        pytest.skip("only Mesa can be held to an older version")
    environment = os.environ | {"MESA_GL_VERSION_OVERRIDE": "3.3"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output == "330 42 GL_NO_ERROR\n"
