"""The table of commands."""

from collections.abc import Callable
from typing import Annotated

import typer

from twoflop.cli.build import build
from twoflop.cli.cdc import cdc
from twoflop.cli.check import check
from twoflop.cli.cosim import cosim
from twoflop.cli.design_command import DesignCommand
from twoflop.cli.doctor import doctor
from twoflop.cli.emit import emit
from twoflop.cli.grid import grid
from twoflop.cli.hunt import hunt
from twoflop.cli.list_designs import list_designs
from twoflop.cli.options import with_groups
from twoflop.cli.prove import prove
from twoflop.cli.replay import replay
from twoflop.cli.sim import sim
from twoflop.cli.tune import tune

_COMMANDS: dict[str, Callable[..., None]] = {
    "check": check,
    "emit": emit,
    "sim": sim,
    "cosim": cosim,
    "hunt": hunt,
    "prove": prove,
    "cdc": cdc,
    "replay": replay,
    "grid": grid,
    "build": build,
    "tune": tune,
    "list": list_designs,
    "doctor": doctor,
}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name, command in _COMMANDS.items():
    app.command(name, cls=DesignCommand)(with_groups(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("twoflop", version("twoflop"))
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Describe a state machine once; run it on the GPU and as RTL, and compare the two."""
