"""The ULX3S, with an ECP5 of one of four sizes. A bitstream suits only its own size."""

from functools import partial
from typing import Any

from twoflop.boards.board import Board


def _platform(size: int) -> Any:
    from amaranth_boards import ulx3s

    return getattr(ulx3s, f"ULX3S_{size}F_Platform")()


ULX3S = Board(name="ulx3s", platform=partial(_platform, 85), loader="ulx3s")
ULX3S_SIZES = [
    Board(name=f"ulx3s-{size}f", platform=partial(_platform, size), loader="ulx3s")
    for size in (12, 25, 45, 85)
]
