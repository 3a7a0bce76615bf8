"""Planning, with no device."""

from twoflop.gpu.graph import Graph


def node(graph, name, reads=(), writes=(), updates=(), after=()):
    reads, writes, updates = (
        {f"{role}{index}": view for index, view in enumerate(views)}
        for role, views in zip("rwu", (reads, writes, updates), strict=True)
    )
    graph.compute(name, None, reads=reads, writes=writes, updates=updates, after=after, groups=1)


def passes(graph):
    return [[node.name for node in nodes] for nodes in graph.schedule().passes]


def test_each_kind_of_hazard_is_named():
    graph = Graph()
    data = graph.buffer("data", 16)
    node(graph, "write", writes=[data])
    node(graph, "read", reads=[data])
    node(graph, "read too", reads=[data])
    node(graph, "overwrite", writes=[data])
    assert [(h.kind, h.earlier, h.later) for h in graph.schedule().hazards] == [
        ("RAW", "write", "read"),
        ("RAW", "write", "read too"),
        ("WAW", "write", "overwrite"),
        ("WAR", "read", "overwrite"),
        ("WAR", "read too", "overwrite"),
    ]
    assert passes(graph) == [["write"], ["read", "read too"], ["overwrite"]]


def test_views_that_only_touch_share_a_pass():
    graph = Graph()
    data, picture = graph.buffer("data", 32), graph.texture("picture", 4, 4)
    node(graph, "low", writes=[data.view(0, 16), picture.view(0, 0, 2, 4)])
    node(graph, "high", writes=[data.view(16, 16), picture.view(2, 0, 2, 2)])
    node(graph, "corner", writes=[picture.view(2, 2, 2, 2)])
    node(graph, "seam", reads=[data.view(15, 2), picture])
    assert passes(graph) == [["low", "high", "corner"], ["seam"]]


def test_an_explicit_dependency_moves_only_what_it_must():
    graph = Graph()
    node(graph, "a", after=["c"])
    for name in "bcd":
        node(graph, name)
    assert passes(graph) == [["b", "c"], ["a", "d"]]


def test_one_object_imported_twice_is_one_resource(device):
    graph, buffer = Graph(), device.context.buffer(reserve=16)
    node(graph, "write", writes=[graph.import_buffer("mine", buffer)])
    node(graph, "read", reads=[graph.import_buffer("yours", buffer)])
    assert passes(graph) == [["write"], ["read"]]


def test_transients_share_only_across_a_barrier_and_only_when_compatible():
    graph = Graph()
    small, beside, large = (graph.buffer(f"{size}", size) for size in (16, 8, 64))
    graph.buffer("unused", 1 << 40)
    node(graph, "a", writes=[small, graph.texture("wide", 2, 1)])
    node(graph, "b", writes=[beside])
    node(graph, "c", writes=[large, graph.texture("tall", 1, 2)], after="a")
    node(graph, "d", writes=[graph.texture("wide too", 2, 1)])
    schedule = graph.schedule()
    homes = {life.resource.name: life.allocation for life in schedule.lifetimes}
    assert homes == {"16": 0, "wide": 1, "8": 2, "64": 0, "tall": 3, "wide too": 1}
    assert [shape.size for shape in schedule.allocations] == [64, 32, 8, 32]


def test_a_long_chain_has_one_hazard_a_link():
    graph = Graph()
    state = graph.buffer("state", 16)
    node(graph, "start", writes=[state])
    for index in range(3000):
        node(graph, f"chunk {index}", updates=[state])
    assert len(graph.schedule().hazards) == 3000
