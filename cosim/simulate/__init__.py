"""Runs a design on an engine, and says what happened."""
