"""cocotb with Icarus Verilog."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from twoflop.cosim.compare.simulators.cocotb_session import cocotb_session
from twoflop.cosim.compare.simulators.side import Side
from twoflop.cosim.compare.simulators.texts import Texts, blanked, without_properties
from twoflop.cosim.compare.simulators.tools import find_cocotb, find_icarus
from twoflop.cosim.compare.simulators.verilog import Unit, VerilogSource, prepare, simulated_texts
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.tools import run_tool

_LABEL = re.compile(r"\b[A-Za-z_][\w$]*[ \t]*:(?=\s*(?:assert|assume|cover)\b)")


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
    source, scratch = unit.source, unit.scratch
    program, settings = scratch / "design.vvp", scratch / "settings"
    settings.write_text("+timescale+1ns/1ps\n")
    texts = simulated_texts(source)
    types = texts.type_parameters()  # Icarus 11 has none
    macros = [
        *(f"-I{folder}" for folder in source.include_dirs),
        *(f"-D{name}={value}" for name, value in source.defines.items()),
    ]
    arguments: list[str | Path] = [
        *("-o", program, "-f", settings, "-s", unit.top),
        *macros,
        "-gno-assertions",  # they are evaluated outside
        *(f"-P{unit.top}.{k}={v}" for k, v in source.parameters.items() if k not in types),
    ]

    def complaint(language: str, files: Sequence[Path]) -> str:
        """Empty if the files have been compiled."""
        done = run_tool([compiler, language, *arguments, *files])
        return (done.stderr + done.stdout or "It printed nothing.") if done.returncode else ""

    # Under -g2012 an `always @*` does not run at time 0, so it is only for files that need it.
    if not (older := complaint("-g2005", texts.written(scratch))):
        return program
    if types & source.parameters.keys():
        texts = texts.with_typedefs(types, source.parameters)
    if not (newer := complaint("-g2012", texts.written(scratch))):
        return program
    texts = texts.with_typedefs(texts.type_parameters(), {}).edited(without_properties)
    newer = complaint("-g2012", texts.written(scratch))
    while (
        newer and (fewer := _without_labels(texts, texts.with_own_names(newer, scratch))) != texts
    ):
        texts, newer = fewer, complaint("-g2012", fewer.written(scratch))
    if newer:
        raise unit.compile_error(
            "Icarus", texts.with_own_names(min(newer, older, key=len), scratch)
        )
    return program


def _without_labels(texts: Texts, complaint: str) -> Texts:
    """Without the labels of assertions, which Icarus 11 cannot read.

    A case's label looks the same, so only the lines that it names change.
    """
    by_file = dict(texts.by_file)
    for file, label in texts.search(_LABEL):
        line = label.string.count("\n", 0, label.start()) + 1
        if f"{file}:{line}: syntax error" in complaint:
            text = by_file[file]
            by_file[file] = text[: label.start()] + blanked(label[0]) + text[label.end() :]
    return replace(texts, by_file=by_file)
