"""Passes that make a tick cheaper for the kernels that compute on words."""
