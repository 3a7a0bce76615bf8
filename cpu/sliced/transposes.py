"""The functions that turn the lanes' words into planes, and back. lanes.ll has the fixed ones."""

from collections.abc import Iterable, Sequence

from twoflop.cpu.function import FunctionText, fill
from twoflop.cpu.task import ATTRIBUTES
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.lower.words import WORD

_PARAMETERS = "(ptr %words, ptr %planes, ptr %places)"  # %places numbers each bit's plane


def transposed_width(bits: int) -> int:
    """The width of the narrowest transposition that takes so many bits."""
    return next(width for width in (8, 16, WORD) if bits <= width)


def numbers(values: Iterable[int]) -> str:
    return ", ".join(f"i32 {value}" for value in values)


def _transposed(out: FunctionText, rows: Sequence[str]) -> list[str]:
    """Transpose each square of bits, of which an element holds one or more side by side."""
    if not (size := len(rows) // 2):
        return list(rows)
    low, high, mask = [], [], ones(WORD) // (1 << size | 1)
    for a, b in zip(rows[:size], rows[size:], strict=True):
        different = out.binary("xor", WORD, out.binary("lshr", WORD, a, size), b)
        swapped = out.binary("and", WORD, different, mask)
        low.append(out.binary("xor", WORD, a, out.binary("shl", WORD, swapped, size)))
        high.append(out.binary("xor", WORD, b, swapped))
    return [*_transposed(out, low), *_transposed(out, high)]


def _plane(out: FunctionText, bit: int) -> str:
    place = out.emit(f"load i32, ptr {out.at('%places', bit)}")
    return out.emit(f"getelementptr {out.vector(WORD)}, ptr %planes, i32 {place}")


def _to_words(groups: int, width: int) -> str:
    out = FunctionText(groups)
    planes = [out.load(_plane(out, bit)) for bit in range(width)]
    for index, packed in enumerate(_transposed(out, planes)):
        for shift in range(0, WORD, width):
            word = out.binary("and", WORD, out.binary("lshr", WORD, packed, shift), ones(width))
            out.store(word, out.at("%words", (shift + index) * groups))
    out.lines.append("ret void")
    return out.text(f"define void @to_words.{width}{_PARAMETERS}")


def _to_planes(groups: int, width: int) -> str:
    out = FunctionText(groups)
    packed = [out.constant(0)] * width
    for place in range(WORD):
        word = out.binary("and", WORD, out.load(out.at("%words", place * groups)), ones(width))
        field = out.binary("shl", WORD, word, place - place % width)
        packed[place % width] = out.binary("or", WORD, packed[place % width], field)
    for bit, plane in enumerate(_transposed(out, packed)):
        out.store(plane, _plane(out, bit))
    out.lines.append("ret void")
    return out.text(f"define void @to_planes.{width}{_PARAMETERS}")


def lane_functions(groups: int, called: Iterable[str]) -> str:
    """A module with the functions of lanes.ll, and those transpositions that are `called`."""
    fixed = fill(
        "sliced/lanes",
        attributes=ATTRIBUTES,
        groups=groups,
        bytes=4 * groups,
        word=f"<{groups} x i32>",
        pair=f"<{2 * groups} x i32>",
        in_order=numbers(range(WORD)),
        numbers=f"<{numbers(range(groups))}>",
        zipped=f"<{numbers(each // 2 + each % 2 * groups for each in range(2 * groups))}>",
        evens=f"<{numbers(range(0, 2 * groups, 2))}>",
        odds=f"<{numbers(range(1, 2 * groups, 2))}>",
    )
    makers = {"to_words": _to_words, "to_planes": _to_planes}
    wanted = {*called, *(f"{name}.{WORD}" for name in makers)}
    return "\n".join(
        [fixed]
        + [
            make(groups, width)
            for name, make in makers.items()
            for width in (8, 16, WORD)
            if f"{name}.{width}" in wanted
        ]
    )
