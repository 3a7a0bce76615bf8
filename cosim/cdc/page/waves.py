"""Draws the last ticks of a failure as SVG. As in a trace, a value stands before its edge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from xml.etree.ElementTree import Element

from twoflop.cosim.cdc.page.elements import name_at, tag
from twoflop.cosim.cdc.result import Evidence
from twoflop.hdl.formats.waves import Wave

_ROW, _HIGH, _LOW = 28, 6, 22
_LETTER = 7.3  # the width of one
_LONGEST_LABEL, _LONGEST_VALUE = 72, 18
_WIDTH = 1130  # that it keeps within, if its values allow


def _edges(values: Sequence[str], step: int) -> str:
    """A clock. If only its rises are ticks, it falls half a tick after each."""
    marks, has_falls = "".join(values).strip(), "↓" in values
    path = [f"M0 {_HIGH if marks.startswith('↓') else _LOW}"]
    for column, mark in enumerate(values, 1):
        if mark in ("↑", "↓"):
            path.append(f"H{column * step}V{_HIGH if mark == '↑' else _LOW}")
            path.append(f"h{step // 2}V{_LOW}" * (not has_falls))
    return "".join(path) + f"H{len(values) * step}"


def _levels(values: Sequence[str], step: int) -> str:
    heights = [_HIGH if value == "1" else _LOW for value in values]
    return f"M0 {heights[0]}" + "".join(f"V{height}h{step}" for height in heights)


def _words(values: Sequence[str], step: int) -> Iterator[Element]:
    left, middle = 0, _ROW // 2
    for value, run in groupby(values):
        right = left + step * len(list(run))
        outline = f"M{left} {middle}L{left + 4} {_HIGH - 2}H{right - 4}L{right} {middle}"
        if value.strip():
            yield tag("path.word", d=f"{outline}L{right - 4} {_LOW + 2}H{left + 4}Z")
            yield name_at(value, _LONGEST_VALUE, x=(left + right) / 2, y=middle)
        left = right


def _drawn(wave: Wave, step: int) -> Iterator[Element]:
    marks = set(wave.values)
    if not wave.is_bit:
        yield from _words(wave.values, step)
    elif marks <= {"0", "1"}:
        yield tag("path.under", d=f"{_levels(wave.values, step)}V{_LOW}H0Z")
        yield tag("path.bit", d=_levels(wave.values, step))
    elif marks <= set(" ↑↓"):
        yield tag("path.edges", d=_edges(wave.values, step))
    else:
        marked = (column for column, mark in enumerate(wave.values, 1) if mark.strip())
        yield from (tag("circle.mark", cx=each * step, cy=_ROW // 2, r=4) for each in marked)


def waveform(evidence: Evidence, shorten: Callable[[str], str]) -> Element:
    ticks, waves = (
        evidence.ticks,
        [replace(each, label=shorten(each.label)) for each in evidence.waves],
    )
    longest = max(len(value) for wave in waves for value in (*wave.values, str(ticks[-1])))
    margin = round(min(max(len(each.label) for each in waves), _LONGEST_LABEL) * _LETTER) + 20
    room = min((_WIDTH - margin) // len(ticks), 64)
    step = max(round(min(longest, _LONGEST_VALUE) * _LETTER) + 14, room)
    end, height = len(ticks) * step, (len(waves) + 1) * _ROW
    grid = [
        part
        for column, tick in enumerate(ticks, 1)
        for part in (
            tag(
                "path.last" if column == len(ticks) - 1 else "path",
                d=f"M{column * step} 20V{height}",
            ),
            tag("text", str(tick), x=column * step, y=10),
        )
    ]
    rows = [
        tag(
            "g.row",
            name_at(wave.label, _LONGEST_LABEL, x=-12, y=_ROW // 2),
            tag("g", _drawn(wave, step)),
            transform=f"translate(0 {number * _ROW})",
        )
        for number, wave in enumerate(waves, 1)
    ]
    width = margin + end + 20
    return tag(
        "svg.waves",
        tag("rect.moment", x=end - step - 10, y=0, width=20, height=height, rx=5),
        tag("g.grid", tag("text.unit", "tick", x=-12, y=10), grid),
        rows,
        viewBox=f"{-margin} 0 {width} {height}",
        width=width,
        role="img",
        aria_label=f"Ticks {ticks[0]} to {ticks[-1]}. {evidence.text}",
    )
