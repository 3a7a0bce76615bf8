"""Plays one lane's inputs and edges into an RTL simulator, and notes what it sees."""

import enum
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from twoflop.hdl.ir.lanes import Lanes, dtype_for


class Role(enum.Enum):
    CLOCK = "clock"
    INPUT = "input"
    OUTPUT = "output"
    REGISTER = "register"
    MEMORY = "memory"
    ADDRESS = "address"  # of a memory's write port


class Pin(NamedTuple):
    """Something in the RTL, by its name in the circuit."""

    role: Role
    name: str
    width: int
    port: int = 0  # which of a memory's write ports


class Model(Protocol):
    """One simulator's copy of the RTL. Values are read as text, one of `01xz` for each bit."""

    def width(self, pin: Pin) -> int | None:
        """None if the RTL has no such thing."""

    def reader(self, pin: Pin) -> Callable[[], str]: ...
    def word_reader(self, memory: Pin) -> Callable[[int], str]: ...
    def writer(self, pin: Pin) -> Callable[[int], None]: ...
    def set_clocks(self, levels: int) -> None:
        """Bit k is the level of the plan's clock k. They all change at one instant."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to drive and what to watch."""

    clocks: tuple[Pin, ...]
    idle: Mapping[Pin, int]  # every input, with its value before the first tick
    power_on: Mapping[Pin, int]  # deposits before the first tick
    watched: tuple[Pin, ...]  # sampled before each tick's edges
    writes: tuple[tuple[Pin, Pin], ...]  # a memory and an address, for each write port
    zeroed: tuple[Pin, ...] = ()  # registers and memories whose x bits become 0 at power-on

    @property
    def pins(self) -> list[Pin]:
        memories = (memory for memory, _ in self.writes)
        return [*self.clocks, *self.idle, *self.watched, *memories, *self.zeroed]


@dataclass(frozen=True, kw_only=True)
class Job:
    """Some ticks of one lane. Ticks count from the job's start."""

    edges: Lanes  # as for `Model.set_clocks`
    inputs: Mapping[Pin, Lanes]
    addresses: Sequence[Lanes]  # for each write port: where the engine writes, or -1
    deposits: Sequence[tuple[int, Pin, int]]  # after this tick, that register gets that value


class Samples(NamedTuple):
    """Values over ticks. A bit that was `x` or `z` is 0 in `bits` and 1 in `unknown`."""

    bits: Lanes
    unknown: Lanes


@dataclass(frozen=True, kw_only=True)
class Reply:
    watched: Mapping[Pin, Samples]
    # For each write port, the words after each tick at the engine's address and at the RTL's own.
    words: Sequence[tuple[Samples, Samples]]
    overwritten: Sequence[str]  # what each deposit found in its register


def _numbers(bits: Lanes) -> Lanes:
    """Each row of booleans as a number, the first column highest."""
    width = bits.shape[1]
    packed = np.packbits(bits[:, ::-1], axis=1, bitorder="little")
    if width > 64:
        return np.array([int.from_bytes(row, "little") for row in map(bytes, packed)], object)
    padded = np.zeros((len(bits), 8), np.uint8)
    padded[:, : packed.shape[1]] = packed
    return padded.view("<u8")[:, 0].astype(dtype_for(width), copy=False)


def to_samples(rows: Sequence[str], widths: Sequence[int]) -> Iterator[Samples]:
    """Take apart rows of text in which values of these widths stand side by side."""
    text = np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), sum(widths))
    ones = text == ord("1")
    unknown = ~ones & (text != ord("0"))
    start = 0
    for width in widths:
        columns = slice(start, start + width)
        yield Samples(_numbers(ones[:, columns]), _numbers(unknown[:, columns]))
        start += width


class Player:
    """Its generators yield wherever the simulator has to let the logic settle."""

    def __init__(self, plan: Plan, model: Model) -> None:
        self._plan, self._model = plan, model
        self.widths = {pin: model.width(pin) for pin in plan.pins}
        self._readers = {pin: self._reader(pin) for pin in plan.watched}
        self._words = [self._word_reader(memory) for memory, _ in plan.writes]

    def _found(self, pin: Pin) -> bool:
        return self.widths[pin] == pin.width

    def _reader(self, pin: Pin) -> Callable[[], str]:
        return self._model.reader(pin) if self._found(pin) else lambda: "x" * pin.width

    def _word_reader(self, pin: Pin) -> Callable[[int], str]:
        return self._model.word_reader(pin) if self._found(pin) else lambda _: "x" * pin.width

    def _writer(self, pin: Pin) -> Callable[[int], None]:
        return self._model.writer(pin) if self._found(pin) else lambda _: None

    def power_on(self) -> Iterator[None]:
        self._model.set_clocks(0)
        for values in (self._plan.idle, self._plan.power_on):
            for pin, value in values.items():
                self._writer(pin)(value)
            yield

    def play(self, job: Job) -> Generator[None, None, Reply]:
        ticks = len(job.edges)
        changes: list[list[tuple[Callable[[int], None], int]]] = [[] for _ in range(ticks)]
        for pin, values in job.inputs.items():
            write = self._writer(pin)
            changed = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
            for tick, value in zip(changed.tolist(), values[changed].tolist(), strict=True):
                changes[tick].append((write, value))
        deposits: dict[int, list[tuple[Pin, int]]] = {}
        for tick, pin, value in job.deposits:
            deposits.setdefault(tick, []).append((pin, value))
        ports = [
            (word, theirs.tolist(), self._readers[address], "x" * memory.width)
            for word, theirs, (memory, address) in zip(
                self._words, job.addresses, self._plan.writes, strict=True
            )
        ]

        readers, set_clocks = list(self._readers.values()), self._model.set_clocks
        rows: list[str] = []
        words = [""] * ticks
        overwritten: list[str] = []
        for tick, rising in enumerate(job.edges.tolist()):
            for write, value in changes[tick]:
                write(value)
            yield
            rows.append("".join([read() for read in readers]))
            addresses = [port[2]() for port in ports] if ports else ()
            set_clocks(rising)
            yield
            for (word, theirs, _, nothing), own in zip(ports, addresses, strict=True):
                words[tick] += word(theirs[tick]) if theirs[tick] >= 0 else nothing
                words[tick] += word(int(own, 2)) if own.isdigit() else nothing
            if tick in deposits:
                overwritten += [self._readers[pin]() for pin, _ in deposits[tick]]
                for pin, value in deposits[tick]:
                    self._writer(pin)(value)
            set_clocks(0)

        watched = to_samples(rows, [pin.width for pin in self._readers])
        stored = list(to_samples(words, [pin.width for pin, _ in self._plan.writes for _ in "ab"]))
        return Reply(
            watched=dict(zip(self._readers, watched, strict=True)),
            words=list(zip(stored[::2], stored[1::2], strict=True)),
            overwritten=overwritten,
        )
