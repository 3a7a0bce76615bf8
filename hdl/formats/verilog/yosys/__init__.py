"""Runs Yosys: for Amaranth, and for the Verilog that only its own reader accepts."""
