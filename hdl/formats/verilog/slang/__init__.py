"""Reads Verilog and SystemVerilog with slang, and lowers its elaborated tree to a circuit."""
