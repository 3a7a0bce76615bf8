"""Runs a design on an engine and on RTL, and compares the two."""
