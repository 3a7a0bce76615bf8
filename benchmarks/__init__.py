"""Measures twoflop beside Verilator: `python -m benchmarks --help`."""
