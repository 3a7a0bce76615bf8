"""The iCEBreaker, with an iCE40UP5K."""

from typing import Any

from twoflop.boards.board import Board


def _platform() -> Any:
    from amaranth_boards.icebreaker import ICEBreakerPlatform

    platform = ICEBreakerPlatform()
    platform.add_resources(platform.break_off_pmod)
    return platform


ICEBREAKER = Board(
    name="icebreaker", platform=_platform, loader="ice40_generic", passed="led_g0", failed="led_r0"
)
