"""Random graphs against numpy running their nodes one by one, as declared."""

import random
from itertools import combinations

import numpy as np
import pytest

from twoflop.gpu.graph import Graph, read

# A block is 256 bytes, the coarsest alignment that OpenGL lets a driver ask for.
BLOCK = 64
MIX = """#version 430
layout(local_size_x = 64) in;
layout(std430) readonly buffer Source { uint source[]; };
layout(std430) buffer Target { uint target[]; };
uniform uint salt;
uniform bool keeps;
void main() {
    uint i = gl_GlobalInvocationID.x;
    target[i] = (keeps ? target[i] * 5u : 0u) + source[i] * 3u + salt;
}
"""


def blocks_of(place):
    name, start, count = place
    return {(name, block) for block in range(start, start + count)}


def random_program(seed):
    """Buffer sizes in blocks, and steps (kind, source, target) that read only what is written."""
    rng = random.Random(seed)
    sizes = {"kept 0": 4, "kept 1": 3}
    written = {block for name, size in sizes.items() for block in blocks_of((name, 0, size))}
    steps = []
    while len(steps) < 24:
        if rng.random() < 0.15:
            sizes[f"transient {len(sizes)}"] = rng.randint(2, 4)
        # Old transients go out of use, so that there is something to reuse.
        names = dict.fromkeys([*list(sizes)[:2], *list(sizes)[-3:]])
        count = rng.randint(1, 2)
        source, target = (
            (name, rng.randint(0, sizes[name] - count), count)
            for name in rng.choices(list(names), k=2)
        )
        kind = rng.choice(["write", "update", "copy"])
        needed = blocks_of(source) | (blocks_of(target) if kind == "update" else set())
        if needed <= written and not blocks_of(source) & blocks_of(target):
            steps.append((kind, source, target))
            written |= blocks_of(target)
    return sizes, steps


def build(device, seed):
    sizes, steps = random_program(seed)
    rng = np.random.default_rng(seed)
    arrays = {name: rng.integers(0, 2**32, n * BLOCK, np.uint32) for name, n in sizes.items()}
    buffers = {name: device.context.buffer(arrays[name]) for name in ("kept 0", "kept 1")}
    graph = Graph()
    views = {
        name: graph.import_buffer(name, buffers[name])
        if name in buffers
        else graph.buffer(name, array.nbytes)
        for name, array in arrays.items()
    }
    for index, (kind, *places) in enumerate(steps):
        source, target = (views[n].view(at * BLOCK * 4, size * BLOCK * 4) for n, at, size in places)
        if kind == "copy":
            graph.copy(str(index), source, target)
            continue
        graph.compute(
            str(index),
            device.compute_shader(MIX),
            reads={"Source": source},
            **{f"{kind}s": {"Target": target}},
            groups=places[0][2],
            uniforms=lambda p, index=index, kind=kind: {
                "salt": p + index,
                "keeps": kind == "update",
            },
        )
    return graph, steps, arrays, buffers


def run_with_numpy(steps, order, arrays, salt):
    for index in order:
        kind, *places = steps[index]
        source, target = (arrays[n][at * BLOCK : (at + size) * BLOCK] for n, at, size in places)
        if kind == "copy":
            target[:] = source
        else:
            target[:] = (target * 5 if kind == "update" else 0) + source * 3 + (salt + index)


@pytest.mark.parametrize("seed", range(40))
def test_a_graph_gives_what_its_nodes_give_one_by_one(device, seed):
    graph, steps, arrays, buffers = build(device, seed)
    with graph.compile(device.context) as compiled:
        for salt in (1, 1000):
            compiled.encode(salt).submit()
            run_with_numpy(steps, range(len(steps)), arrays, salt)
    for name, buffer in buffers.items():
        assert read(buffer) == arrays[name].tobytes()


def test_no_pass_holds_nodes_that_conflict_and_no_live_transients_share(device):
    merged = reused = 0
    for seed in range(200):
        graph, steps, _, _ = build(device, seed)
        schedule = graph.schedule()
        live = {}
        for index, nodes in enumerate(schedule.passes):
            members = [steps[int(node.name)] for node in nodes]
            for (_, source, target), (_, other_source, other_target) in combinations(members, 2):
                assert not blocks_of(target) & (blocks_of(other_source) | blocks_of(other_target))
                assert not blocks_of(other_target) & blocks_of(source)
                merged += 1
            for _, *places in members:
                for name, _, _ in places:
                    live.setdefault(name, []).append(index)
        for one, other in combinations(schedule.lifetimes, 2):
            if one.allocation == other.allocation:
                mine, theirs = live[one.resource.name], live[other.resource.name]
                assert max(mine) < min(theirs) or max(theirs) < min(mine)
                reused += 1
        for life in schedule.lifetimes:
            assert schedule.allocations[life.allocation].size >= life.resource.shape.size
    assert merged > 200
    assert reused > 200


def test_explicit_dependencies_reorder_nodes_without_changing_the_result():
    moved = 0
    for seed in range(100):
        sizes, steps = random_program(seed)
        graph = Graph()
        views = {name: graph.buffer(name, size) for name, size in sizes.items()}
        for name in ("kept 0", "kept 1"):
            graph.upload(name, b"", views[name])
        late = random.Random(seed).sample(range(len(steps)), 3)
        for index, (kind, *places) in enumerate(steps):
            source, target = (views[name].view(at, size) for name, at, size in places)
            uses = {
                "reads": {"a": source},
                "updates" if kind == "update" else "writes": {"b": target},
            }
            graph.compute(str(index), None, groups=1, after=["gate"] * (index in late), **uses)
        graph.compute("gate", None, groups=1)
        order = [int(node.name) for node in graph.schedule().nodes if node.name.isdigit()]
        results = []
        for sequence in (order, range(len(steps))):
            arrays = {name: np.arange(n * BLOCK, dtype=np.uint32) for name, n in sizes.items()}
            run_with_numpy(steps, sequence, arrays, seed)
            results.append([array.tolist() for array in arrays.values()])
        assert results[0] == results[1]
        moved += order != sorted(order)
    assert moved > 50
