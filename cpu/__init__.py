"""Runs circuits on the processor: as native code through LLVM, and in numpy."""
