"""The sides by name. To add one, write its `open_side` and enter it here."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

from twoflop.cosim.compare.simulators import amaranth, ghdl, icarus, verilator
from twoflop.cosim.compare.simulators.side import Side
from twoflop.cosim.compare.simulators.verilog import VerilogSource
from twoflop.hdl.ir.circuit import Circuit

# Each compiles the Verilog source, or without one the RTL of the circuit.
RTL_SIMULATORS: Mapping[
    str, Callable[[Circuit, VerilogSource | None], AbstractContextManager[Side]]
] = {
    "amaranth": amaranth.open_side,
    "icarus": icarus.open_side,
    "verilator": verilator.open_side,
    "ghdl": ghdl.open_side,
}
