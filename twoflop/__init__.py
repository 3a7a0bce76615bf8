"""Describe a state machine once; run it on the GPU and as RTL."""
