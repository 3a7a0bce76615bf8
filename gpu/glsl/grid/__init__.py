"""Shader text for grids."""
