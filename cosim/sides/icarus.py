"""cocotb with Icarus Verilog."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from twoflop.cosim.sides.cocotb_session import cocotb_session
from twoflop.cosim.sides.side import Side
from twoflop.cosim.sides.tools import find_cocotb, find_icarus, run_tool
from twoflop.cosim.sides.verilog import Unit, VerilogSource, prepare
from twoflop.hdl.ir.circuit import Circuit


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
        *source.files,
    ]
    # Under -g2012 an `always @*` does not run at time 0, so it is only for files that need it.
    complaints = []
    for generation in ("-g2005", "-g2012"):
        done = run_tool([compiler, generation, *arguments])
        if done.returncode == 0:
            return program
        complaints.append(done.stderr + done.stdout)
    raise unit.compile_error("Icarus", min(reversed(complaints), key=len))
