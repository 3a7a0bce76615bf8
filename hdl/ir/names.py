"""Hands out names that differ from each other."""

from collections.abc import Iterable


class Names:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._last_suffix = dict.fromkeys(taken, 0)

    def __contains__(self, name: str) -> bool:
        return name in self._last_suffix

    def claim(self, wanted: str) -> str:
        """`wanted` if it is free, or else `wanted_1`, `wanted_2` and so on."""
        name = wanted
        while name in self._last_suffix:
            self._last_suffix[wanted] += 1
            name = f"{wanted}_{self._last_suffix[wanted]}"
        self._last_suffix[name] = 0
        return name
