"""Engines: each builds a command graph from shaders."""
