"""Compresses all outputs of all lanes and ticks into one number."""

from collections.abc import Sequence

from twoflop.hdl.drivers.builder import LANE, HarnessBuilder, scramble
from twoflop.hdl.ir.build import concat, const, shift_left, slice_, xor, zext
from twoflop.hdl.ir.node import Node

# A signature register over x^31 + x^3 + 1. It moves 13 places a step: by one place, a wrong bit
# that travels along a shift register would cancel itself.
_WIDTH, _TAP, _LEAP = 31, 3, 13


def add_signature(outputs: Sequence[Node], builder: HarnessBuilder) -> tuple[Node, Node]:
    """A lane's share of the signature, in two words. Each is summed over the lanes, and wraps."""
    register = state = builder.register("@signature", _WIDTH, start=1)
    bits = concat(*outputs) if any(output.width for output in outputs) else const(0, 1)
    for start in range(0, bits.width, _WIDTH):
        top = zext(slice_(state, _WIDTH - _LEAP, _LEAP), _WIDTH)
        moved = concat(slice_(top, 0, _LEAP), slice_(state, 0, _WIDTH - _LEAP))
        word = zext(slice_(bits, start, min(_WIDTH, bits.width - start)), _WIDTH)
        state = xor(xor(moved, shift_left(top, _TAP)), word)
    builder.assign(register, state)
    low = scramble(scramble(LANE, const(0, 32)), zext(register, 32))
    return low, scramble(low, LANE)
