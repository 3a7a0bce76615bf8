"""Binds the choices of a transition system, and adds what a run needs to watch it."""
