"""Compute shaders for grids."""
