"""Turns circuits into shader text. Makes no GL calls."""
