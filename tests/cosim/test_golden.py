"""A design as the golden model in a user's own cocotb test, run by Icarus."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from twoflop import GoldenModel, InputError
from twoflop.lib import sync_fifo

EXAMPLE = Path(__file__).parents[2] / "examples" / "golden"
SWAP = """
module queue (input a_clk, b_clk, output reg [3:0] x = 1, output reg [3:0] y = 2);
    always @(posedge a_clk) x <= y + 1;
    always @(posedge b_clk) y <= x;
endmodule
"""
SWAP_TEST = """
@cocotb.test()
async def swap(dut):
    from twoflop import Machine, System

    a, b, both = Machine("a"), Machine("b"), System("both")
    a.output("x", 4, init=1).next = a.input("y", 4) + 1
    b.output("y", 4, init=2).next = b.input("x", 4)
    one, two = both.add(a, clock=both.clock("a")), both.add(b, clock=both.clock("b"))
    both.connect(one, two), both.expose(one.x), both.expose(two.y), both.waive("*", "related")
    Clock(dut.a_clk, 4, "ns").start(start_high=False)
    Clock(dut.b_clk, 12, "ns").start(start_high=False)
    model = GoldenModel(both, dut)
    model.start()
    await ClockCycles(dut.a_clk, 30)
    assert model.ticks == 29
"""


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "golden")


def run(folder):
    # Under pytest, cocotb's runner names its files after the test.
    plain = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    command = [sys.executable, folder / "queue_test.py"]
    return subprocess.run(command, env=plain, capture_output=True, text=True, timeout=300)


def test_the_example_passes(copy):
    done = run(copy)
    assert done.returncode == 0 and "PASS=1" in done.stdout, done.stdout


def test_a_fault_in_the_verilog_fails_the_test(copy):
    source = copy / "queue.v"
    source.write_text(source.read_text().replace("level != 3", "level != 2"))
    done = run(copy)
    assert done.returncode == 1 and "'in_ready' is 0, but the model has 1" in done.stdout


def test_clocks_that_rise_together_make_one_tick(copy):
    text = (copy / "queue_test.py").read_text()
    start, end = text.index("@cocotb.test"), text.index("if __name__")
    (copy / "queue_test.py").write_text(text[:start] + SWAP_TEST + text[end:])
    (copy / "queue.v").write_text(SWAP)
    done = run(copy)
    assert done.returncode == 0 and "PASS=1" in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ports": {"in_vald": "a"}}, "Did you mean 'in_valid'"),
        ({"when": {"in_data": "in_valid"}}, "no output 'in_data'"),
        ({}, 'ports={"in_valid": "NAME"}'),
        ({"ports": {"in_valid": "wide"}}, "has 1 bits in the model, but 'wide' has 3"),
    ],
)
def test_ports_that_do_not_match_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        GoldenModel(sync_fifo, SimpleNamespace(clk="0", wide="000"), **options)
