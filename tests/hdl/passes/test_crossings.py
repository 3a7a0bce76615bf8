"""Which paths between clocks are allowed, and which reads count as granted."""

import pytest

from twoflop import Machine, Mux, System
from twoflop.hdl.crossings.analysis import find_crossings, find_problems
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.lib import handshake
from twoflop.hdl.passes.hardware import hardware


def verdicts(design):
    return {(c.source, c.target): c.verdict.value for c in find_crossings(to_circuit(design))}


def across(describe):
    """A reader that `describe` makes, with an unsynchronized input and a memory from afar."""
    system, writer, reader = System("s"), Machine("w"), Machine("r")
    memory = writer.memory("memory", 4, 4)
    memory[0].next = writer.output("x", 4)
    describe(reader, reader.input("x", 4), memory)
    system.connect(*(system.add(m, clock=system.clock(m.name)) for m in (writer, reader)))
    return system


def test_the_handshakes_crossings():
    assert verdicts(handshake) == {
        ("tx.req", "rx.req_stage1"): "synchronized",
        ("rx.ack", "tx.ack_stage1"): "synchronized",
        ("tx.word", "rx.last"): "granted",
    }


def test_a_memory_needs_no_grant_but_its_address_does():
    def describe(m, x, memory):
        m.output("near", 4).next = memory[0]
        m.output("far", 4).next = memory[x]
        m.memory("own", 4, 4)[x].next = 1

    assert verdicts(across(describe)) == {
        ("w.memory", "r.near"): "memory",
        ("w.memory", "r.far"): "memory",
        ("w.x", "r.far"): "unsynchronized",
        ("w.x", "r.own"): "unsynchronized",
    }


def test_a_waived_crossing_is_still_listed():
    def describe(m, x, memory):
        m.output("y", 4).next = x

    system = across(describe)
    system.waive("r.x", "a static setting")
    outer = System("outer")
    outer.add(system, "s[0]")
    assert verdicts(outer) == {("s[0].w.x", "s[0].r.y"): "waived"}
    assert not find_problems(to_circuit(outer))


def test_logic_that_feeds_only_checks_is_left_alone_and_does_not_ship():
    def describe(m, x, memory):
        copy = m.reg("copy", 4)
        copy.next = x
        m.check("steady", copy == x)

    circuit = to_circuit(across(describe))
    assert not find_crossings(circuit)
    assert [register.name for register in hardware(circuit).registers] == ["w.x"]


@pytest.mark.parametrize(
    ("condition", "value", "granted"),
    [
        ("req != ack", "word", True),
        ("req ^ ack", "word", True),
        ("req & ~ack & other", "word", True),
        ("(req + ack == 1) & (word == 3)", "1", True),
        ("1", "Mux(req == ack, 0, word)", True),
        ("1", "word & (req ^ ack).replicate(4)", True),
        ("(req != ack) & ((wide ^ ack) + wide.rotate_left(29) == wide[::-1])", "word", True),
        ("(req + ack == 1) & (wide >> ack * 9).xor()", "word", True),
        ("req", "word", False),
        ("req == ack", "word", False),
        ("(req != ack) | other", "word", False),
        ("(req != ack) | (word == 3)", "1", False),
        ("1", "Mux(req == ack, word, 0)", False),
        ("other", "table[word]", False),
    ],
)
def test_a_read_must_imply_its_grant(condition, value, granted):
    m = Machine("m")
    req, ack = m.req("req"), m.output("ack")
    names = {
        "req": req,
        "ack": ack,
        "other": m.input("other"),
        "wide": m.input("wide", 64),
        "Mux": Mux,
    }
    names |= {"word": m.data("word", 4, granted_by=req != ack), "table": m.const("table", [4, 5])}
    with m.when(eval(condition, names)):
        m.output("taken", 4).next = eval(value, names)
    assert bool(find_problems(to_circuit(m))) != granted
    assert verdicts(m)["word", "taken"] == ("granted" if granted else "read without its grant")
