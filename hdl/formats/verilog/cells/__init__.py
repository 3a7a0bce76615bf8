"""Models, in plain Verilog, of the vendor cells that designs wrap their clocks and pins in.

A comment `// Also A B` before a module gives the other names that it serves. The model of such a
name has it wherever the text has the module's own.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from twoflop.hdl.cache import cached_folder
from twoflop.hdl.errors import Location

_FOLDER = Path(__file__).resolve().parent
# By their files. Where two have a cell of one name whose ports fit, the first is taken.
_VENDORS = {"common": "", "xilinx": "Xilinx", "ice40": "iCE40", "ecp5": "ECP5", "gowin": "Gowin"}
_MODULE = re.compile(
    r"^(?P<also>(?:// Also .*\n)*)(?P<text>module (?P<name>\w+)(?s:.*?)^endmodule)", re.M
)
_DIRECTION = re.compile(r"\b(input|output|inout)\b")
_PULLED = re.compile(r"input (tri[01]) (.*?)(?=\b(?:input|output|inout)\b|\))", re.DOTALL)
_PART = re.compile(r"\btwoflop_\w+")


@dataclass(frozen=True, kw_only=True)
class CellModel:
    name: str
    vendor: str  # empty for a part that the models share
    text: str
    file: Path
    line: int

    @property
    def ports(self) -> dict[str, str]:
        """Each with its direction."""
        _, *parts = _DIRECTION.split(self.text.partition(";")[0])
        return {
            name: direction
            for direction, names in zip(parts[::2], parts[1::2], strict=True)
            for name in re.findall(r"(\w+)(?: = [\w']+)?\s*[,)]", names)
        }

    def fits(self, connections: Sequence[str]) -> bool:
        """Whether an instance is one of this cell. A connection by position has no name.

        Names such as DFF and PLL may as well be those of the user's own modules, whose file is
        missing. So only Xilinx's cells, whose names are their own, may be connected by position.
        """
        if all(connections):
            return set(connections) <= {*self.ports, "*"}
        return self.vendor == "Xilinx" and len(connections) == len(self.ports)

    def saved(self) -> Path:
        """A file with this module alone, so that it cannot clash with one of the user's."""
        head = f'`default_nettype wire\n`line {self.line} "{self.file}" 0\n'
        text, name = os.fsencode(f"{head}{_with_pulls_inside(self.text)}\n"), f"{self.name}.v"
        return (
            cached_folder("cell", [text], lambda folder: (folder / name).write_bytes(text)) / name
        )


def _with_pulls_inside(text: str) -> str:
    """Moves the pull of each input, which is for when it is left open, to a net in the module.

    Icarus makes an inout of a pulled input, and of the ports that lead to it, which a `reg` then
    cannot drive. Verilator, though, sees that an input is open only if the port has the pull.
    """
    header, _, body = text.partition(";")
    nets = ""
    for kind, names in _PULLED.findall(header):
        for name in re.findall(r"\w+", names):
            body = re.sub(rf'(?<![\w"]){name}(?![\w"])', f"{name}_level", body)
            nets += f" `ifdef VERILATOR wire `else {kind} `endif {name}_level = {name};"
    header = re.sub(r"\btri[01]\b", r"`ifdef VERILATOR \g<0> `endif", header)
    return f"{header};{nets}{body}"


@cache
def cell_models() -> dict[str, list[CellModel]]:
    """All that there are, by name."""
    models = defaultdict(list)
    for stem, vendor in _VENDORS.items():
        file = _FOLDER / f"{stem}.v"
        text = file.read_text()
        for found in _MODULE.finditer(text):
            line = text.count("\n", 0, found.start("text")) + 1
            for name in (found["name"], *found["also"].replace("// Also", "").split()):
                own = re.sub(rf"\b{found['name']}\b", name, found["text"])
                models[name].append(
                    CellModel(name=name, vendor=vendor, text=own, file=file, line=line)
                )
    return dict(models)


def is_in_model(place: Location | None) -> bool:
    return place is not None and place.file.startswith(str(_FOLDER))


def find_model(name: str, instances: Sequence[Sequence[str]]) -> CellModel | None:
    """The model that fits all the instances of a missing module, given their connections."""
    return next(
        (each for each in cell_models().get(name, ()) if all(map(each.fits, instances))), None
    )


def with_parts(models: Iterable[CellModel]) -> list[CellModel]:
    """These models, and the modules that they are built from."""
    found = list(models)
    for model in found:
        parts = (cell_models()[name][0] for name in dict.fromkeys(_PART.findall(model.text)))
        found += [each for each in parts if each not in found]
    return found
