"""Hunts for a failure on many lanes, shrinks it, and replays it."""
