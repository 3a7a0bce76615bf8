"""The errors that are a user's to mend, and the places in their files that they point to."""

import linecache
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar


@dataclass(frozen=True, slots=True)
class Location:
    """A line of a user's file."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{Path(self.file).name}:{self.line}"

    def __reduce__(self) -> tuple[type["Location"], tuple[str, int]]:
        return Location, (self.file, self.line)  # several times as fast as a dataclass's own way

    @property
    def text(self) -> str:
        """The line itself, shortened; empty if the file cannot be read."""
        linecache.checkcache(self.file)  # it may have been edited since an earlier message
        text = linecache.getline(self.file, self.line).strip()
        return text if len(text) <= 100 else text[:97] + "..."


def describe(summary: str, places: Iterable[Location | None] = (), advice: str = "") -> str:
    """Lay a message out: what is wrong, the lines concerned, and what to do."""
    known = list(dict.fromkeys(place for place in places if place is not None))
    column = max((len(str(place)) for place in known), default=0)
    lines = [f"{place!s:<{column}}   {place.text}".rstrip() for place in known]
    return "\n  ".join([summary, *lines, *advice.splitlines()])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def install_advice(extra: str) -> str:
    """How to get an extra. twoflop is on no package index, so it is not asked for by name."""
    return f'Run this in the twoflop checkout: pip install ".[{extra}]"'


class TwoflopError(Exception):
    """Anything that a user can mend. Every other exception is a fault of twoflop's own."""

    exit_status: ClassVar[int]

    def __init__(self, summary: str, *places: Location | None, advice: str = "") -> None:
        super().__init__(describe(summary, places, advice))


class DesignError(TwoflopError):
    """The design was understood, and it is wrong: it breaks a rule."""

    exit_status = 1


class InputError(TwoflopError):
    """A file, a description or an option cannot be understood, or is past a limit."""

    exit_status = 2


class UnknownNameError(InputError, AttributeError):
    """A design lacks a name. As an `AttributeError` it lets `hasattr` and debuggers go on."""


class ToolError(TwoflopError):
    """A tool or a device is missing, or broke."""

    exit_status = 3
