"""The word-level kernel: a lane in each element of a vector, for data paths and memories."""
