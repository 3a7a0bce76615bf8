"""Tells in words and waves what a script does to a design."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twoflop.cosim.hunt.counterexample import PICOSECOND, Counterexample, Stop
from twoflop.cosim.hunt.setup import Setup
from twoflop.cosim.simulate.activity import bit_ranges
from twoflop.hdl.crossings.analysis import Crossing, Verdict
from twoflop.hdl.drivers.stimulus import resting_values
from twoflop.hdl.errors import Location, describe
from twoflop.hdl.formats.waves import Wave, draw_waves
from twoflop.hdl.ir.circuit import Input, InputKind, Memory, Output, Register, nodes_in
from twoflop.hdl.ir.lanes import Lanes
from twoflop.hdl.ir.meaning import as_signed
from twoflop.hdl.ir.node import sources
from twoflop.hdl.ir.trace import Trace
from twoflop.hdl.model.metastability import open_to_doubt

_WAVE_TICKS = 32
_MOST_WAVES = 14
_MOST_EVENTS = 8  # of one kind


@dataclass(frozen=True)
class _Event:
    tick: int
    text: str
    places: tuple[Location | None, ...] = ()


def bit_list(bits: Iterable[int]) -> str:
    """As in `bit 3` or `bits 0, 4-7`."""
    numbers = list(bits)
    texts = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in bit_ranges(numbers))
    return f"bit{'s' * (len(numbers) > 1)} {', '.join(texts)}"


def set_bits(value: int) -> list[int]:
    return [index for index in range(value.bit_length()) if value >> index & 1]


class FailureReport:
    """Watches a script's traces go by, and keeps the signals that explain its end."""

    def __init__(self, setup: Setup, script: Counterexample, stop: Stop | None) -> None:
        self._circuit, self._script, self._stop = setup.circuit, script, stop
        self._ticks = stop.tick + 1 if stop else script.ticks
        self._resets = {p.name: 1 for p in self._circuit.inputs if p.kind is InputKind.RESET}
        self._resets |= setup.settings.reset
        self._states = {each.register: each.states for each in self._circuit.state_machines}
        self._crossings = open_to_doubt(setup.circuit, setup.settings) if script.doubts else []
        rests = resting_values(setup.circuit, setup.settings)
        stirred = {name: rows[: self._ticks] != rests[name] for name, rows in script.inputs.items()}
        # A testbench's random bits mean little to a reader, who knows the ports that they drive.
        # With each port, whether it starts away from rest; None if a testbench drives it.
        self._ports = {
            port.name: bool(stirred[port.name][0]) if port.name in stirred else None
            for port in self._circuit.inputs
            if port.kind is not InputKind.RANDOM and (port.driver or port.name in stirred)
        }
        read = sources(nodes_in(stop.monitor)) if stop else []
        random = {port.name for port in self._circuit.inputs if port.kind is InputKind.RANDOM}
        self._checked = [n for n in read if n in self._circuit.named and n not in random]
        self._outputs = {o.name: o for o in self._circuit.outputs if o.width}
        self._items: dict[str, Input | Register | Output] = {**self._outputs}
        self._items |= {each.name: each for each in self._circuit.inputs}
        self._items |= {each.name: each for each in self._circuit.registers}
        self._crossed = self._crossed_late()
        kept = [*self._ports, *self._checked, *self._states, *self._crossed, *self._outputs]
        kept += [each.source for each in self._crossings]
        self._parts: dict[str, list[Lanes]] = {name: [] for name in kept}
        self._captures: list[tuple[int, str, int, int]] = []  # tick, register, exact, chosen

    def _crossed_late(self) -> list[str]:
        late = [name for name, rows in self._script.late.items() if rows.any()]
        seconds = {each.first: each.second for each in self._circuit.synchronizers}
        return [
            name
            for each in self._crossings
            if each.target in late
            for name in (each.source, each.target, seconds.get(each.target))
            if name
        ]

    def _worth_showing(self, window: slice) -> list[str]:
        """In the order in which things flow: ports in, states, crossings, and what was checked."""

        def moving(names: Iterable[str]) -> list[str]:
            return [name for name in names if len(set(self._series(name)[window].tolist())) > 1]

        checked = [name for name in self._checked if name in self._items]
        crossed = [name for name in self._crossed if name in self._items]
        own = [name for name in checked if not getattr(self._items[name], "bench", False)]
        ports = list(dict.fromkeys(name for _, name in self._changes))
        states, outputs = moving(self._states), moving(self._outputs)
        by_weight = [*crossed[:6], *own[:4], *ports[:4], *states[:2], *outputs[:3], *checked]
        kept = list(dict.fromkeys([*by_weight, *ports, *states, *outputs]))[:_MOST_WAVES]
        in_order = dict.fromkeys([*ports, *states, *crossed, *outputs, *checked])
        return [name for name in in_order if name in kept]

    def watch(self, traces: Iterable[Trace]) -> Iterator[Trace]:
        for trace in traces:
            signals = {**trace.outputs, **trace.inputs, **trace.registers}
            for name in self._parts.keys() & signals.keys():
                self._parts[name].append(signals[name][:, 0])
            for name, doubt in trace.doubts.items():
                exact, chosen = doubt.exact[:, 0], doubt.chosen[:, 0]
                self._captures += [
                    (trace.first_tick + row, name, int(exact[row]), int(chosen[row]))
                    for row in np.flatnonzero(exact != chosen).tolist()
                ]
            yield trace

    @cached_property
    def _changes(self) -> list[tuple[int, str]]:
        changes = []
        for name, is_stirred in self._ports.items():
            rows = self._series(name)
            at_start = rows[0] != 0 if is_stirred is None else is_stirred
            ticks = np.flatnonzero(np.r_[at_start, rows[1:] != rows[:-1]])
            changes += [(tick, name) for tick in ticks.tolist()]
        return changes

    @property
    def input_changes(self) -> int:
        return len(self._changes)

    @property
    def late_bits(self) -> int:
        return sum((exact ^ chosen).bit_count() for *_, exact, chosen in self._captures)

    def _series(self, name: str) -> Lanes:
        self._parts[name] = [np.concatenate(self._parts[name])]
        return self._parts[name][0]

    def _spell(self, name: str, bits: int) -> str:
        item, states = self._items[name], self._states.get(name, ())
        if bits < len(states):
            return states[bits]
        if item.width > 16:
            return hex(bits)
        return str(as_signed(bits, item.width) if item.signed else bits)

    def _change_in_doubt(self, crossing: Crossing, tick: int) -> str | None:
        """What its source had just done, if that was in doubt on this tick."""
        script, source, writer = self._script, crossing.source, crossing.source_clock or ""
        doubts = script.doubts.get((crossing.target_clock, writer))
        edges = np.flatnonzero(script.edges[writer][:tick])
        if doubts is None or not doubts[tick] or not len(edges):
            return None
        change = "was written"
        if not isinstance(self._circuit.named[source], Memory):
            old, new = (
                self._spell(source, int(self._series(source)[t])) for t in (edges[-1], tick)
            )
            change = f"went from {old} to {new}" * (old != new)
        nanoseconds = int(script.intervals[edges[-1] + 1 : tick + 1].sum()) * PICOSECOND * 1e9
        return change and f"'{source}' {change} on '{writer}', {nanoseconds:.3g} ns before"

    def _causes(self, crossings: Iterable[Crossing], tick: int) -> tuple[str, tuple[Location, ...]]:
        changes = {each: text for each in crossings if (text := self._change_in_doubt(each, tick))}
        places = tuple(place for each in changes for place in each.path)
        return "; ".join(dict.fromkeys(changes.values())), places

    def _late_events(self) -> Iterator[_Event]:
        firsts = {each.first: each.name for each in self._circuit.synchronizers}
        for tick, name, exact, chosen in sorted(self._captures)[-_MOST_EVENTS:]:
            register, bits = self._circuit.named[name], set_bits(exact ^ chosen)
            assert isinstance(register, Register)
            what = f"the synchronizer '{firsts[name]}'" if name in firsts else f"'{name}'"
            what = f"{bit_list(bits)} of {what}" if register.width > 1 else what
            cause, places = self._causes((c for c in self._crossings if c.target == name), tick)
            text = (
                f"{what} on '{register.clock}' {'were' if len(bits) > 1 else 'was'} caught late,"
                f" giving {self._spell(name, chosen)} in place of {self._spell(name, exact)}"
            )
            yield _Event(tick, f"{text}:\n{cause}" if cause else text, places)

    def _input_events(self) -> Iterator[_Event]:
        resets = [each for each in self._changes if each[1] in self._resets]
        others = [each for each in self._changes if each[1] not in self._resets]
        for tick, name in sorted(resets)[-_MOST_EVENTS:]:
            is_active = self._series(name)[tick] == self._resets[name]
            yield _Event(tick, f"the reset '{name}' is {'applied' if is_active else 'released'}")
        for tick, name in others if len(others) <= _MOST_EVENTS else ():
            yield _Event(
                tick, f"'{name}' becomes {self._spell(name, int(self._series(name)[tick]))}"
            )

    def _events(self) -> Iterator[_Event]:
        for name, value in self._script.initial.items():
            register = self._circuit.named[name]
            if isinstance(register, Register) and value != register.init:
                text = f"'{name}' has no initial value, and starts at {self._spell(name, value)}"
                yield _Event(0, text, (register.place,))
        yield from self._input_events()
        yield from self._late_events()
        if stop := self._stop:
            granted = (c for c in self._crossings if c.verdict is Verdict.GRANTED)
            cause, places = self._causes(
                (c for c in granted if c.source in self._checked), stop.tick
            )
            if cause:
                yield _Event(stop.tick, f"data is in doubt:\n{cause}", places)
            text = "the check {!r} fails" if stop.is_failure else "the assumption {!r} is broken"
            yield _Event(stop.tick, text.format(stop.monitor.name), (stop.monitor.place,))

    def _clocks(self) -> Iterator[str]:
        mhz = self._script.mhz
        if len(mhz) > 1:
            each = ", ".join(f"'{clock}' at {value:.5g} MHz" for clock, value in mhz.items())
            ratios = ":".join(f"{value / min(mhz.values()):.4g}" for value in mhz.values())
            yield f"clocks: {each}, a ratio of {ratios}"

    def _waves(self) -> str:
        ticks = range(self._ticks)[-_WAVE_TICKS:]
        window, edges = slice(ticks.start, ticks.stop), self._script.edges
        waves = [
            Wave(clock, [" ↑"[edge] for edge in rows[window]], True)
            for clock, rows in edges.items()
            if len(edges) > 1
        ]
        if self._captures:
            late = {tick for tick, *_ in self._captures}
            waves.append(Wave("caught late", [" *"[tick in late] for tick in ticks], True))
        for name in self._worth_showing(window):
            item = self._items[name]
            is_bit = item.width == 1 and not item.signed and name not in self._states
            texts = [self._spell(name, bits) for bits in self._series(name)[window].tolist()]
            waves.append(Wave(name, texts, is_bit))
        return draw_waves(ticks, waves) if waves else ""

    def text(self) -> str:
        """Once all the traces have gone by."""
        lines, told = list(self._clocks()), set[Location | None]()
        if len(self._captures) > _MOST_EVENTS:
            lines.append(f"the last {_MOST_EVENTS} of {len(self._captures):,} late captures follow")
        for event in sorted(self._events(), key=lambda event: event.tick):
            summary = f"tick {event.tick}: " + event.text.replace("\n", "\n  ")
            is_last = len(event.places) == 1
            lines.append(describe(summary, [p for p in event.places if is_last or p not in told]))
            told.update(event.places)
        return "\n".join([*lines, "", self._waves()]).rstrip("\n")
