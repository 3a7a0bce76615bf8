"""Turns the logic of a tick into statements that skip the branches not taken."""
