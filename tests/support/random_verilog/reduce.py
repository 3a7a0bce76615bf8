"""Cuts a failing design down to a few lines that fail in the same way."""

from dataclasses import replace

from support.random_verilog.compare import IcarusError, find_fault
from support.random_verilog.marks import EXPRESSION, OPTIONAL, STAND_IN, unmarked


def _spans(text, brackets):
    """The start and end of each marked part, outer parts before the parts in them."""
    opened, spans = [], []
    for position, character in enumerate(text):
        if character == brackets[0]:
            opened.append(position)
        elif character == brackets[1]:
            spans.append((opened.pop(), position + 1))
    return sorted(spans)


def _outermost(text, brackets):
    reached = 0
    for start, end in _spans(text, brackets):
        if start >= reached:
            yield start, end
            reached = end


def _drop_parts(text, fails):
    """Tries each optional part, from the end so that what uses a name goes before its declaration.

    A part that has to stay loses its mark, and the parts in it are tried next.
    """
    run = 1  # how many to try at once; it doubles while that works
    while spans := list(_outermost(text, OPTIONAL)):
        shorter = text
        for start, end in reversed(spans[-run:]):
            shorter = shorter[:start] + shorter[end:]
        if fails(shorter):
            text, run = shorter, run * 2
        elif min(run, len(spans)) > 1:
            run = 1
        else:
            start, end = spans[-1]
            text, run = f"{text[:start]}\0{text[start + 1 : end - 1]}\1{text[end:]}", 1
    return text.replace("\0", OPTIONAL[0]).replace("\1", OPTIONAL[1])


def _simplify_expressions(text, fails):
    done = 0
    while done < len(spans := _spans(text, EXPRESSION)):
        start, end = spans[done]
        stand_in, _, inner = text[start + 1 : end - 1].partition(STAND_IN)
        operands = [inner[a:b] for a, b in _outermost(inner, EXPRESSION)]
        shorter = (
            text[:start] + each + text[end:]
            for each in (stand_in, "1'b1", *operands)
            if len(unmarked(each)) < len(unmarked(inner))
        )
        if simpler := next(filter(fails, shorter), None):
            text = simpler
        else:
            done += 1
    return text


def reduced(design, still_fails):
    """A design that is as small as its marks allow, and of which `still_fails` holds."""
    verdicts = {}

    def fails(text):
        candidate = replace(design, marked=text.replace("\0", "").replace("\1", ""))
        if candidate.marked not in verdicts:
            verdicts[candidate.marked] = still_fails(candidate)
        return verdicts[candidate.marked]

    text, before = design.marked, None
    while text != before:
        text, before = _simplify_expressions(_drop_parts(text, fails), fails), text
    return replace(design, marked=text)


def smallest_with(fault, design, folder, is_exact=True):
    """The design cut down as far as it keeps a fault of the same kind."""

    def still_fails(candidate):
        try:
            found = find_fault(candidate, folder, is_exact=is_exact)
        except IcarusError:  # most likely a declaration is gone that is still needed
            return False
        return found is not None and found.kind == fault.kind

    return reduced(design, still_fails)
