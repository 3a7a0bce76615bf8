"""`twoflop check`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Real
from typing import TYPE_CHECKING, Annotated

from click.exceptions import Exit

from twoflop.cli.options import (
    Asynchronous,
    ClockPorts,
    DesignGroup,
    Json,
    PortClock,
    Related,
    RunGroup,
    Sdc,
    Waive,
)
from twoflop.cli.output import complain, print_json, print_table, say
from twoflop.cli.parameters import Option
from twoflop.cli.runs import load_run
from twoflop.hdl.errors import DesignError, counted

if TYPE_CHECKING:
    from twoflop.hdl.crossings.analysis import CrossingPath
    from twoflop.hdl.ir.circuit import Circuit
    from twoflop.hdl.passes.review import Review

_SIGNALS_SHOWN = 6
_ROWS_SHOWN = 20


def check(
    design: DesignGroup,
    strict: Annotated[
        bool,
        Option("--strict", help="Unregistered outputs and an import's bad crossings are errors."),
    ] = False,
    clock: ClockPorts = None,
    port_clock: PortClock = None,
    async_: Asynchronous = None,
    related: Related = None,
    waive: Waive = None,
    sdc: Sdc = None,
    all_warnings: Annotated[
        bool, Option("--all-warnings", help="List every warning and crossing, with no grouping.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check the crossing rules; list surfaces and crossings."""
    from twoflop.hdl.model.options import annotated
    from twoflop.hdl.passes.problem import Problem
    from twoflop.hdl.passes.review import Review, review

    run = RunGroup(
        clock=clock, port_clock=port_clock, async_=async_, related=related, waive=waive, sdc=sdc
    )
    try:
        _, circuit, options = load_run(design.source(clock), run)
        circuit = annotated(circuit, options)
        _require_settling(circuit)
    except DesignError as error:
        found = Review(problems=(Problem(str(error), is_error=True),))
    else:
        found = review(circuit, strict)
        if not as_json:
            _print_tables(circuit, options["clocks"], found, all_warnings)
    _print_problems(found, all_warnings)
    if as_json:
        print_json(
            {
                "errors": found.errors,
                "warnings": found.warnings,
                "crossings": [_crossing_json(crossing) for crossing in found.crossings],
                "surfaces": {
                    use.name: {"bits": use.bits, "signals": use.signals} for use in found.surfaces
                },
                "unregistered": [output.name for output in found.unregistered],
                "skipped": [each.as_json() for each in found.skipped],
            }
        )
    else:
        counts = [counted(len(found.errors), "error"), counted(len(found.warnings), "warning")]
        if found.skipped:
            counts.append(f"{counted(len(found.skipped), 'assertion')} skipped")
        say(", ".join(counts))
    raise Exit(DesignError.exit_status if found.errors else 0)


def _require_settling(circuit: "Circuit") -> None:
    """Only lowering time shows a loop of open latches, or a clock that depends on itself."""
    from twoflop.hdl.crossings.domains import has_derived_clocks
    from twoflop.hdl.model.options import settings_for
    from twoflop.hdl.model.system import transition_system

    if has_derived_clocks(circuit):
        first = circuit.clocks[0].name
        inputs = tuple(replace(port, clock=port.clock or first) for port in circuit.inputs)
        circuit = replace(circuit, inputs=inputs)
        transition_system(circuit, settings_for(circuit, {"aperture": 0}))


def _print_problems(found: "Review", all_warnings: bool) -> None:
    from twoflop.hdl.passes.problem import describe_group, grouped

    for label, is_error in (("warning", False), ("error", True)):
        problems = [each for each in found.problems if each.is_error == is_error]
        for group in [[each] for each in problems] if all_warnings else grouped(problems):
            complain(label, describe_group(group, _ROWS_SHOWN))


def _crossing_json(crossing: "CrossingPath") -> dict[str, object]:
    return {
        "source": crossing.source,
        "source_clock": crossing.source_clock,
        "target": crossing.target,
        "target_clock": crossing.target_clock,
        "verdict": crossing.verdict.value,
        "path": [asdict(place) for place in crossing.path],
        "reason": crossing.waiver.reason if crossing.waiver else None,
    }


def _print_tables(
    circuit: "Circuit", given: Mapping[str, object], found: "Review", all_rows: bool
) -> None:
    mhz = {each.name: given.get(each.name, each.mhz) for each in circuit.clocks}
    clocks = [name + (f" at {f:g} MHz" if isinstance(f, Real) else "") for name, f in mhz.items()]
    say(f"{circuit.name}, with {counted(len(clocks), 'clock')}: {', '.join(clocks)}\n")

    rows = [("Surface", "Bits", "Signals")]
    for use in found.surfaces:
        more = len(use.signals) - _SIGNALS_SHOWN
        names = ", ".join(use.signals[:_SIGNALS_SHOWN]) + f" and {more:,} more" * (more > 0)
        rows.append((use.name, f"{use.bits:,}", names))
    print_table(rows)
    say()

    if found.crossings:
        print_table(_crossing_rows(found.crossings, all_rows))
        say()
    if count := sum(each.needs_proof for each in found.crossings):
        need = "needs" if count == 1 else "need"
        say(f"{counted(count, 'crossing')} {need} a proof, which `twoflop cdc` tries to give.\n")
    if found.unregistered:
        outputs = [(each.name, str(each.place or "")) for each in found.unregistered]
        if not all_rows and (more := len(outputs[_ROWS_SHOWN:])):
            outputs[_ROWS_SHOWN:] = [(f"and {more:,} more", "")]
        print_table([("Unregistered output", "Place"), *outputs])
        say()
    if found.skipped:
        say(*(f"  skipped {each}" for each in found.skipped))
        say()


def _crossing_rows(crossings: "Sequence[CrossingPath]", all_rows: bool) -> list[tuple[str, ...]]:
    """One row for each crossing or, if they are many, for each pair of clocks and verdict."""
    rows = [
        (
            f"{each.source} -> {each.target}",
            f"{each.source_clock or '(outside)'} -> {each.target_clock}",
            each.verdict.value + (f": {each.waiver.reason}" if each.waiver else ""),
            " ".join(map(str, each.path)),
        )
        for each in crossings
    ]
    if all_rows or len(rows) <= _ROWS_SHOWN:
        return [("Crossing", "Clocks", "Verdict", "Path"), *rows]
    counts = Counter(row[1:3] for row in rows)
    return [("Crossings", "Clocks", "Verdict"), *((f"{n:,}", *key) for key, n in counts.items())]
