"""The sizes past which input is refused."""

MAX_WIDTH = 1 << 16  # bits in one value
MAX_DEPTH = 1 << 24  # words in one memory
MAX_LANES = 1 << 32
MAX_TICKS = 1 << 47
MAX_FILE_SIZE = 128 << 20  # characters in a table, a netlist or a stimulus
MAX_GATES = 1 << 21  # in a bit-sliced kernel
