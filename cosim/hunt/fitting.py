"""Fits a failure file to a design that may have changed since, and says what did not fit."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from twoflop.cosim.hunt.candidates import gray_codes
from twoflop.cosim.hunt.counterexample import TABLES, Counterexample
from twoflop.cosim.hunt.failure_file import FailureFile
from twoflop.hdl.drivers.stimulus import resting_values
from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.circuit import Circuit, Input, InputKind
from twoflop.hdl.ir.lanes import Lanes, to_bits
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.model.choices import ChoiceKind
from twoflop.hdl.model.gray import gray_ports, idle_values
from twoflop.hdl.model.metastability import WRITE_PARTS, write_part
from twoflop.hdl.model.options import RunOptions, annotated, settings_for


@dataclass(frozen=True)
class Fitted:
    options: RunOptions
    script: Counterexample
    notes: tuple[str, ...]


def _listed(names: Iterable[str], text: str) -> Iterator[str]:
    if names := sorted(names):
        yield text.format(", ".join(map(repr, names)))


def _require_clocks(script: Counterexample, circuit: Circuit) -> None:
    own = [clock.name for clock in circuit.free_clocks]
    if set(own) != script.edges.keys() and max(len(own), len(script.edges)) > 1:
        raise InputError(
            f"the failure has the clocks {', '.join(script.edges)},"
            f" and '{circuit.name}' has {', '.join(own)}",
            advice="Hunt again, or rename them in the file.",
        )


def _retimed(
    script: Counterexample, rows: Lanes, edges: Mapping[str, Lanes], intervals: Lanes
) -> Counterexample:
    """With a tick for each of `rows`, which has that row's inputs, and these edges.

    Where a row comes twice, only the second has its doubts.
    """
    is_own = np.r_[rows[1:] != rows[:-1], True]
    tables = {
        kind: {name: each[rows] for name, each in script.table(kind).items()} for kind in TABLES
    }
    doubts = {pair: each[rows] for pair, each in script.doubts.items()}
    for table in (doubts, tables[ChoiceKind.LATE], tables[ChoiceKind.EARLY]):
        for each in table.values():
            each[~is_own] = 0
    return replace(script, intervals=intervals, edges=edges, doubts=doubts).with_tables(tables)


def _with_edges_of(script: Counterexample, circuit: Circuit) -> Counterexample:
    """Without the falls that the design no longer uses, and with those that it now does."""
    two_edged = frozenset(each.name for each in circuit.free_clocks if each.two_edged)
    if gone := script.two_edged - two_edged:
        edges = {c: each * ~(script.falls(c) & (c in gone)) for c, each in script.edges.items()}
        rows = np.flatnonzero(sum(edges.values()))
        intervals = np.diff(np.cumsum(script.intervals)[rows], prepend=np.uint64(0))
        script = _retimed(script, rows, {c: each[rows] for c, each in edges.items()}, intervals)
    if new := two_edged - script.two_edged:
        # Each falls just before it rises again, so that its rise stays its latest edge until then.
        falls = {c: each * (np.cumsum(each) > 1) * (c in new) for c, each in script.edges.items()}
        counts = 1 + (sum(falls.values()) > 0)
        rows = np.repeat(np.arange(script.ticks), counts)
        is_fall = np.r_[rows[1:] == rows[:-1], False]
        edges = {
            c: np.where(is_fall, falls[c][rows], each[rows]) for c, each in script.edges.items()
        }
        intervals = np.maximum(script.intervals // np.asarray(counts, np.uint64), 1)[rows]
        script = _retimed(script, rows, edges, intervals)
    return replace(script, two_edged=two_edged)


def _with_gray_codes(script: Counterexample, circuit: Circuit) -> Counterexample:
    """Version 1 has a step for each tick, which counts if the port's clock rises."""
    inputs, idle = dict(script.inputs), idle_values(circuit)
    for name in gray_ports(circuit) & inputs.keys():
        port = circuit.named[name]
        assert isinstance(port, Input) and port.clock
        steps = to_bits(inputs[name], 1) * script.edges[port.clock]
        inputs[name] = gray_codes(idle[name], steps, port.width)
    return replace(script, inputs=inputs)


def _options(old: RunOptions, script: Counterexample, ports: Collection[str]) -> RunOptions:
    """Those of the file that still apply, but for the held ports."""

    def matches(pattern: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for name in ports)

    return {
        "reset": {
            n: level for n, level in old["reset"].items() if n in script.inputs and n in ports
        },
        "port_clock": {
            pattern: clock
            for pattern, clock in old["port_clock"].items()
            if clock in script.edges and matches(pattern)
        },
        "waive": old["waive"],
        "asynchronous": list(filter(matches, old.get("asynchronous", ()))),
        "related": old.get("related", ()),
        "stops": [clock for clock in old.get("stops", ()) if clock in script.edges],
    }


def fitted(failure: FailureFile, circuit: Circuit) -> Fitted:
    script, old = failure.script, failure.options
    _require_clocks(script, circuit)
    if len(circuit.free_clocks) == 1:
        clock, [edges], [mhz] = (
            circuit.free_clocks[0].name,
            script.edges.values(),
            script.mhz.values(),
        )
        two_edged = frozenset([clock] if script.two_edged else [])
        script = replace(
            script, edges={clock: edges}, mhz={clock: mhz}, doubts={}, two_edged=two_edged
        )
    ports = {port.name: port for port in circuit.inputs if not port.driver}
    options = _options(old, script, [port.name for port in circuit.inputs])
    options["reset"] = {name: level for name, level in options["reset"].items() if name in ports}
    circuit = annotated(circuit, options)
    if any(clock.related_to for clock in circuit.clocks):
        options["clocks"] = script.mhz
    if failure.gray_steps:
        script = _with_gray_codes(script, circuit)
    script = _with_edges_of(script, circuit)

    given: dict[str, Lanes] = {
        name: np.array([value], object) for name, value in old["hold"].items()
    }
    given |= script.inputs
    used = {name: to_bits(given[name], port.width) for name, port in ports.items() if name in given}
    new = {name: port for name, port in ports.items() if name not in given and port.width}
    rests = resting_values(circuit, settings_for(circuit, options))
    options["hold"] = {
        name: int(rows[0]) for name, rows in used.items() if name not in script.inputs
    }
    options["hold"] |= {  # type: ignore[operator]
        name: rests[name] for name, port in new.items() if port.kind is not InputKind.RANDOM
    }

    widths = {name: item.width for name, item in circuit.named.items()}
    widths |= {
        write_part(memory.name, number, part): getattr(write, part).width
        for memory in circuit.memories
        for number, write in enumerate(memory.writes)
        for part in WRITE_PARTS
    }
    late, early, pulses = (
        {name: to_bits(rows, widths[name]) for name, rows in table.items() if name in widths}
        for table in (script.late, script.early, script.pulses)
    )
    registers = {each.name: each for each in circuit.registers}
    initial = {
        name: each.init | value & each.unset & ones(each.width)
        for name, value in script.initial.items()
        if (each := registers.get(name)) and each.unset
    }
    missing = [n for n in given.keys() - used.keys() if given[n].any()]
    notes = (
        *_listed([*missing, *script.pulses.keys() - pulses.keys()], "the design has no input {}"),
        *_listed(new, "the file has no values for {}, left at rest"),
        *_listed((n for n in used if (used[n] != given[n]).any()), "values were cut to fit {}"),
        *_listed(script.late.keys() - late.keys(), "the design has no register {} to catch late"),
        *_listed(script.early.keys() - early.keys(), "the design has no signal {} to glitch"),
    )
    inputs = {name: rows for name, rows in used.items() if name in script.inputs}
    script = replace(script, inputs=inputs, late=late, early=early, pulses=pulses, initial=initial)
    return Fitted(options, script, notes)
