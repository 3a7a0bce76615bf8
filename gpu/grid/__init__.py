"""Runs grids on an OpenGL device."""
