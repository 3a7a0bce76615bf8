"""Finds the user's line, and words the errors that point to it."""

import difflib
import sys
from collections.abc import Iterable
from types import FrameType

from twoflop.hdl.errors import InputError, Place


def here() -> Place | None:
    """The line outside the language that is running now."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not frame.f_globals.get("__name__", "").startswith(("twoflop.hdl.lang.", "contextlib")):
            return Place(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return None


def misuse(summary: str, *others: Place | None, advice: str = "") -> InputError:
    """An error at the user's current line."""
    return InputError(summary, here(), *others, advice=advice)


def suggest(name: str, known: Iterable[str]) -> str:
    """Advice for a name that is not among `known`."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean '{close[0]}'?"
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"Choose from: {listed}." if names else "There are none."


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or not name.isprintable() or name[0] == "@":
        raise misuse(
            f"{name!r} cannot be a name", advice="Give printable text that does not start with '@'."
        )
    return name
