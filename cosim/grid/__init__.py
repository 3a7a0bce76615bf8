"""Runs a grid on any engine, and records what it shows."""
