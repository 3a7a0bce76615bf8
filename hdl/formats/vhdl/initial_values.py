"""Spells out the initial values that VHDL implies, in GHDL's copy of the source."""

from collections.abc import Iterator

from twoflop.hdl.formats.vhdl.text import Edit, VhdlText

_LOGIC = ("std_logic", "std_ulogic", "std_logic_vector", "std_ulogic_vector", "signed", "unsigned")


def leftmost_edits(text: VhdlText) -> Iterator[Edit]:
    """Edits that start each signal at its type's leftmost value, as the language says.

    GHDL's synthesis does that only for variables, so a variable's value is made the default.
    Then `integer range 7 downto 0` starts at 7, and only `std_logic` starts unknown.
    """
    for index in text.indices("signal"):
        is_statement = text.word(index - 1) in (";", "is", "generate", "block", ")")
        signal = text.declaration(index + 1) if is_statement and text.entity_at(index) else None
        if not signal or signal.default or signal.mode or text.in_parentheses(index):
            continue
        if text.word(text.find(index, ":") + 1) in _LOGIC:
            continue
        name = f"twoflop_leftmost{index}"
        start = text.tokens[index].start
        yield Edit(
            start,
            start,
            f"subtype {name}_type is {signal.subtype}; impure function {name} return {name}_type"
            f" is variable {name}_value : {name}_type; begin return {name}_value; end; ",
        )
        yield Edit(signal.end, signal.end, f" := {name}")
