"""Turns the names of files or of a built-in design into a circuit."""

import ast
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.bench import read_bench
from twoflop.hdl.formats.blif import read_blif
from twoflop.hdl.formats.kiss2 import read_kiss2
from twoflop.hdl.formats.python import build, read_python
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.lib import BUILT_IN

T = TypeVar("T")

READERS: dict[str, Callable[[Path], Circuit]] = {
    ".kiss2": read_kiss2,
    ".kiss": read_kiss2,
    ".blif": read_blif,
    ".bench": read_bench,
}
_VERILOG = (".v", ".sv")


@dataclass(frozen=True)
class Source:
    """Where a design comes from: one name, or several Verilog files."""

    names: Sequence[str]
    top: str | None = None
    include_dirs: Sequence[Path] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, str] = field(default_factory=dict)  # as they were typed

    @property
    def files(self) -> list[Path]:
        return [_split(name)[0] for name in self.names if name not in BUILT_IN]

    @property
    def is_verilog(self) -> bool:
        return all(Path(name).suffix.lower() in _VERILOG for name in self.names)


def load(source: Source) -> Circuit:
    return load_as(to_circuit, source)


def load_design(name: str | os.PathLike[str], /, **parameters: object) -> Any:
    """A design as the command line names it: built in, `FILE.py[:NAME]`, or another file."""
    return _load(lambda design: design, Source([os.fspath(name)]), parameters)


def load_as(lower: Callable[[object], T], source: Source) -> T | Circuit:
    """`lower` takes a design that is written in Python. Other files are circuits already."""
    return _load(lower, source, {name: _literal(text) for name, text in source.parameters.items()})


def _load(
    lower: Callable[[object], T], source: Source, parameters: Mapping[str, object]
) -> T | Circuit:
    if source.is_verilog:
        from twoflop.hdl.formats.verilog import read_verilog

        return read_verilog(
            source.files,
            top=source.top,
            include_dirs=source.include_dirs,
            defines=source.defines,
            parameters=parameters,
        )
    if len(source.names) > 1:
        raise InputError(f"only Verilog can come in several files: {', '.join(source.names)}")
    if source.top or source.include_dirs or source.defines:
        raise InputError(
            "--top, -I and -D are for Verilog", advice="Name a Python design as FILE.py:NAME."
        )
    (name,) = source.names
    path, variable = _split(name)
    if name in BUILT_IN:
        return build(lower, name, BUILT_IN[name], parameters)
    if path.suffix.lower() == ".py":
        return read_python(lower, path, variable, parameters)
    if path.suffix.lower() not in READERS:
        raise InputError(
            f"{name!r} is neither a built-in design nor a file of a known type",
            advice=f"The built-in designs are {', '.join(BUILT_IN)}.\n"
            f"The types are {', '.join(['.py', *READERS, *_VERILOG])}.",
        )
    if parameters:
        raise InputError(f"a {path.suffix} file takes no --param")
    return READERS[path.suffix.lower()](path)


def _split(name: str) -> tuple[Path, str | None]:
    """The file, and the name that follows a Python file's."""
    file, _, variable = name.rpartition(":")
    return (Path(file), variable) if file.lower().endswith(".py") else (Path(name), None)


def _literal(text: str) -> object:
    """A Python literal, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text
