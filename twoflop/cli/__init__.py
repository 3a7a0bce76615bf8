"""The command line. A command imports what it needs when it runs, so that each starts quickly."""

import errno
import os
import sys
from collections.abc import Sequence

from twoflop.cli.process import tune_process
from twoflop.cli.termination import Terminated, ending_on_signals
from twoflop.hdl.errors import ToolError, TwoflopError

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if arguments is not None:
        return _status_of(arguments)
    # A user's name, or a waveform, may not be in the terminal's character set.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    tune_process()
    try:
        with ending_on_signals():
            return _status_of(sys.argv[1:])
    except Terminated as end:
        return end.exit_status


def _status_of(arguments: Sequence[str]) -> int:
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return _PIPE_CLOSED
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print(f"error: {error.strerror}", file=sys.stderr)
        _drop_output()
        return ToolError.exit_status
    return status


def _drop_output() -> None:
    """Python flushes standard output once more as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(arguments: Sequence[str]) -> int:
    from click.exceptions import ClickException, Exit

    from twoflop.cli.app import app_for
    from twoflop.cli.output import complain, print_json

    # Click's own `main` ends with 1 on Ctrl-C or a closed pipe, which here means a failed design.
    app = app_for(arguments)
    try:
        with app.make_context("twoflop", list(arguments)) as context:
            app.invoke(context)
    except Exit as end:
        return end.exit_code
    except ClickException as error:
        error.show()
        return error.exit_code
    except TwoflopError as error:
        complain("error", str(error))
        if "--json" in arguments:
            print_json({"errors": [str(error)]})
        return error.exit_status
    return 0
