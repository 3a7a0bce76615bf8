"""The sides by name. To add one, write its `open_side` and enter it here."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from twoflop.cosim.sides import amaranth, ghdl, icarus, verilator
from twoflop.cosim.sides.side import Side
from twoflop.cosim.sides.verilog import VerilogSource
from twoflop.hdl.ir.circuit import Circuit

# Each compiles the Verilog source, or without one the RTL of the circuit.
SIDES: Mapping[str, Callable[[Circuit, VerilogSource | None], AbstractContextManager[Side]]] = {
    "amaranth": amaranth.open_side,
    "icarus": icarus.open_side,
    "verilator": verilator.open_side,
    "ghdl": ghdl.open_side,
}
