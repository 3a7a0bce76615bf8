"""Verilog files with their options, and the files that reading them depends on."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.files import read_utf8

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_LITERAL = re.compile(r"""-?(\d[\d_]*)?'[sS]?[bodhBODH][0-9a-fA-F_]+|-?\d+|"[^"\n]*\"""")
_STRING = re.compile(r'"([^"\n]{1,250})"')
_INCLUDE = re.compile(r'`include\s*"([^"\n]{1,250})"')
_COMPUTED_INCLUDE = re.compile(r'`include\s*+[^"]')
_DATA_TYPES = (".hex", ".mem", ".bin", ".dat", ".data", ".rom")
_COMPUTED_NAME = re.compile(r'\$readmem[bh]\s*\(\s*[^"\s]')


@dataclass(frozen=True, kw_only=True)
class VerilogFiles:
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

    @cached_property
    def _texts(self) -> dict[Path, str]:
        """Of the files, and of all that they may include."""
        texts = {file: _text(file) for file in self.files}
        pending = list(self.files)
        while pending:
            file = pending.pop()
            for name in _INCLUDE.findall(texts[file]):
                for path in ((each / name).resolve() for each in (*self.search_path, file.parent)):
                    if path not in texts and path.is_file():
                        texts[path] = _text(path)
                        pending.append(path)
        return texts

    def _strings(self) -> list[str]:
        """Those that may name a memory's file."""
        options = [*self.defines.values(), *self.parameters.values()]
        texts = (_INCLUDE.sub("", text) for text in (*self._texts.values(), *options))
        return list(dict.fromkeys(name for text in texts for name in _STRING.findall(text)))

    def mentioned_files(self) -> list[Path]:
        """All that the text may refer to, so that a new file which hides another shows too."""
        folders = dict.fromkeys([*self.search_path, *(file.parent for file in self._texts)])
        return [*self._texts, *(folder / name for name in self._strings() for folder in folders)]

    def find(self, name: str) -> Path | None:
        """The file that a name in the source leads to."""
        paths = (folder / name for folder in (*self.search_path, *(f.parent for f in self._texts)))
        return next(filter(os.path.isfile, paths), None)

    def is_data(self, file: Path) -> bool:
        """Whether a file that was read with the source is known to be no part of its text."""
        if file.resolve() in self._texts:
            return False
        named_by_macro = any(map(_COMPUTED_INCLUDE.search, self._texts.values()))
        return not named_by_macro or file.suffix.lower() in _DATA_TYPES

    def may_compute_names(self) -> bool:
        """Whether a memory's file is named by anything but a plain string."""
        return any(map(_COMPUTED_NAME.search, self._texts.values()))


def data_folder(sources: Sequence[VerilogFiles]) -> Path | None:
    """Where a simulator should run: unlike Yosys, it looks for memory files nowhere else."""
    names = [name for source in sources for name in source._strings()]
    folders = [folder for source in sources for folder in source.search_path]
    return max(folders, key=lambda at: sum(os.access(at / n, os.R_OK) for n in names), default=None)


def _text(file: Path) -> str:
    return os.fsdecode(read_utf8(file))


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


def _definition(value: object) -> str:
    """The text of a macro. One that is merely named is 1."""
    return "1" if value is None else str(int(value) if isinstance(value, bool) else value)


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
) -> VerilogFiles:
    if not files:
        raise InputError("no Verilog file is given")
    folders = tuple(Path(folder).resolve() for folder in include_dirs)
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"there is no include folder {folder}")
    paths = tuple(dict.fromkeys(Path(file).resolve() for file in files))
    for path in paths:
        # Yosys's scripts cannot escape a quote or a line break, and it opens only UTF-8 names.
        if unfit := re.search('["\r\n\udc80-\udcff]', str(path)):
            raise InputError(
                f"Yosys cannot read a file whose path holds {unfit[0]!r}: {path}",
                advice="Rename it, in UTF-8.",
            )
    _checked([top] if top else [], "module")
    _checked(defines, "macro")
    _checked(parameters, "parameter")
    return VerilogFiles(
        files=paths,
        top=top or "",
        include_dirs=folders,
        defines={name: _definition(value) for name, value in defines.items()},
        parameters={name: _literal(name, value) for name, value in parameters.items()},
        folder=Path.cwd(),
    )
