"""Refuses the files of `$readmemh` and `$readmemb` that Yosys would misread.

Yosys splits a line at blanks and drops from each word what is no digit, so `12,34` or `12//a`
would become another number in silence.
"""

import re
from pathlib import Path

from twoflop.hdl.errors import InputError, Place
from twoflop.hdl.formats.files import quoted, read_utf8

_BOM = re.compile(rb"\xef\xbb\xbf(?=[0-9a-fA-F])")  # before a digit, it does no harm
_READABLE = re.compile(
    rb"""(?: [ \t\r\n]++
           | (?: @[0-9a-f_]++ | [0-9a-fxz_?]++ ) (?= [ \t\r\n] | /\* | \Z )
           | /\* .*? \*/
           | //(?!\*) (?: [^/\r\n]++ | /(?!\*) | /\* [^\r\n]*? \*/ )*+ (?= \r*+ (?: \n | \Z ) )
         )*+""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def require_readable(path: Path) -> None:
    data = read_utf8(path)
    readable = _READABLE.match(data, 3 if _BOM.match(data) else 0)
    assert readable
    if not (rest := data[readable.end() :][:100].decode(errors="replace")):
        return
    if rest.startswith("\ufeff"):
        problem, advice = "starts with a byte order mark", "Save it as UTF-8 without a BOM."
    elif rest.startswith("//") and "/*" in rest.partition("\n")[0]:
        problem, advice = "has /* in a // comment", "Yosys would skip the lines that follow."
    else:
        word = re.split("[ \t\r\n]", rest)[0]
        problem = f"has {quoted(word)}, which is no word and no address"
        advice = (
            "Put blanks between words, and before a comment. A comment starts with //, and a"
            " line ends in LF or CRLF."
        )
    place = Place(str(path), data.count(b"\n", 0, readable.end()) + 1)
    raise InputError(f"the memory file {path.name} {problem}", place, advice=advice)
