"""Lowers a flat netlist of Yosys's cells, as Amaranth and VHDL arrive, to a circuit."""
