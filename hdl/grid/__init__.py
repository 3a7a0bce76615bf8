"""Grids of cells: their circuit, their reference, and their lowering to gates or one circuit."""
