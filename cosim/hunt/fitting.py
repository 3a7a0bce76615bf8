"""Fits a failure file to a design that may have changed since, and says what did not fit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from twoflop.cosim.hunt.counterexample import Counterexample
from twoflop.cosim.hunt.failure_file import FailureFile
from twoflop.hdl.drivers.stimulus import resting_values
from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.circuit import Circuit, InputKind
from twoflop.hdl.ir.lanes import Lanes, to_bits
from twoflop.hdl.ir.meaning import ones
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
    own = [clock.name for clock in circuit.clocks]
    if set(own) != script.edges.keys() and max(len(own), len(script.edges)) > 1:
        raise InputError(
            f"the failure has the clocks {', '.join(script.edges)},"
            f" and '{circuit.name}' has {', '.join(own)}",
            advice="Hunt again, or rename them in the file.",
        )


def fitted(failure: FailureFile, circuit: Circuit) -> Fitted:
    script, old = failure.script, failure.options
    _require_clocks(script, circuit)
    if len(circuit.clocks) == 1:
        clock, [edges], [mhz] = circuit.clocks[0].name, script.edges.values(), script.mhz.values()
        script = replace(script, edges={clock: edges}, mhz={clock: mhz}, doubts={})
    ports = {port.name: port for port in circuit.inputs if not port.driver}
    given: dict[str, Lanes] = {
        name: np.array([value], object) for name, value in old["hold"].items()
    }
    given |= script.inputs
    used = {name: to_bits(given[name], port.width) for name, port in ports.items() if name in given}
    options: RunOptions = {
        "reset": {
            name: level
            for name, level in old["reset"].items()
            if name in script.inputs.keys() & used.keys()
        },
        "port_clock": {
            pattern: clock
            for pattern, clock in old["port_clock"].items()
            if clock in script.edges and any(n == pattern or fnmatchcase(n, pattern) for n in ports)
        },
        "waive": old["waive"],
    }
    new = {name: port for name, port in ports.items() if name not in given and port.width}
    rests = resting_values(circuit, settings_for(annotated(circuit, options), options))
    options["hold"] = {
        name: int(rows[0]) for name, rows in used.items() if name not in script.inputs
    }
    options["hold"] |= {  # type: ignore[operator]
        name: rests[name] for name, port in new.items() if port.kind is not InputKind.RANDOM
    }

    registers = {each.name: each for each in circuit.registers}
    late = {name: rows for name, rows in script.late.items() if name in registers}
    initial = {
        name: each.init | value & each.unset & ones(each.width)
        for name, value in script.initial.items()
        if (each := registers.get(name)) and each.unset
    }
    notes = (
        *_listed(
            (n for n in given.keys() - used.keys() if given[n].any()), "the design has no input {}"
        ),
        *_listed(new, "the file has no values for {}, left at rest"),
        *_listed((n for n in used if (used[n] != given[n]).any()), "values were cut to fit {}"),
        *_listed(script.late.keys() - late.keys(), "the design has no register {} to catch late"),
    )
    script = replace(
        script,
        inputs={name: rows for name, rows in used.items() if name in script.inputs},
        late={name: to_bits(rows, registers[name].width) for name, rows in late.items()},
        initial=initial,
    )
    return Fitted(options, script, notes)
