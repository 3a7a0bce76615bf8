"""Conditions on the host and on the device, scan, compaction and history."""

import numpy as np
import pytest

from twoflop.gpu.graph import (
    Compact,
    Compacted,
    Graph,
    GraphError,
    History,
    Indirect,
    Inspector,
    Scan,
    read,
)

COUNT = """#version 430
layout(local_size_x = 1) in;
layout(std430) buffer Total { uint total; };
uniform uint amount;
void main() { atomicAdd(total, amount); }
"""
ADD = """#version 430
layout(local_size_x = 1) in;
layout(std430) readonly buffer A { uint a; };
layout(std430) readonly buffer B { uint b; };
layout(std430) writeonly buffer Sum { uint sum; };
void main() { sum = a + b; }
"""


def buffer(device, numbers):
    return device.context.buffer(np.array(numbers, np.uint32))


def numbers(buffer):
    return np.frombuffer(read(buffer), np.uint32).tolist()


def count(device, graph, name, total, amount, groups=1):
    shader, uniforms = device.compute_shader(COUNT), {"amount": amount}
    graph.compute(name, shader, groups=groups, updates={"Total": total}, uniforms=uniforms)


@pytest.mark.parametrize(("given", "expected"), [("", 100), ("a", 101), ("b", 100), ("ab", 111)])
def test_nodes_run_only_under_all_their_conditions(device, given, expected):
    graph, total = Graph(), buffer(device, [0])
    view = graph.import_buffer("total", total)
    with graph.when(lambda letters: "a" in letters):
        count(device, graph, "a", view, 1)
        with graph.when(lambda letters: "b" in letters):
            count(device, graph, "ab", view, 10)
    count(device, graph, "always", view, 100)
    with graph.compile(device.context) as compiled:
        encoding, inspector = compiled.encode(given), Inspector(compiled)
        encoding.submit(inspector)
    assert numbers(total) == [expected]
    runs = sum(node["runs"] for node in inspector.data()["nodes"])
    assert encoding.work.dispatches == runs == str(expected).count("1")


def test_a_transient_that_may_not_be_written_cannot_be_read_unconditionally():
    graph = Graph()
    first, second, third = (graph.buffer(name, 4) for name in "abc")
    with graph.when(bool):
        graph.upload("fill", bytes(4), first)
        graph.copy("inside", first, second)
    graph.schedule()
    graph.copy("outside", first, third)
    with pytest.raises(GraphError, match=r"'outside' reads .* under the same conditions"):
        graph.schedule()


@pytest.mark.parametrize(("counts", "expected"), [((0, 1, 1), 0), ((5, 3, 2), 30)])
def test_the_device_decides_how_many_groups_run(device, counts, expected):
    graph, total = Graph(), buffer(device, [0])
    groups = graph.buffer("groups", 16).view(4, 12)
    graph.copy("decide", graph.import_buffer("counts", buffer(device, counts)), groups)
    count(device, graph, "count", graph.import_buffer("total", total), 1, Indirect(groups, 40))
    with graph.compile(device.context) as compiled:
        assert len(compiled.schedule.passes) == 2
        assert compiled.encode().work.invocations == 40
        compiled.encode().submit()
    assert numbers(total) == [expected]


def test_counts_of_another_size_are_refused(device):
    graph = Graph()
    with pytest.raises(GraphError, match="three aligned uints"):
        count(device, graph, "n", graph.buffer("t", 4), 1, Indirect(graph.buffer("g", 8), 1))


@pytest.mark.parametrize("size", [1, 31, 32, 33, 1024, 1025, 40_000])
def test_a_scan_equals_numpys(device, size):
    values = np.random.default_rng(size).integers(0, 1 << 32, size, np.uint32)
    graph, result = Graph(), device.context.buffer(reserve=4 * size)
    view = graph.import_buffer("values", buffer(device, values))
    sums = graph.add(Scan("scan", view, device.compute_shader))
    graph.copy("keep", sums, graph.import_buffer("result", result))
    with graph.compile(device.context) as compiled:
        compiled.encode().submit()
    assert numbers(result) == (np.cumsum(values, dtype=np.uint32) - values).tolist()


@pytest.mark.parametrize(
    ("size", "share", "capacity"),
    [(1, 0, 1), (1, 1, 1), (33, 1, 33), (33, 1, 32), (5000, 0.3, 100), (90_001, 0.9, 90_001)],
)
def test_a_compaction_lists_what_fits_and_reports_the_rest(device, size, share, capacity):
    flags = (np.random.default_rng(size).random(size) < share) * 7
    expected = np.flatnonzero(flags).tolist()
    kept = min(len(expected), capacity)
    objects = [buffer(device, each) for each in (flags, [99] * (capacity + 1), [9] * 6, [0])]
    graph = Graph()
    given, indices, status, total = map(graph.import_buffer, "abcd", objects)
    room = indices.view(0, 4 * capacity)
    groups = graph.add(Compact("compact", given, room, status, device.compute_shader))
    count(device, graph, "count", total, 1, groups)
    with graph.compile(device.context) as compiled:
        compiled.encode().submit()
    assert numbers(objects[1]) == expected[:kept] + [99] * (capacity + 1 - kept)
    found = Compacted.from_bytes(read(objects[2]))
    assert found == Compacted(kept, len(expected), len(expected) > capacity)
    assert kept <= numbers(objects[3])[0] <= min(kept + kept // 32768, groups.at_most)


def test_a_history_of_three_makes_fibonacci_numbers(device):
    history, graph = History([buffer(device, [1]) for _ in range(3)]), Graph()
    new, last, before = views = history.views(graph, "numbers")
    shader = device.compute_shader(ADD)
    graph.compute("add", shader, groups=1, reads={"A": last, "B": before}, writes={"Sum": new})
    with graph.compile(device.context) as compiled:
        for _ in range(10):
            compiled.encode(swap=history.swap(views)).submit()
            history.advance()
    assert [numbers(history[age]) for age in (1, 2, 0)] == [[144], [89], [55]]


def test_a_history_needs_objects_that_are_alike(device):
    one = buffer(device, [1])
    with pytest.raises(GraphError, match="different buffers"):
        History([one, one])
    with pytest.raises(GraphError, match="4 bytes and a buffer of 8"):
        History([one, buffer(device, [1, 2])])
