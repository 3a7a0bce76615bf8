"""Records the paths that an import looks at, so that the cache can tell when it is out of date."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_recorded: ContextVar[dict[str, str] | None] = ContextVar("dependencies", default=None)


def state_of(path: str) -> str:
    """A digest of the file. Empty if there is none to read."""
    if not os.path.isfile(path):  # noqa: PTH113, as Path's raises an error for a long name
        return ""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def depend_on(paths: Iterable[Path]) -> None:
    """The import reads these files, or would if they existed.

    Call it before the reading where that can be, so that an edit during the import shows.
    """
    if (states := _recorded.get()) is not None:
        for path in map(str, paths):
            if path not in states:
                states[path] = state_of(path)


def first_file(paths: Iterable[Path]) -> Path | None:
    """The first that exists. A new file in the place of an earlier one would hide it."""
    for path in paths:
        depend_on([path])
        if os.path.isfile(path):  # noqa: PTH113
            return path
    return None


@contextmanager
def recorded_dependencies() -> Iterator[dict[str, str]]:
    """Each path that the block depends on, with its state when it was first looked at."""
    token = _recorded.set(states := dict[str, str]())
    try:
        yield states
    finally:
        _recorded.reset(token)
