"""Staged reads, and the readback ring."""

import pytest

from twoflop.gpu.graph import Graph, GraphError, ReadbackRing, read


def test_the_working_buffer_itself_is_never_read(device):
    buffer = device.context.buffer(b"abcdef")
    buffer.read = buffer.read_into = None
    assert [read(buffer), read(buffer, 4), read(buffer, 1, 2), read(buffer, 6)] == [
        b"abcdef",
        b"ef",
        b"bc",
        b"",
    ]
    with pytest.raises(GraphError, match=r"^cannot read 3 bytes at 4 of a buffer of 6$"):
        read(buffer, 4, 3)


def test_results_come_back_in_order_though_later_steps_overwrite_them(device):
    graph, buffer = Graph(), device.context.buffer(reserve=4)
    graph.upload("step", lambda step: bytes([step] * 4), graph.import_buffer("out", buffer))
    results = []
    with graph.compile(device.context) as compiled, ReadbackRing(device.context, 4, 3) as ring:
        for step in range(9):
            compiled.encode(step).submit()
            if ring.full:
                results.append(ring.pop())
            ring.push(step, buffer, size=step % 5)
        assert len(ring) == 3
        while ring:
            results.append(ring.pop())
    assert results == [(step, bytes([step] * (step % 5))) for step in range(9)]


def test_the_ring_is_bounded_and_drops_nothing(device):
    buffer = device.context.buffer(b"abcdef")
    with pytest.raises(GraphError, match=r"^a readback ring cannot have 0 slots of 4 bytes$"):
        ReadbackRing(device.context, 4, 0)
    with ReadbackRing(device.context, 4, 1) as ring:
        with pytest.raises(GraphError, match=r"^the readback ring is empty$"):
            ring.pop()
        with pytest.raises(GraphError, match=r"^6 bytes do not fit in a readback slot of 4$"):
            ring.push("all", buffer)
        ring.push("end", buffer, 2)
        with pytest.raises(GraphError, match=r"^the readback ring is full; pop a result first$"):
            ring.push("more", buffer, 2)
        assert ring.pop() == ("end", b"cdef")
