"""Builds circuits for FPGA boards."""
