"""cocotb with Icarus Verilog."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from twoflop.cosim.sides.cocotb_session import cocotb_session
from twoflop.cosim.sides.side import Side
from twoflop.cosim.sides.tools import find_cocotb, find_icarus, run_tool
from twoflop.cosim.sides.verilog import Unit, VerilogSource, prepare
from twoflop.hdl.ir.circuit import Circuit

_LABEL = re.compile(rb"\b[A-Za-z_][\w$]*[ \t]*:(?=\s*(?:assert|assume|cover)\b)")


@contextmanager
def open_side(circuit: Circuit, source: VerilogSource | None) -> Iterator[Side]:
    find_cocotb()
    compiler = find_icarus().path
    from cocotb_tools.config import lib_entry

    with prepare(circuit, source) as unit:
        program = _compile(compiler, unit)
        command = ["vvp", "-n", "-m", lib_entry("vpi", "icarus"), str(program), "-none"]
        yield partial(cocotb_session, command, unit)


def _compile(compiler: Path, unit: Unit) -> Path:
    source, program, settings = unit.source, unit.scratch / "design.vvp", unit.scratch / "settings"
    settings.write_text("+timescale+1ns/1ps\n")
    arguments: list[str | Path] = [
        *("-o", program, "-f", settings, "-s", unit.top),
        "-gno-assertions",  # they are evaluated outside, on the values that Icarus shows
        *(f"-I{folder}" for folder in source.include_dirs),
        *(f"-D{name}={value}" for name, value in source.defines.items()),
        *(f"-P{unit.top}.{name}={value}" for name, value in source.parameters.items()),
    ]
    # Under -g2012 an `always @*` does not run at time 0, so it is only for files that need it.
    older = run_tool([compiler, "-g2005", *arguments, *source.files])
    if older.returncode == 0:
        return program
    files = list(source.files)
    while (newer := run_tool([compiler, "-g2012", *arguments, *files])).returncode:
        if not _drop_labels(files, newer.stderr, unit.scratch):
            complaint = min((done.stderr + done.stdout for done in (newer, older)), key=len)
            for copy, original in zip(files, source.files, strict=True):
                complaint = complaint.replace(str(copy), str(original))
            raise unit.compile_error("Icarus", complaint)
    return program


def _drop_labels(files: list[Path], complaint: str, scratch: Path) -> bool:
    """Put copies in the place of `files`, without the labels of assertions; say if there were any.

    Icarus 11 cannot read those. A case's label looks the same, so only lines that it names change.
    """
    changed = False
    for number, file in enumerate(files):
        named = re.findall(rf"^{re.escape(str(file))}:(\d+): syntax error", complaint, re.MULTILINE)
        text = file.read_bytes()
        labels = {text.count(b"\n", 0, each.start()) + 1: each for each in _LABEL.finditer(text)}
        for label in filter(None, (labels.get(int(line)) for line in named)):
            text = text[: label.start()] + b" " * len(label[0]) + text[label.end() :]
            files[number], changed = scratch / f"copy{number}{file.suffix}", True
            files[number].write_bytes(text)
    return changed
