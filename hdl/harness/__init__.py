"""Passes that wrap a design in everything that a run needs."""
