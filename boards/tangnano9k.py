"""The Tang Nano 9K, with a GW1NR-9C."""

from typing import Any

from twoflop.boards.board import Board

# The 3.3 V pins of the two headers, by the numbers printed beside them. 79 to 86 are at 1.8 V.
_HEADER = (*range(25, 43), 48, 49, 51, *range(53, 58), 63, *range(68, 78))


def _platform() -> Any:
    from amaranth.build import Connector
    from amaranth_boards.tang_nano_9k import TangNano9kPlatform

    platform = TangNano9kPlatform()
    platform.add_connectors([Connector("header", 0, {str(pin): str(pin) for pin in _HEADER})])
    return platform


TANG_NANO_9K = Board(name="tangnano9k", platform=_platform, loader="tangnano9k")
