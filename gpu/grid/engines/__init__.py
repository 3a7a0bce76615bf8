"""Engines that run grids."""
