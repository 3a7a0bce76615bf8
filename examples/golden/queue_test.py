"""An ordinary cocotb test of queue.v, with the library's FIFO as its golden model.

python examples/golden/queue_test.py
"""

import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

from twoflop import GoldenModel
from twoflop.lib import sync_fifo


@cocotb.test()
async def random_traffic(dut):
    Clock(dut.clk, 10, "ns").start()
    dut.rst_n.value = dut.in_valid.value = dut.out_ready.value = dut.in_data.value = 0
    await ClockCycles(dut.clk, 2)
    dut.rst_n.value = 1

    fifo = sync_fifo(width=8, depth=3)
    model = GoldenModel(fifo, dut, ports={"rst": "~rst_n"}, when={"out_data": "out_valid"})
    model.start()

    for _ in range(200):
        dut.in_valid.value, dut.out_ready.value = random.getrandbits(1), random.getrandbits(1)
        dut.in_data.value = random.getrandbits(8)
        await RisingEdge(dut.clk)
    assert model.ticks > 190


if __name__ == "__main__":
    runner, source = get_runner("icarus"), Path(__file__).with_name("queue.v")
    with TemporaryDirectory() as folder:
        runner.build(
            sources=[source], hdl_toplevel="queue", build_dir=folder, timescale=("1ns", "1ps")
        )
        _, failed = get_results(runner.test(Path(__file__).stem, "queue", seed=1))
    sys.exit(1 if failed else 0)
