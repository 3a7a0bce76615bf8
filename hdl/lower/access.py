"""How a host that steps a design gets at an engine's state, between one tick and the next."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from twoflop.hdl.drivers.verdict import STOP
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.evaluation import Bits, reader
from twoflop.hdl.ir.lanes import Lanes, dtype_for
from twoflop.hdl.ir.node import Node
from twoflop.hdl.ir.reference import initial_contents, read_words

if TYPE_CHECKING:
    from twoflop.hdl.lower.engine import Engine

# The ticks that ran and, if the last of them asked to stop, each lane's `STOP` on that one.
Progressed = tuple[int, Lanes | None]


def first_stop(chunks: Iterable[Mapping[str, Lanes]], ticks: int) -> Progressed:
    """From what a run of so many ticks has recorded."""
    count = 0
    for chunk in chunks:
        if np.count_nonzero(stops := chunk[STOP]):
            row = int(stops.any(axis=1).argmax())
            return count + row + 1, stops[row]
        count += len(stops)
    return ticks, None


def stored_names(circuit: Circuit) -> list[str]:
    """Of the registers and RAMs."""
    rams = [each.name for each in circuit.memories if each.writes]
    return [each.name for each in circuit.registers] + rams


class StateAccess:
    """It works on any engine, and saves round trips. An engine may have a quicker one of its own.

    Call `sync` before using the engine in another way.
    """

    # So many calls for a single tick take as long as compiling one node of another circuit.
    calls_a_node = 1

    def __init__(
        self, engine: "Engine", circuit: Circuit, lanes: int, claim: Callable[[], None]
    ) -> None:
        """`circuit` is the harness's. `claim` makes the engine's device current."""
        self._engine, self._circuit, self._lanes, self._claim = engine, circuit, lanes, claim
        self._roms = {m.name: initial_contents(m)[None] for m in circuit.memories if not m.writes}
        self._readers: dict[Node, Callable[[], Bits]] = {}
        self._known: dict[str, Bits] = {}  # what was read or set since the last tick
        self._unsent: dict[str, Lanes] = {}

    def value(self, node: Node) -> Bits:
        """Of some logic of the harness's state."""
        if not (read := self._readers.get(node)):
            read = self._readers[node] = self._reader(node)
        return read()

    def _reader(self, node: Node) -> Callable[[], Bits]:
        return reader(node, self._lanes, self._register, self.word)

    def _register(self, name: str) -> Bits:
        if (bits := self._known.get(name)) is None:
            self._claim()
            bits = self._engine.read(name)
            bits = self._known[name] = bits.item() if self._lanes == 1 else bits
        return bits

    def _contents(self, memory: str) -> Lanes:
        if memory in self._roms:
            return self._roms[memory]
        if memory not in self._known:
            self._claim()
            self._known[memory] = self._engine.view(memory)
        contents: Lanes = self._known[memory]
        return contents

    def word(self, memory: str, address: Bits) -> Bits:
        """0 if the address is out of range."""
        contents = self._contents(memory)
        if self._lanes > 1:
            return read_words(contents, address)
        return contents.item(address) if address < contents.size else 0

    def store(self, register: str, bits: Bits) -> None:
        """An `int` goes to all lanes."""
        dtype = dtype_for(self._circuit.named[register].width)
        array = np.full(self._lanes, bits, dtype) if isinstance(bits, int) else bits
        self._known[register], self._unsent[register] = bits if self._lanes == 1 else array, array

    def store_word(self, ram: str, address: Bits, bits: Bits) -> None:
        """Does nothing if the address is out of range."""
        if ram not in self._unsent:
            self._known[ram] = self._unsent[ram] = self._contents(ram).copy()
        contents = self._unsent[ram]
        if self._lanes > 1:
            inside = np.flatnonzero(address < contents.shape[1])
            contents[inside, address[inside].astype(np.intp)] = bits[inside]
        elif address < contents.size:
            contents[0, address] = bits

    def sync(self) -> None:
        """Send what was stored, and forget what was read."""
        self._claim()
        for name, bits in self._unsent.items():
            self._engine.write(name, bits)
        self._unsent, self._known = {}, {}

    def snapshot(self) -> Mapping[str, Lanes]:
        """A copy of all registers and RAMs."""
        self.sync()
        return {name: self._engine.read(name) for name in stored_names(self._circuit)}

    def run(
        self, circuit: Circuit, ticks: int, inputs: Mapping[str, Lanes]
    ) -> list[dict[str, Lanes]]:
        """As `Engine.advance`."""
        self.sync()
        return list(self._engine.advance(circuit, ticks, inputs, lambda _: None))

    def repeat(self, circuit: Circuit, ticks: int, row: tuple[int, ...]) -> Progressed:
        """Run at least one of so many ticks, with one value of each input for all ticks and lanes.

        The circuit has no output but `STOP`. An engine that does not heed that runs all ticks.
        """
        inputs = {
            port.name: np.full((ticks, 1), value, dtype_for(port.width))
            for port, value in zip(circuit.inputs, row, strict=True)
        }
        return first_stop(self.run(circuit, ticks, inputs), ticks)
