"""Lowers a circuit to words or gates, and lays out its state, for any engine."""
