"""The table of commands."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from twoflop.cli.design_command import DesignCommand
from twoflop.cli.options import with_groups

# Each with its function, which stands in the module of the same name.
_COMMANDS = {
    "check": "check",
    "emit": "emit",
    "sim": "sim",
    "cosim": "cosim",
    "hunt": "hunt",
    "prove": "prove",
    "cdc": "cdc",
    "replay": "replay",
    "grid": "grid",
    "build": "build",
    "tune": "tune",
    "list": "list_designs",
    "doctor": "doctor",
}


def app_for(arguments: Sequence[str]) -> typer.Typer:
    """If the arguments name a command, it is the only one: Typer is slow to set each one up."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in [each for each in arguments[:1] if each in _COMMANDS] or _COMMANDS:
        command = getattr(import_module(f"twoflop.cli.{_COMMANDS[name]}"), _COMMANDS[name])
        app.command(name, cls=DesignCommand)(with_groups(command))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("twoflop", version("twoflop"))
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Describe a state machine once; run it on the GPU and as RTL, and compare the two."""
