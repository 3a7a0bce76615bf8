"""Runs circuits on an OpenGL device."""
