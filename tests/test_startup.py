"""A command starts quickly because it imports only what it needs, and does its work once."""

import subprocess
import sys

import pytest

RUN = """\
import sys
from twoflop.cli import main
status = main()
print(*sys.modules)
sys.exit(status)
"""
COUNTER = """\
from twoflop import Machine
from twoflop.lib import to_gray

m = Machine("counter")
count = m.output("count", 4)
count.next = to_gray(count + 1)
"""
VERILOG = (
    "module counter(input clk, output reg [3:0] n = 0); always @(posedge clk) n <= n + 1; endmodule"
)
NEVER = ("amaranth", "rich", "vcd", "PIL", "twoflop.boards", "twoflop.cli.cdc", "twoflop.hdl.rtl")
NEVER += ("twoflop.hdl.formats.constraints.sdc", "twoflop.hdl.formats.netlist")


def imported_by(folder, line):
    command = [sys.executable, "-c", RUN, *line.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    assert "leaked" not in done.stderr  # as slang's bindings say of objects that are never freed
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_no_circuit(tmp_path):
    assert imported_by(tmp_path, "--help").isdisjoint(["numpy", "twoflop.hdl.ir.circuit"])


@pytest.mark.parametrize("design", ["uart", "counter.py"])
def test_a_python_design_imports_no_reader_and_no_writer(tmp_path, design):
    (tmp_path / "counter.py").write_text(COUNTER)
    modules = imported_by(tmp_path, f"sim {design} --engine reference --cycles 2")
    assert "twoflop.hdl.lang.machine" in modules
    assert not modules & {*NEVER, "moderngl", "twoflop.hdl.lib.bench"}


def test_a_hunt_imports_no_rtl_and_no_board(tmp_path):
    modules = imported_by(tmp_path, "hunt handshake --engine reference --cycles 300 --lanes 32")
    assert "twoflop.cosim.hunt.search" in modules
    assert not modules & {*NEVER, "twoflop.gpu.graph.graph"}


def test_a_cached_import_needs_neither_slang_nor_the_language(tmp_path):
    (tmp_path / "counter.v").write_text(VERILOG)
    line = "sim counter.v --engine reference --cycles 2"
    assert "pyslang" in imported_by(tmp_path, line)
    unwanted = {*NEVER, "pyslang", "twoflop.hdl.lang.value", "twoflop.hdl.lib"}
    assert not imported_by(tmp_path, line) & unwanted
