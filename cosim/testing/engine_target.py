"""Runs a test's design on an engine."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from twoflop.cosim.simulate.backends import Workload
from twoflop.cosim.simulate.experiment import Experiment
from twoflop.cosim.testing.evaluation import reader
from twoflop.cosim.testing.target import Bits, Recording, SimulationTarget, Violation
from twoflop.hdl.drivers.probes import to_trace
from twoflop.hdl.drivers.stepped import SteppedHarness
from twoflop.hdl.drivers.stimulus import held_name
from twoflop.hdl.drivers.verdict import STOP
from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.integers import IntegerStepper, as_integers, integer_stepper
from twoflop.hdl.ir.lanes import Lanes, dtype_for, to_columns
from twoflop.hdl.ir.node import Node, walk
from twoflop.hdl.ir.reference import initial_contents, read_words
from twoflop.hdl.ir.trace import Trace

_MOST_WATCHES = 64  # each is a circuit that the engine compiles and keeps
_MOST_COUNTED = 4096
_FEWEST_AT_ONCE = 8  # ticks that are worth a copy of the state, on an engine that can run too far


class _Stored(NamedTuple):
    name: str
    address: Bits | None
    bits: Bits


_Event = _Stored | Sequence[int]  # or the edges of some steps; none, for settling after a write


def _ignore(ticks: int) -> None:
    """A test has no use for reports of progress."""


class EngineTarget(SimulationTarget):
    """It records nothing while it runs. A trace is made by running one lane again."""

    def __init__(
        self,
        experiment: Experiment,
        first_inputs: Mapping[str, Bits],
        stepped: SteppedHarness | None = None,
    ) -> None:
        self._backend = experiment.backend
        self.violation: Violation | None = None
        self._experiment, self._lanes = experiment, len(experiment.lanes)
        self._stepped = stepped or SteppedHarness(experiment.circuit, experiment.settings)
        self._nodes = len(walk(self._stepped.harness.circuit.nodes()))
        self._held = {name: held_name(name) for name in first_inputs}
        self._readers: dict[str, Callable[[], Bits]] = {}
        self._known: dict[str, Bits] = {}  # registers that were read or set since the last step
        self._words: dict[str, Lanes] = {}  # likewise memories
        self._unsent: dict[str, Lanes] = {}
        self._streams: dict[int, dict[str, Lanes]] = {}  # of single steps, by their edges
        self._log: list[_Event] = []
        self._open()
        for name, bits in first_inputs.items():
            self._store(self._held[name], bits)
        self._settle()
        self._start, self._log = self._state(), []

    def _open(self) -> None:
        experiment, harness = self._experiment, self._stepped.harness
        self._backend.plan(Workload(harness, harness.circuit, self._lanes))
        if self._lanes > (most := self._backend.capacity(harness)):
            raise InputError(
                f"{self._lanes:,} lanes of '{experiment.circuit.name}' do not fit at once",
                advice=f"A test on the {self._backend.engine} engine has at most {most:,}.",
            )
        self._backend.claim()
        self._engine = self._backend.make(harness, experiment.lanes, experiment.seed)
        self._circuits: dict[tuple[Node, ...], Circuit] = {(): harness.circuit}
        roms = (each for each in harness.circuit.memories if not each.writes)
        self._roms = {each.name: initial_contents(each)[None] for each in roms}
        self._waited = Counter[tuple[Node, ...]]()

    def close(self) -> None:
        self._backend.claim()
        self._engine.release()

    def _register(self, name: str) -> Bits:
        if (bits := self._known.get(name)) is None:
            self._backend.claim()
            bits = self._engine.read(name)
            bits = self._known[name] = bits.item() if self._lanes == 1 else bits
        return bits

    def _contents(self, name: str) -> Lanes:
        if name in self._roms:
            return self._roms[name]
        if name not in self._words:
            self._backend.claim()
            self._words[name] = self._engine.view(name)
        return self._words[name]

    def read(self, name: str) -> Bits:
        if name not in self._readers:
            node = self._stepped.shown[name]
            self._readers[name] = reader(node, self._lanes, self._register, self.read_word)
        return self._readers[name]()

    def read_word(self, memory: str, address: Bits) -> Bits:
        contents = self._contents(memory)
        if self._lanes > 1:
            return read_words(contents, address)
        return contents.item(address) if address < contents.size else 0

    def _store(self, register: str, bits: Bits) -> None:
        width = self._stepped.harness.circuit.named[register].width
        self._known[register] = bits
        self._unsent[register] = np.array([bits], dtype_for(width)) if self._lanes == 1 else bits
        self._log.append(_Stored(register, None, bits))

    def write(self, name: str, bits: Bits) -> None:
        self._store(register := self._held.get(name, name), bits)
        if register in self._stepped.acts_at_once:
            self._settle()

    def write_word(self, memory: str, address: Bits, bits: Bits) -> None:
        if memory in self._roms:
            self._make_writable(memory)
        if memory not in self._unsent:
            self._words[memory] = self._unsent[memory] = self._contents(memory).copy()
        contents = self._words[memory]
        if self._lanes > 1:
            inside = np.flatnonzero(address < contents.shape[1])
            contents[inside, address[inside].astype(np.intp)] = bits[inside]
        elif address < contents.size:
            contents[0, address] = bits
        self._log.append(_Stored(memory, address, bits))
        if memory in self._stepped.acts_at_once:
            self._settle()

    def _make_writable(self, rom: str) -> None:
        """A ROM is stored once for all lanes, so the state moves to an engine with a RAM."""
        state = self._state()
        self._stepped.make_writable(rom)
        self.close()
        self._open()
        self._unsent, self._words = state, {}
        self._send()

    def _send(self) -> None:
        self._backend.claim()
        for name, bits in self._unsent.items():
            self._engine.write(name, bits)
        self._unsent = {}

    def _state(self) -> dict[str, Lanes]:
        self._send()
        circuit = self._stepped.harness.circuit
        names = [each.name for each in circuit.registers]
        names += (each.name for each in circuit.memories if each.writes)
        return {name: self._engine.read(name) for name in names}

    def _inputs(self, edges: Sequence[int]) -> dict[str, Lanes]:
        if len(edges) > 1:
            return self._stepped.streams(edges)
        if edges[0] not in self._streams:
            self._streams[edges[0]] = self._stepped.streams(edges)
        return self._streams[edges[0]]

    def _run(self, circuit: Circuit, edges: Sequence[int]) -> tuple[int, Lanes | None]:
        """The steps up to the first that asks to stop, with what each lane said on that one."""
        self._send()
        self._known, self._words, count = {}, {}, 0
        chunks = list(self._engine.advance(circuit, len(edges), self._inputs(edges), _ignore))
        self._chunks = chunks
        for chunk in chunks:
            if np.count_nonzero(stops := chunk[STOP]):
                row = int(stops.any(axis=1).argmax())
                return count + row + 1, stops[row]
            count += len(stops)
        return len(edges), None

    def _note_stop(self, stops: Lanes, settling: bool = False) -> None:
        self.has_printed |= self._stepped.printed(stops)
        for index, monitor in self._stepped.broken(stops):
            # A check that has no clock looks at the rows of a trace, not between two writes.
            if monitor.clock or not settling:
                self.violation = self.violation or Violation(self._experiment.lanes[index], monitor)
                return

    def _settle(self) -> None:
        _, stops = self._run(self._circuits[()], [0])
        self._log.append(())
        if stops is not None:
            self._note_stop(stops, settling=True)

    def _circuit_for(self, watched: tuple[Node, ...]) -> Circuit | None:
        """Compiles a watch into the circuit, once single steps have cost about as much."""
        if watched not in self._circuits and len(self._circuits) <= _MOST_WATCHES:
            if len(self._waited) > _MOST_COUNTED:
                self._waited.clear()
            self._waited[watched] += 1
            if self._waited[watched] > self._nodes:
                self._circuits[watched] = self._stepped.watching(watched)
        return self._circuits.get(watched)

    def advance(self, edges: Sequence[int], watched: tuple[Node, ...]) -> int:
        circuit = self._circuit_for(watched) if len(edges) > 1 else None
        may_overrun = circuit and circuit.outputs and not self._engine.stops_early
        if not circuit or (may_overrun and len(edges) < _FEWEST_AT_ONCE):
            circuit, edges, may_overrun = self._circuits[()], edges[:1], False
        before = self._state() if may_overrun else {}
        count, stops = self._run(circuit, edges)
        if may_overrun and count < len(edges):
            self._unsent = before
            self._run(circuit, edges[:count])
        self._log.append(edges[:count])
        if stops is not None:
            self._note_stop(stops)
        return count

    def probed(self, steps: int) -> dict[str, Lanes]:
        """The harness's outputs on the steps of the last `advance`, [step, lane]."""
        first, *others = self._chunks
        return {
            name: (np.concatenate([rows, *(each[name] for each in others)]) if others else rows)[
                :steps
            ]
            for name, rows in first.items()
        }

    def recorded(self) -> Recording:
        start, log = self._start, self._log
        self._start, self._log = self._state(), []
        return partial(self._replayed, start, log)

    @cached_property
    def _replay(self) -> tuple[dict[str, int], IntegerStepper]:
        circuit = self._stepped.recorded
        names = [each.name for each in circuit.registers] + [each.name for each in circuit.memories]
        return {name: at for at, name in enumerate(names)}, integer_stepper(circuit, names)

    def _replayed(self, start: Mapping[str, Lanes], log: Sequence[_Event], lane: int) -> Trace:
        circuit, index = self._stepped.recorded, self._experiment.lanes.index(lane)
        places, run = self._replay
        roms = {each.name: initial_contents(each) for each in circuit.memories if not each.writes}
        state = [
            as_integers(
                start[name][index : index + 1].copy() if name in start else roms[name][None]
            )
            for name in places
        ]
        bits, rows = [self._stepped.edges.index(port.name) for port in circuit.inputs], []
        for event in log:
            if isinstance(event, _Stored):
                address, word = (
                    each if each is None or self._lanes == 1 else int(each[index])
                    for each in (event.address, event.bits)
                )
                if address is None:
                    state[places[event.name]] = word
                elif address < len(words := state[places[event.name]]):
                    words[address] = word
            else:
                made = run(state, ([edges >> bit & 1 for bit in bits] for edges in event or [0]))
                rows += made if event else []
        columns = to_columns(rows, {port.name: port.width for port in circuit.outputs})
        return to_trace(self._experiment.circuit, columns, 0, range(lane, lane + 1), 1.0)
