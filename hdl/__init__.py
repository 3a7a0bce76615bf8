"""Describes circuits. Imports nothing else of twoflop."""
