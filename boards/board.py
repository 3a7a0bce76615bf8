"""A board: an Amaranth platform, and the little that it does not say."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Board:
    name: str
    platform: Callable[[], Any]  # makes a new one, as Amaranth can build each only once
    loader: str | None = None  # openFPGALoader's name for the board
    # Where a self-test shows its verdict and sends its signature.
    passed: str = "led0"
    failed: str = "led1"
    serial: str = "uart0.tx"
