"""Reads users' text files, and writes files that are whole or absent."""

import contextlib
import io
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

from twoflop.hdl.errors import InputError, Location
from twoflop.hdl.limits import MAX_FILE_SIZE, MAX_FILE_WORDS

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None

# Turns each word into a run of `x`, so that words are counted without being made.
_WORDS = bytes(ord(" " if each in b" \t\r\n(),=" else "x") for each in range(256))


def path_list(paths: Paths, option: str) -> list[Path]:
    """Of an option that takes a file, or several."""
    if paths is None:
        return []
    given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if not all(isinstance(each, str | os.PathLike) for each in given):
        raise InputError(f"'{option}' takes a path or a list of paths, not {paths!r}")
    return list(map(Path, given))


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_SIZE:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_SIZE >> 20} MiB")
    return data


def read_utf8(path: Path) -> bytes:
    """A text file's bytes. UTF-16, which has zeros in it, is refused."""
    if b"\0" in (data := read_bytes(path)):
        raise InputError(f"{path} is not UTF-8 text", advice="Save it as UTF-8.")
    return data


def as_lines(data: bytes) -> TextIO:
    """The text, with `\\n` at the end of each line.

    A byte that is not UTF-8 stays as an unprintable character: harmless in a comment, and
    refused with its line in a name or a number.
    """
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="surrogateescape")


def read_text(path: Path) -> str:
    return as_lines(read_utf8(path)).read()


def require_few_words(count: int, path: Path) -> None:
    """The words of a table or a netlist bound its nodes, and are known much sooner."""
    if count > MAX_FILE_WORDS:
        raise InputError(f"{path} is past the limit of {MAX_FILE_WORDS:,} words")


def statements(path: Path) -> Iterator[tuple[Location, str]]:
    """The lines that say something, without `#` comments, and joined where `\\` continues them."""
    name, data = str(path), read_utf8(path)
    require_few_words((b" " + data).translate(_WORDS).count(b" x"), path)
    pieces: list[str] = []
    for number, line in enumerate(chain(as_lines(data), [""]), 1):
        line = line.partition("#")[0].strip()
        pieces.append(line.removesuffix("\\"))
        if line.endswith("\\"):
            continue
        if text := " ".join(" ".join(pieces).split()):
            place = Location(name, number - len(pieces) + 1)
            if not text.isprintable():
                raise InputError(
                    "this line holds a character that is not printable UTF-8 text",
                    place,
                    advice="Remove it, or save the file as UTF-8.",
                )
            yield place, text
        pieces.clear()


def design_name(path: Path) -> str:
    """What a design is called if only its file names it."""
    return "".join(each if each.isprintable() else "_" for each in path.stem).lstrip("@") or "top"


def quoted(text: str) -> str:
    """A user's word, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def require_distinct(output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse to write over a file that the same command reads."""
    for path in inputs:
        with contextlib.suppress(OSError):
            if output and path and output.is_file() and output.samefile(path):
                raise InputError(f"{output} is an input, and would be overwritten")


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[TextIO]:
    """A file to write, which takes the place of `path` only if the block ends without an error."""
    # A pipe or a device, such as /dev/stdout, cannot be replaced.
    in_place = path.exists() and not path.is_file()
    target = path if in_place else path.resolve()
    draft = target if in_place else target.with_name(f".twoflop-{os.urandom(6).hex()}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        if not in_place:
            draft.replace(target)
    except OSError as error:
        if isinstance(error, BrokenPipeError) or error.filename not in (None, str(draft)):
            raise
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not in_place:
            with contextlib.suppress(OSError):
                draft.unlink()
