"""Prints results as a Markdown table."""

from benchmarks.run import Line, Results

_HEADINGS = (
    *("Design", "Kernel", "Lanes", "Set-up", "twoflop", "Of best"),
    *("Verilator", "Ratio", "Target", "Signatures"),
)


def _rate(rate: float | None) -> str:
    return f"{rate:.2e}".replace("e+0", "e").replace("e+", "e") if rate else ""


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def _target(line: Line) -> str:
    times, wanted = line.target.times, line.target.rate
    text = _times(times) if times else _rate(wanted)
    if times and line.verilator_rate:
        wanted = times * line.verilator_rate
    if not wanted or not line.rate:
        return text
    return f"{text}: {'met' if line.rate >= wanted else 'missed'}"


def _verdict(line: Line) -> str:
    if line.error:
        return f"FAILED: {' '.join(line.error.split())}"
    if line.skipped:
        return f"skipped: {line.skipped}"
    if not line.check:
        return "not compared"
    check = line.check
    word = "DIFFERENT" if line.failed else "equal"
    return f"{word} ({check.against}, {check.lanes:,} lanes x {check.ticks:,} ticks)"


def _cells(line: Line, results: Results) -> dict[str, str]:
    rivals = [each for each in results.lines if (each.row, each.lanes) == (line.row, line.lanes)]
    best = max(each.rate or 0 for each in rivals)
    cells = (
        line.row,
        line.kernel if line.chosen in ("", line.kernel) else f"{line.kernel}: {line.chosen}",
        f"{line.lanes:,}",
        f"{line.set_up_seconds:.1f} s" if line.set_up_seconds else "",
        _rate(line.rate),
        f"{line.rate / best:.0%}" if line.rate and len(rivals) > 1 else "",
        _rate(line.verilator_rate),
        _times(line.rate / line.verilator_rate) if line.rate and line.verilator_rate else "",
        _target(line),
        _verdict(line),
    )
    return dict(zip(_HEADINGS, cells, strict=True))


def progress(results: Results) -> str:
    """The latest measurement, on one line."""
    cells = _cells(results.lines[-1], results)
    return ", ".join(f"{name.lower()} {text}" for name, text in cells.items() if text)


def table(results: Results) -> str:
    rows = [_cells(line, results) for line in results.lines]
    widths = {
        name: max(len(name), *(len(row[name]) for row in rows))
        for name in _HEADINGS
        if any(row[name] for row in rows)
    }
    rule = {name: "-" * width for name, width in widths.items()}
    grid = [
        "| " + " | ".join(row[name].ljust(width) for name, width in widths.items()) + " |"
        for row in ([{name: name for name in widths}, rule, *rows] if rows else [])
    ]
    peer = f"Verilator {results.verilator} ({results.peer}), one model on each core"
    return "\n".join(
        [
            f"Device: {results.device}",
            f"Processor: {results.processor}, {results.cores} cores",
            *([f"Peer: {peer}"] if results.verilator else []),
            "Rates are in lane-ticks a second. Set-up, which includes compiling, is not in them.",
            "",
            *grid,
            "",
            *(f"- {name}: {note}" for name, note in results.notes.items()),
            *(f"- {name}: skipped, as {reason}" for name, reason in results.skipped.items()),
        ]
    ).rstrip()
