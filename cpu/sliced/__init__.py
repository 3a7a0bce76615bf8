"""The bit-sliced kernel of the `cpu` engine, in which each bit of a vector is a lane."""
