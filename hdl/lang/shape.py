"""A width with a signedness, by the rules of Amaranth 0.5."""

import enum
from dataclasses import dataclass
from numbers import Integral
from typing import SupportsIndex

from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.lang.source import misuse
from twoflop.hdl.limits import MAX_WIDTH


@dataclass(frozen=True)
class Shape:
    width: int
    signed: bool = False

    def __repr__(self) -> str:
        return f"{'signed' if self.signed else 'unsigned'}({self.width})"


ShapeLike = Shape | int | range | type[enum.Enum]


def unsigned(width: int) -> Shape:
    """The shape of numbers from 0 to 2**width - 1. A plain integer means the same."""
    return to_shape(width)


def signed(width: int) -> Shape:
    """The shape of two's complement numbers."""
    if to_shape(width).width == 0:
        raise misuse("a signed value needs at least one bit")
    return Shape(width, True)


def unify(*shapes: Shape) -> Shape:
    """The smallest shape that holds the values of all."""
    any_signed = any(shape.signed for shape in shapes)
    widths = (shape.width + (any_signed and not shape.signed) for shape in shapes)
    return Shape(max(widths, default=0), any_signed)


def shape_of(number: int) -> Shape:
    if number < 0:
        return Shape((~number).bit_length() + 1, True)
    return Shape(max(number.bit_length(), 1))


def to_shape(like: object) -> Shape:
    if isinstance(like, Shape):
        shape = like
    elif isinstance(like, Integral) and int(like) >= 0:
        shape = Shape(int(like))
    elif isinstance(like, range):
        shape = unify(*(shape_of(end) for end in (*like[:1], *like[-1:]) if end))
    elif isinstance(like, type) and issubclass(like, enum.Enum):
        shape = unify(*(shape_of(to_integer(member)) for member in like))
    else:
        raise misuse(
            f"{like!r} is not a shape", advice="Give a width, signed(width), a range or an Enum."
        )
    if shape.width > MAX_WIDTH:
        raise misuse(f"a width of {shape.width} is past the limit of {MAX_WIDTH} bits")
    return shape


def to_integer(number: object) -> int:
    if isinstance(number, enum.Enum):
        number = number.value
    if not isinstance(number, SupportsIndex):
        raise misuse(f"{number!r} is not an integer")
    return number.__index__()


def stored(number: object, shape: Shape, what: str) -> int:
    """The bits of a number that is to be stored. As in Amaranth, -1 is all ones in any shape."""
    value = to_integer(number)
    if not -(1 << shape.width >> 1 or 1) <= value <= ones(shape.width):
        raise misuse(f"{value} does not fit {what}, which is {shape}")
    return value & ones(shape.width)
