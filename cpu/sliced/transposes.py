"""Prints the functions that turn planes into a number for each lane and back, and use memories.

Numbers of n bits are "fields", in n vectors: the lane at place j of group g has field j // n of
element g of vector j % n. Fields of 32 bits are words.
"""

from collections.abc import Callable, Iterable, Sequence

from twoflop.cpu.function import FunctionText, fill
from twoflop.cpu.task import ATTRIBUTES, GROUP
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.lower.words import WORD


def field_width(bits: int) -> int:
    """Of the narrowest field that takes so many bits."""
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


def _transposition(name: str, groups: int, width: int) -> str:
    """`%places` numbers each bit's plane. The lanes that are not in the plane `%lanes` get 0."""
    out = FunctionText(groups)
    lanes = out.load("%lanes")

    def plane(bit: int) -> str:
        place = out.emit(f"load i32, ptr {out.at('%places', bit)}")
        return out.emit(f"getelementptr {out.vector(WORD)}, ptr %planes, i32 {place}")

    if name.startswith("to_fields"):
        planes = [out.binary("and", WORD, out.load(plane(bit)), lanes) for bit in range(width)]
        for index, fields in enumerate(_transposed(out, planes)):
            out.store(fields, out.at("%fields", index * groups))
    else:
        vectors = [out.load(out.at("%fields", index * groups)) for index in range(width)]
        for bit, value in enumerate(_transposed(out, vectors)):
            out.store(out.binary("and", WORD, value, lanes), plane(bit))
    out.lines.append("ret void")
    return out.text(f"define void @{name}(ptr %fields, ptr %planes, ptr %places, ptr %lanes)")


def _read(name: str, groups: int, address: int, data: int) -> str:
    """Lane by lane. The cache bounds it, so gather instructions are no faster."""
    out, is_ram = FunctionText(1), name.startswith("read_ram")
    out.lines += ["br label %group", "group:", "%g = phi i64 [0, %entry], [%next, %group]"]
    table = out.at("%table", out.emit("mul i64 %g, %pitch")) if is_ram else "%table"
    addresses, fields = out.at("%addresses", "%g"), out.at("%fields", "%g")

    def field(element: str, place: int, width: int) -> str:
        return out.at(out.at(element, place % width * groups), place // width, f"i{width}")

    for place in range(GROUP):
        row = out.cast(out.load(field(addresses, place, address), address), address, 64)
        word = (
            out.at(out.at(table, row, f"[{GROUP} x i32]"), place) if is_ram else out.at(table, row)
        )
        out.store(out.load(word, data), field(fields, place, data), data)
    out.lines += ["%next = add i64 %g, 1", f"%more = icmp ult i64 %next, {groups}"]
    out.lines += ["br i1 %more, label %group, label %done", "done:", "ret void"]
    parameters = "ptr noalias %table, i64 %pitch, ptr noalias %addresses, ptr noalias %fields"
    return out.text(f"define void @{name}({parameters})")


def _write(name: str, groups: int, address: int, data: int) -> str:
    return fill(
        "sliced/write", name=name, attributes=ATTRIBUTES, groups=groups, address=address, data=data
    )


_MAKERS: dict[str, Callable[..., str]] = {
    "to_fields": _transposition,
    "to_planes": _transposition,
    "read_ram": _read,
    "read_rom": _read,
    "write": _write,
}


def lane_functions(groups: int, called: Iterable[str]) -> str:
    """A module of rows.ll and the functions that are `called`. Each name ends in its widths."""
    texts = [
        fill(
            "sliced/rows",
            attributes=ATTRIBUTES,
            groups=groups,
            bytes=4 * groups,
            word=f"<{groups} x i32>",
            pair=f"<{2 * groups} x i32>",
            zipped=f"<{numbers(each // 2 + each % 2 * groups for each in range(2 * groups))}>",
            evens=f"<{numbers(range(0, 2 * groups, 2))}>",
            odds=f"<{numbers(range(1, 2 * groups, 2))}>",
        )
    ]
    for name in sorted(called):
        kind, *widths = name.split(".")
        if kind in _MAKERS:
            texts.append(_MAKERS[kind](name, groups, *map(int, widths)))
    return "\n".join(texts)
