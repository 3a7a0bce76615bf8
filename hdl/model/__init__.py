"""Gives time, resets and metastability their meaning, as a transition system."""
