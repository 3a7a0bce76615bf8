"""`twoflop build`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from click.exceptions import Exit

from twoflop.cli.options import DesignGroup, Json, PlainHarnessGroup, pairs
from twoflop.cli.output import complain, print_json, say
from twoflop.cli.parameters import Option
from twoflop.cosim.simulate.names import EngineName
from twoflop.hdl.errors import DesignError, InputError, ToolError, TwoflopError
from twoflop.hdl.limits import MAX_LANES, MAX_TICKS

if TYPE_CHECKING:
    from twoflop.boards import Build


def build(
    design: DesignGroup,
    board: Annotated[
        str,
        Option(
            metavar="icebreaker|ulx3s|tangnano9k",
            help="The ULX3S is the 85F; ulx3s-12f, -25f and -45f are the others.",
        ),
    ],
    run: PlainHarnessGroup,
    pin: Annotated[
        list[str] | None,
        Option(metavar="PORT=RESOURCE", help="Such as led0, led0..3, uart.tx, pmod0.1 or none."),
    ] = None,
    selftest: Annotated[
        bool, Option("--selftest", help="Build a run of the design that checks its own signature.")
    ] = False,
    cycles: Annotated[
        int | None,
        Option(metavar="N", min=1, max=MAX_TICKS, help="A self-test's ticks: 1,000 unless given."),
    ] = None,
    lane: Annotated[
        int | None, Option(metavar="N", min=0, max=MAX_LANES - 1, help="A self-test's lane.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="A self-test's seed.")] = None,
    engine: Annotated[
        EngineName | None,
        Option(help="What gives a self-test its signature."),
    ] = None,
    program: Annotated[
        bool, Option("--program", help="Load the bitstream with openFPGALoader.")
    ] = False,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="DIR", help="By default, build/BOARD.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a bitstream for an FPGA board, and check its timing."""
    from twoflop import boards
    from twoflop.boards.table import to_board
    from twoflop.hdl.formats.load import load

    given = {"cycles": cycles, "lane": lane, "seed": seed, "engine": engine}
    arguments: dict[str, Any] = {name: each for name, each in given.items() if each is not None}
    arguments |= {name: each for name, each in run.harness().items() if each not in ({}, ())}
    if not selftest and (idle := sorted(arguments.keys() & {*given, "aperture", "bias"})):
        raise InputError(f"--{idle[0]} is for --selftest")
    arguments |= {"pins": pairs("--pin", "PORT=RESOURCE", pin, str), "out": out}
    target, circuit = to_board(board), load(design.source(run.clock))

    built: Build | None = None
    error: TwoflopError | None = None
    try:
        if selftest:
            from twoflop.cosim.compare.selftest import build_selftest

            built = build_selftest(circuit, target, progress=_progress, **arguments)
        else:
            built = boards.build(circuit, target, progress=_progress, **arguments)
        if program:
            _progress("programming")
            built.program()
    except boards.TimingError as missed:
        built, error = missed.build, missed
    except (DesignError, ToolError) as failure:
        error = failure
    _show(target.name, built, error, as_json)
    raise Exit(error.exit_status if error else 0)


def _progress(stage: str) -> None:
    print(stage, file=sys.stderr)


def _show(board: str, built: "Build | None", error: TwoflopError | None, as_json: bool) -> None:
    for warning in built.warnings if built else ():
        complain("warning", warning)
    if as_json:
        result: dict[str, object] = {"bitstream": None, "clocks": []}
        if built:
            result = asdict(built)
            result["bitstream"] = built.bitstream and str(built.bitstream.absolute())
        print_json(result | {"board": board, "errors": [str(error)] if error else []})
    elif built:
        say(built.report())
    if error:
        complain("error", str(error))
