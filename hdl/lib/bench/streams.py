"""A source and a sink for valid/ready streams, and the testbench that they make for a queue."""

from collections.abc import Mapping
from dataclasses import dataclass

from twoflop.hdl.lang.expressions import Array, Const
from twoflop.hdl.lang.source import misuse
from twoflop.hdl.lang.testbench import Process, Testbench
from twoflop.hdl.lang.value import Cat, Value, to_value
from twoflop.hdl.lib.bench.scoreboard import PATIENCE, Transfers, scoreboard
from twoflop.hdl.lib.bench.timebase import (
    clock_of,
    drive,
    lasting,
    new_round,
    power_on_reset,
    running,
    signal,
    timebase,
)
from twoflop.hdl.lib.parts import at_least


@dataclass(frozen=True, kw_only=True)
class Stream:
    """The names of a stream's ports. `~full` is the inverse of `full`."""

    valid: str
    ready: str | None = None  # None: a word passes whenever `valid` is 1
    data: str | None = None  # None: mere pulses
    clock: str | None = None  # unless given, that of the ports
    latency: int = 0  # of an outgoing stream: by how many ticks the data follows the transfer
    guarded: bool = False  # never write while it is full, or read while it is empty


def _stream(bench: Testbench, stream: Stream | str) -> Stream:
    """A name stands for a group of ports."""
    if isinstance(stream, Stream):
        return stream
    ports = {port.name for port in bench._circuit.inputs} | {p.name for p in bench._circuit.outputs}
    valid, ready, data = (f"{stream}_{part}" for part in ("valid", "ready", "data"))
    if valid not in ports:
        raise misuse(
            f"'{bench._circuit.name}' has no port '{valid}'",
            advice='Name the ports, as in Stream(valid="write", ready="~full", data="din").',
        )
    return Stream(
        valid=valid, ready=ready if ready in ports else None, data=data if data in ports else None
    )


def _flag(bench: Testbench, name: str | None) -> Value:
    if name is None:
        return Const(1)
    if (flag := signal(bench, name)).width != 1:
        raise misuse(f"'{name}' has {flag.width} bits, but a stream's valid and ready have one")
    return flag.as_unsigned()


def _data(bench: Testbench, stream: Stream) -> Value:
    return signal(bench, stream.data).as_unsigned() if stream.data else Cat()


def _pace(bench: Testbench, process: Process) -> Value:
    """Whether to act on this tick. Its spells are long enough to fill a queue, and to drain it."""
    deepest = max((each.depth for each in bench._circuit.memories if each.writes), default=0)
    spell = max(deepest, 8).bit_length()
    mood, dice = lasting(process, "mood", 2), process.random(3)
    with process.when(new_round(bench, process) & (process.random(spell) == 0)):
        mood.next = process.random(2)
    keen: Value = Array([dice[0], 1, dice.all(), 0])[mood]
    return keen & timebase(bench).started


def stream_source(bench: Testbench, stream: Stream | str = "in") -> Transfers:
    """Offers random words at a changing pace, each until it is taken."""
    ports = _stream(bench, stream)
    if ports.latency:
        raise misuse("only a stream that leaves the design has a `latency`")
    clock = clock_of(bench, ports.valid, ports.clock)
    source = bench.on(clock, "source")
    valid, ready, data = _flag(bench, ports.valid), _flag(bench, ports.ready), _data(bench, ports)
    offering, word = lasting(source, "offering"), lasting(source, "word", data.width)
    pace = _pace(bench, source)
    with source.when(valid & ready | ~offering):
        offering.next, word.next = pace, source.random(data.width)
    wanted = offering & running(bench, clock)
    drive(bench, ports.valid, wanted & (ready if ports.guarded else 1))
    if ports.data:
        drive(bench, ports.data, word)
    if ports.ready:
        source.cover("the source has to wait", offering & ~ready)
    return Transfers(clock, valid & ready, data, willing=ready, wanted=wanted)


def stream_sink(bench: Testbench, stream: Stream | str = "out") -> Transfers:
    """Takes words at a changing pace."""
    ports = _stream(bench, stream)
    at_least(0, ports.latency, "`latency`")
    clock = clock_of(bench, ports.ready or ports.valid, ports.clock)
    sink = bench.on(clock, "sink")
    valid, ready = _flag(bench, ports.valid), _flag(bench, ports.ready)
    wanted = Const(1)
    if ports.ready:
        asking = lasting(sink, "asking")
        asking.next, wanted = _pace(bench, sink), asking & running(bench, clock)
        drive(bench, ports.ready, wanted & (valid if ports.guarded else 1))
        sink.cover("the design has to wait", valid & ~ready)
    happens = to_value(valid & ready & timebase(bench).started)
    for _ in range(ports.latency):
        earlier, happens = happens, lasting(sink, "taken")
        happens.next = earlier
    return Transfers(clock, happens, _data(bench, ports), willing=valid, wanted=wanted)


def stream_bench(
    design: object,
    into: Stream | str = "in",
    out: Stream | str = "out",
    *,
    reset: Mapping[str, int] | None = None,
    capacity: int | None = None,
    patience: int = PATIENCE,
) -> Testbench:
    """A source, a sink and a scoreboard around a design that passes words on unchanged.

    `reset` gives the design's own reset ports, each with the level at which it is active.
    """
    bench = Testbench(design)
    power_on_reset(bench, reset or {})
    sent, received = stream_source(bench, into), stream_sink(bench, out)
    if capacity is not None and isinstance(out, Stream):
        capacity += out.latency
    scoreboard(bench, sent, received, capacity=capacity, patience=patience)
    return bench
