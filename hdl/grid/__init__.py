"""Grids of cells: their circuit, their reference, and their form as one flat circuit."""
