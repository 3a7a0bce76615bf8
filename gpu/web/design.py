"""The page for any design."""

from twoflop.gpu.grid.web.page import grid_page
from twoflop.gpu.web.machine import machine_page
from twoflop.hdl.grid.circuit import GridCircuit
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.lang.design import called, to_circuit
from twoflop.hdl.lang.grid import Grid, to_grid


def lowered(design: object) -> Circuit | GridCircuit:
    """A design's circuit. A grid is not flattened, because it has its own kind of page."""
    design = called(design) if callable(design) else design
    return to_grid(design) if isinstance(design, Grid | GridCircuit) else to_circuit(design)


def to_webgl(design: object) -> str:
    """One HTML file that runs a design, or a function that returns one."""
    circuit = lowered(design)
    return grid_page(circuit) if isinstance(circuit, GridCircuit) else machine_page(circuit)
