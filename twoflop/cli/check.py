"""`twoflop check`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from twoflop.cli.options import DesignGroup, Json, PortClock, RunGroup, Waive
from twoflop.cli.output import complain, print_json, print_table, say
from twoflop.hdl.errors import DesignError, counted

if TYPE_CHECKING:
    from twoflop.hdl.ir.circuit import Circuit
    from twoflop.hdl.passes.crossings import Crossing
    from twoflop.hdl.passes.review import Review

_SIGNALS_SHOWN = 6


def check(
    design: DesignGroup,
    strict: Annotated[
        bool,
        Option("--strict", help="Unregistered outputs and an import's bad crossings are errors."),
    ] = False,
    port_clock: PortClock = None,
    waive: Waive = None,
    as_json: Json = False,
) -> None:
    """Check the crossing rules; list surfaces and crossings."""
    from twoflop.hdl.formats.load import load
    from twoflop.hdl.harness.options import annotated
    from twoflop.hdl.passes.review import Review, review

    options = RunGroup(port_clock=port_clock, waive=waive).harness()
    try:
        circuit = annotated(load(design.source()), options)
    except DesignError as error:
        found = Review(errors=(str(error),))
    else:
        found = review(circuit, strict)
        if not as_json:
            _print_tables(circuit, found)
    for kind, messages in (("warning", found.warnings), ("error", found.errors)):
        for message in messages:
            complain(kind, message)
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
            }
        )
    else:
        say(f"{counted(len(found.errors), 'error')}, {counted(len(found.warnings), 'warning')}")
    raise Exit(DesignError.exit_status if found.errors else 0)


def _crossing_json(crossing: "Crossing") -> dict[str, object]:
    return {
        "source": crossing.source,
        "source_clock": crossing.source_clock,
        "target": crossing.target,
        "target_clock": crossing.target_clock,
        "verdict": crossing.verdict.value,
        "path": [asdict(place) for place in crossing.path],
        "reason": crossing.waiver.reason if crossing.waiver else None,
    }


def _print_tables(circuit: "Circuit", found: "Review") -> None:
    clocks = [each.name + (f" at {each.mhz:g} MHz" if each.mhz else "") for each in circuit.clocks]
    say(f"{circuit.name}, with {counted(len(clocks), 'clock')}: {', '.join(clocks)}\n")

    rows = [("Surface", "Bits", "Signals")]
    for use in found.surfaces:
        more = len(use.signals) - _SIGNALS_SHOWN
        names = ", ".join(use.signals[:_SIGNALS_SHOWN]) + f" and {more:,} more" * (more > 0)
        rows.append((use.name, f"{use.bits:,}", names))
    print_table(rows)
    say()

    if found.crossings:
        crossings = [
            (
                f"{each.source} -> {each.target}",
                f"{each.source_clock or '(outside)'} -> {each.target_clock}",
                each.verdict.value + (f": {each.waiver.reason}" if each.waiver else ""),
                " ".join(map(str, each.path)),
            )
            for each in found.crossings
        ]
        print_table([("Crossing", "Clocks", "Verdict", "Path"), *crossings])
        say()
    if found.unregistered:
        outputs = [(each.name, str(each.place or "")) for each in found.unregistered]
        print_table([("Unregistered output", "Place"), *outputs])
        say()
