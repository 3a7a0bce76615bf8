"""Ends a benchmark on an error as the command line does, with a message and an exit status."""

import sys
from collections.abc import Callable

from twoflop.hdl.errors import InputError, TwoflopError


def reporting_errors(main: Callable[[], int]) -> Callable[[], int]:
    def reporting() -> int:
        try:
            return main()
        except (TwoflopError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return getattr(error, "exit_status", InputError.exit_status)

    return reporting
