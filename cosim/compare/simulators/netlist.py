"""The netlist that synthesis makes for a board, as Verilog for Icarus."""

from collections.abc import Iterator
from contextlib import contextmanager

from twoflop.boards.gates import synthesize
from twoflop.boards.table import to_board
from twoflop.cosim.compare.simulators.tools import find_cocotb, find_icarus
from twoflop.cosim.compare.simulators.verilog import VerilogSource
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.tools import scratch_folder


@contextmanager
def netlist_source(hardware: Circuit, board: object) -> Iterator[VerilogSource]:
    """Only its outputs are compared: synthesis may merge, invert and remove registers."""
    target = to_board(board)
    find_cocotb()
    find_icarus()
    with scratch_folder() as folder:
        gates = synthesize(hardware, target, folder)
        yield VerilogSource(files=gates.files, top=gates.top, defines=gates.family.model_defines)
