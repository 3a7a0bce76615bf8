"""Reads timing constraints, in SDC or XDC, as the options of a run."""
