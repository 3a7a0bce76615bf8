"""Ready designs. Each is a function, whose arguments `--param` can set."""

from collections.abc import Callable

from twoflop.hdl.lang.design import Design
from twoflop.hdl.lib.handshake import handshake
from twoflop.hdl.lib.pipeline import pipeline
from twoflop.hdl.lib.uart import uart

BUILT_IN: dict[str, Callable[..., Design]] = {
    "handshake": handshake,
    "pipeline": pipeline,
    "uart": uart,
}
