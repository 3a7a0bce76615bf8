"""Says to which clock a port's name points: `wr_en` to `wr_clk`, and `rdata` to `rclk`."""

import re
from collections.abc import Collection, Sequence

from twoflop.hdl.ir.names import words_of

_CLOCK = re.compile(r"(.*?)(?:clk|clock)(.*)")
_SAME = {
    **dict.fromkeys(("w", "write"), "wr"),
    **dict.fromkeys(("r", "read"), "rd"),
    **dict.fromkeys(("dest", "destination"), "dst"),
    "source": "src",
}
_DIRECTIONS = {"", "i", "o"}
# What follows or leads a clock's letters where no separator stands between them.
_GLUED = r"(?:rst|reset)n?|data|dout|din|en|inc|req|valid|full|empty|addr|ptr|count|level|usedw"


class ClockNames:
    def __init__(self, clocks: Sequence[str]) -> None:
        tags, self._glued = dict[str, set[str]](), set[str]()
        for clock in clocks:
            tags[clock] = set()
            for word in words_of(clock):
                found = _CLOCK.fullmatch(word)
                self._glued.update(filter(None, found.groups() if found else ()))
                tags[clock].update(_SAME.get(w, w) for w in (found.groups() if found else [word]))
        shared = set.intersection(*tags.values()) | _DIRECTIONS
        self._tags = {clock: each - shared for clock, each in tags.items()}
        self.tags = set[str]().union(*tags.values())  # the words of all their names

    @property
    def are_all_marked(self) -> bool:
        """As `src_clk` and `dst_clk` are. Beside a plain `clk`, `tx_busy` can be on either."""
        return all(self._tags.values())

    def marks_of(self, port: str) -> set[str]:
        """The words in a port's name that can stand for a clock."""
        words = words_of(port)
        words += [
            tag
            for tag in self._glued
            if any(
                re.fullmatch(f"{re.escape(tag)}(?:{_GLUED})|(?:{_GLUED}){re.escape(tag)}", w)
                for w in words
            )
        ]
        return {_SAME.get(word, word) for word in words}

    def of(self, port: str, among: Collection[str] | None = None) -> str | None:
        """The one clock whose name shares the most words with the port's."""
        marks = self.marks_of(port)
        scores = {
            c: len(tags & marks) for c, tags in self._tags.items() if among is None or c in among
        }
        best = [clock for clock, score in scores.items() if score == max(scores.values()) > 0]
        return best[0] if len(best) == 1 else None
