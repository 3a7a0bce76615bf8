"""Tells a sign-off on one screen: what was understood, the counts, and then what needs action."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from twoflop.cosim.cdc.result import ClockDomain, Fault, Finding, SignOff
from twoflop.cosim.prove.result import in_columns
from twoflop.hdl.crossings.advice import mend_of, options_for
from twoflop.hdl.errors import counted, describe
from twoflop.hdl.formats.waivers import waiver_entry
from twoflop.hdl.formats.waves import draw_waves

LABELS = ("failed", "warning", "held", "vacuous", "waived", "proved")  # the most urgent first

_LINE = 100
_MOST_NAMES = 6  # in a sentence
_MOST_FAULTS = 6  # that get a line each
_MOST_ROWS = 3  # of any other list


def clocks_of(finding: Finding) -> str:
    return f"{finding.source_clock or 'outside'} -> {finding.target_clock}"


def by_urgency(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: LABELS.index(each.label))


def facts_of(clock: ClockDomain) -> list[str]:
    facts = [
        f"{clock.mhz:g} MHz" if clock.mhz else "",
        counted(clock.flip_flops, "flip-flop"),
        f"{clock.derived:,} derived" * bool(clock.derived),
        f"related to {clock.related_to}" * bool(clock.related_to),
    ]
    return list(filter(None, facts))


def resets_of(result: SignOff) -> list[str]:
    return [f"{port} (active {'high' if at else 'low'})" for port, at in result.resets.items()]


def alternatives(result: SignOff, finding: Finding) -> list[tuple[str, str]]:
    """When the design is right as it is: each case, and what tells `cdc` so."""
    crossing, clocks = finding.crossing, [each.name for each in result.clocks]
    options = options_for(crossing, finding.ports, clocks, result.resets)
    return [*options, ("it does no harm", "--waivers FILE")]


def advice(result: SignOff, finding: Finding) -> Iterator[str]:
    mend = mend_of(finding.crossing)
    yield mend.words
    yield from (f"  {line}" for line in mend.code(finding.language).splitlines())
    rows = [(f"if {case}:", option) for case, option in alternatives(result, finding)]
    yield "Or leave the design as it is,"
    *options, waive = in_columns(rows)
    yield from (*options, f"{waive}, with these lines in it:")
    yield from (f"    {line}" for line in waiver_entry(finding.crossing).splitlines())


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        _LINE,
        initial_indent=indent,
        subsequent_indent=indent or "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


class _Report:
    def __init__(self, result: SignOff, full: bool) -> None:
        self._result, self._full = result, full

    def _some(self, names: Sequence[str]) -> str:
        shown = names if self._full else names[:_MOST_NAMES]
        more = len(names) - len(shown)
        return ", ".join(shown) + f" and {more:,} more" * bool(more)

    def _first(self, lines: Sequence[str], most: int = _MOST_ROWS) -> Iterator[str]:
        if self._full or len(lines) <= most + 1:
            yield from lines
        else:
            yield from (*lines[:most], f"  and {len(lines) - most:,} more, which --all lists")

    def _understood(self) -> Iterator[str]:
        result = self._result
        clocks = [f"{each.name} ({', '.join(facts_of(each))})" for each in result.clocks]
        yield from _wrapped(f"clocks: {self._some(clocks) or 'none'}")
        if result.findings:
            yield from _wrapped(f"resets: {self._some(resets_of(result)) or 'none'}")
        if result.findings and result.conditions:
            yield from _wrapped(f"with {'; '.join(result.conditions)}")
        if result.interrupted:
            yield "interrupted: this is what was decided so far"
        yield from self._first([f"note: {note}" for note in result.notes], _MOST_FAULTS)

    def _counts(self) -> str:
        counts = Counter(each.status for each in self._result.crossings)
        statuses = ", ".join(f"{counts[s]:,} {s}" for s in ("proved", "failed", "held", "waived"))
        return f"{statuses}; {counted(len(self._result.warnings), 'warning')}"

    def _in_full(self, fault: Fault) -> Iterator[str]:
        first, *others = fault.findings
        summary = f"{first.label}: {first.name} ({clocks_of(first)})"
        yield describe(summary, [*first.source_places, first.place])
        yield from _wrapped(first.detail, "  ")
        if others:
            yield from _wrapped(f"Likewise into {self._some([o.target for o in others])}.", "  ")
        if fault.symptoms:
            yield "  Its symptoms, which may go once it is mended:"
            rows = [(f"  {each.name}", str(each.place or "")) for each in fault.symptoms]
            yield from self._first(list(in_columns(rows)))
        if (evidence := first.evidence) and evidence.waves:
            yield from ("", textwrap.indent(draw_waves(evidence.ticks, evidence.waves), "  "))
        yield from ("", *(f"  {line}" for line in advice(self._result, first)), "")

    def _row(self, finding: Finding, *more: str) -> tuple[str, ...]:
        return finding.label, finding.name, str(finding.place or ""), *more

    def _in_brief(self, fault: Fault) -> tuple[str, ...]:
        counts = {"more target": len(fault.findings) - 1, "symptom": len(fault.symptoms)}
        more = " and ".join(counted(number, noun) for noun, number in counts.items() if number)
        return self._row(fault.first, more and f"with {more}")

    def _every_crossing(self) -> Iterator[str]:
        findings = by_urgency(self._result.findings)
        yield from in_columns(
            [
                self._row(each, clocks_of(each), each.detail * (each.status != "failed"))
                for each in findings
            ]
        )

    def _the_rest(self, faults: Sequence[Fault]) -> Iterator[str]:
        result = self._result
        others = [*result.crossings, *result.advisories * result.strict]
        rows = [self._in_brief(fault) for fault in faults]
        rows += [self._row(each, each.detail) for each in others if each.label == "held"]
        rows += [self._row(c, c.detail) for c in result.crossings if c.label == "vacuous"]
        lines = list(zip(rows, in_columns(rows), strict=True))
        for label in LABELS:
            most = _MOST_FAULTS if label == "failed" else _MOST_ROWS
            yield from self._first([line for row, line in lines if row[0] == label], most)

    def lines(self) -> Iterator[str]:
        result = self._result
        if result.findings:
            crossings = counted(len(result.crossings), "crossing")
            yield f"{result.design}: {crossings}, in {result.seconds:.2f} s"
            yield from (*self._understood(), "", self._counts(), "")
        else:
            yield from (f"{result.design} has no crossing", *self._understood())
        for fault in result.faults if self._full else result.faults[:1]:
            yield from self._in_full(fault)
        rest = [*(self._every_crossing() if self._full else self._the_rest(result.faults[1:]))]
        yield from (*rest, "") if rest else ()
        yield from self._first([f"warning: {each}" for each in result.unused_waivers])
        if result.findings:
            yield from self._first([f"skipped: {each}" for each in result.skipped])
        word, reasons = result.verdict
        if result.findings or result.failed:
            yield from (line for reason in reasons for line in _wrapped(f"{word}: {reason}"))


def report(result: SignOff, full: bool) -> str:
    return "\n".join(_Report(result, full).lines())
