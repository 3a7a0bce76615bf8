"""Verilog files with their options, and the files that reading them depends on."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from twoflop.hdl.errors import InputError

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_LITERAL = re.compile(r"""-?(\d[\d_]*)?'[sS]?[bodhBODH][0-9a-fA-F_]+|-?\d+|"[^"\n]*\"""")
_STRING = re.compile(r'"([^"\n]{1,250})"')


@dataclass(frozen=True, kw_only=True)
class VerilogSource:
    files: tuple[Path, ...]
    top: str  # empty until it is found
    include_dirs: tuple[Path, ...]
    defines: Mapping[str, str]
    parameters: Mapping[str, str]  # as Verilog writes their values
    folder: Path  # the working directory at the time of the import

    @property
    def search_path(self) -> list[Path]:
        """Where a relative name in the source may lead, the first choice first."""
        beside = (file.parent for file in self.files)
        return list(dict.fromkeys([self.folder, *beside, *self.include_dirs]))

    @property
    def preamble(self) -> str:
        return "".join(f"`define {name} {text}\n" for name, text in self.defines.items())

    @property
    def overrides(self) -> str:
        """What follows the top module's name in an instance of it."""
        values = ", ".join(f".{name}({text})" for name, text in self.parameters.items())
        return f"#({values})" if values else ""

    def mentions(self) -> Iterator[tuple[str, Path]]:
        """Each string in the source, with each file that it would name.

        A file that is not there counts too: were it made, it could hide the one that was read.
        """
        options = " ".join([*self.defines.values(), *self.parameters.values()])
        pending = [(options, self.folder), *((_text(file), file.parent) for file in self.files)]
        seen = set(self.files)
        while pending:
            text, folder = pending.pop()
            for name in dict.fromkeys(_STRING.findall(text)):
                for path in dict.fromkeys(each / name for each in (*self.search_path, folder)):
                    yield name, path
                    included = re.search(rf'include\s*"{re.escape(name)}"', text)
                    if included and path.is_file() and path.resolve() not in seen:
                        seen.add(path.resolve())
                        pending.append((_text(path), path.parent))


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None


def _literal(name: str, value: object) -> str:
    """A Python value as Verilog writes it. Text stays as it is if it is a literal already."""
    if isinstance(value, int):
        if abs(value) < 1 << 31:
            return str(int(value))
        size = value.bit_length()
        return f"{size}'d{value}" if value > 0 else f"-{size + 1}'sd{-value}"
    if isinstance(value, float):
        return repr(value)
    if not isinstance(value, str | Path):
        raise InputError(f"the parameter '{name}' must be a number or text, not {value!r}")
    text = str(value)
    if _LITERAL.fullmatch(text):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _checked(names: Iterable[str], what: str) -> None:
    for name in names:
        if not _IDENTIFIER.fullmatch(name):
            raise InputError(f"{name!r} cannot be the name of a {what}")


def describe_source(
    files: Sequence[str | Path],
    top: str | None,
    include_dirs: Iterable[str | Path],
    defines: Mapping[str, object],
    parameters: Mapping[str, object],
) -> VerilogSource:
    if not files:
        raise InputError("no Verilog file is given")
    folders = tuple(Path(folder).resolve() for folder in include_dirs)
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"there is no include folder {folder}")
    _checked([top] if top else [], "module")
    _checked(defines, "macro")
    _checked(parameters, "parameter")
    return VerilogSource(
        files=tuple(dict.fromkeys(Path(file).resolve() for file in files)),
        top=top or "",
        include_dirs=folders,
        defines={
            name: "1" if value is None or value is True else str(value)
            for name, value in defines.items()
        },
        parameters={name: _literal(name, value) for name, value in parameters.items()},
        folder=Path.cwd(),
    )
