"""Compares an engine with an RTL simulator, or with a board."""
