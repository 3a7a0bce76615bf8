"""Cuts short the work that cannot ask a search's `stop`, such as compiling, after Ctrl-C."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IS_ABANDONABLE = ContextVar("is_abandonable", default=False)


class Abandoned(KeyboardInterrupt):
    """Whoever has something to report catches it, and goes on as if `stop` had said to."""


@contextmanager
def abandonable() -> Iterator[None]:
    """A block in which `Abandoned` may be raised at any point."""
    token = _IS_ABANDONABLE.set(True)
    try:
        yield
    finally:
        _IS_ABANDONABLE.reset(token)


def abandon() -> None:
    """For a signal's handler. It does nothing to work that must be finished."""
    if _IS_ABANDONABLE.get():
        _IS_ABANDONABLE.set(False)  # the cleaning up is not cut short in its turn
        raise Abandoned
