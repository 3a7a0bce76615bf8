"""`twoflop emit`."""

import enum
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from twoflop.cli.options import ClockPorts, DesignGroup
from twoflop.hdl.errors import InputError

# Each target's function from a circuit to text, and the file types that mean it.
_TARGETS = {
    "glsl": ("twoflop.gpu.glsl.source:to_glsl", (".glsl", ".comp")),
    "verilog": ("twoflop.hdl.rtl:to_verilog", (".v",)),
    "amaranth": ("twoflop.hdl.rtl:to_amaranth", (".py",)),
    "rtlil": ("twoflop.hdl.rtl:to_rtlil", (".il", ".rtlil")),
    "ir": ("twoflop.hdl.ir.printer:format_circuit", (".ir",)),
    "dot": ("twoflop.hdl.formats.dot:to_dot", (".dot", ".gv")),
    "webgl": ("twoflop.gpu.web.design:to_webgl", (".html", ".htm")),
}
_Target = enum.StrEnum("_Target", list(_TARGETS))  # type: ignore[misc]


def emit(
    design: DesignGroup,
    to: Annotated[_Target | None, Option(help="What to write; else the type of -o says.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Else standard output.")
    ] = None,
    clock: ClockPorts = None,
) -> None:
    """Write a design as a shader, RTL, IR, a diagram or a web page."""
    from twoflop.hdl.formats.files import require_distinct, whole_file
    from twoflop.hdl.formats.load import load, load_as

    suffix = output.suffix.lower() if output else None
    target = to or next((name for name, (_, types) in _TARGETS.items() if suffix in types), None)
    if target is None:
        raise InputError("what should be written?", advice=f"Give --to {'|'.join(_TARGETS)}.")
    source = design.source(clock)
    require_distinct(output, source.files)
    circuit: object
    if target == "webgl":
        from twoflop.gpu.web.design import lowered

        circuit = load_as(lowered, source)
    else:
        circuit = load(source)
    require_distinct(output, _found_files(circuit))
    text = pkgutil.resolve_name(_TARGETS[target][0])(circuit)
    if output is None or str(output) == "-":
        sys.stdout.write(text)
    else:
        with whole_file(output) as file:
            file.write(text)


def _found_files(design: object) -> Iterator[Path]:
    """The headers, library files and memory files that only reading the Verilog brought up."""
    from twoflop.hdl.ir.circuit import Circuit

    if isinstance(design, Circuit) and design.marked:
        from twoflop.hdl.formats.verilog.source import VerilogFiles

        for original in design.marked.circuit.originals:
            if isinstance(original.source, VerilogFiles):
                yield from original.source.mentioned_files()
