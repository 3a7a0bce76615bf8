"""Builds for a board that twoflop does not know, from its Amaranth platform.

python examples/boards/own_board.py
"""

from amaranth.build import Attrs, Clock, Pins, Resource
from amaranth.vendor import LatticeICE40Platform

from twoflop import Machine
from twoflop.boards import build


class MyBoard(LatticeICE40Platform):
    device, package, default_clk = "iCE40HX1K", "TQ144", "clk12"
    resources = (
        Resource("clk12", 0, Pins("21", dir="i"), Clock(12e6), Attrs(IO_STANDARD="SB_LVCMOS")),
        Resource("led", 0, Pins("95", dir="o"), Attrs(IO_STANDARD="SB_LVCMOS")),
    )
    connectors = ()


def blinker() -> Machine:
    m = Machine("blinker", mhz=36)
    count = m.reg("count", 25)
    count.next = count + 1
    m.output("light").next = count[-1]
    return m


if __name__ == "__main__":
    print(build(blinker, MyBoard, pins={"light": "led"}).report())
