"""A scoreboard: what goes into a design comes out, on whatever clock."""

from collections.abc import Mapping
from dataclasses import dataclass

from twoflop.hdl.lang.expressions import Mux
from twoflop.hdl.lang.source import misuse
from twoflop.hdl.lang.testbench import Process, Testbench
from twoflop.hdl.lang.value import Cat, Value, ValueLike, to_value
from twoflop.hdl.lib.bench.timebase import check_patiently, lasting
from twoflop.hdl.lib.parts import at_least

PATIENCE = 24


@dataclass(frozen=True, eq=False)
class Transfers:
    """The words that pass one end of a design."""

    clock: str
    happens: Value  # that a word passes on this edge
    data: Value
    willing: ValueLike = 1  # that the design would let one pass
    wanted: ValueLike = 1  # that the testbench would


def check_equal(process: Process, name: str, fields: Mapping[str, tuple[Value, Value]]) -> None:
    """A check that each field is as expected. Each is given as (expected, actual)."""
    process.check(name, Cat(*(expected == actual for expected, actual in fields.values())).all())


def must_cover(process: Process, name: str, condition: ValueLike = 1) -> None:
    """A cover without which a run shows nothing, such as that a word was moved."""
    process.cover(name, condition)


def room_in(bench: Testbench, width: int) -> int:
    """As many words as all that the design stores could hold, and one that is on its way."""
    circuit = bench._circuit
    bits = sum(each.width for each in circuit.registers)
    bits += sum(each.width * each.depth for each in circuit.memories if each.writes)
    return bits // width + 1 if width else (1 << 16) - 2


def scoreboard(
    bench: Testbench,
    sent: Transfers,
    received: Transfers,
    *,
    capacity: int | None = None,
    patience: int = PATIENCE,
) -> None:
    """Each word comes out once, in order, and in time; at most `capacity` are inside at once.

    `patience` counts rounds, in each of which every clock rises at least once.
    """
    width = sent.data.width
    if received.data.width != width:
        raise misuse(f"words go in with {width} bits, but come out with {received.data.width}")
    capacity = room_in(bench, width) if capacity is None else capacity
    at_least(1, capacity, "`capacity`")
    at_least(1, patience, "`patience`")
    entry, exit_ = bench.on(sent.clock, "entered"), bench.on(received.clock, "left")
    bits = (capacity + 1).bit_length()
    entered, left = lasting(entry, "count", bits), lasting(exit_, "count", bits)
    inside = entry.wire("inside", (entered - left)[:bits])
    straight_through = (inside == 0) & sent.happens & (sent.clock == received.clock)

    entered.next, left.next = entered + sent.happens, left + received.happens
    entry.check("no more words go in than there is room for", inside <= capacity)
    with exit_.when(received.happens):
        exit_.check("no word is made up", (inside != 0) | straight_through)
        exit_.cover("a word comes out")
    if width:
        address = (capacity - 1).bit_length()
        words = entry.memory("words", width, 1 << address)
        with entry.when(sent.happens):
            words[entered[:address]].next = sent.data
        expected = exit_.wire("expected", Mux(straight_through, sent.data, words[left[:address]]))
        with exit_.when(received.happens):
            exit_.check("words come out as they went in", received.data == expected)
    check_patiently(bench, exit_, "no word gets stuck", (inside == 0) | received.willing, patience)
    # A design that stores nothing can take a word only while the far end wants one.
    excused = (inside != 0) | ~to_value(sent.wanted) | ~to_value(received.wanted)
    check_patiently(bench, entry, "when empty, it takes a word", excused | sent.willing, patience)
