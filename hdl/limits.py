"""The sizes past which input is refused."""

MAX_WIDTH = 1 << 16  # bits in one value
MAX_DEPTH = 1 << 24  # words in one memory
MAX_LANES = 1 << 32
MAX_TICKS = 1 << 47
