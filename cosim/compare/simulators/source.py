"""Says which Verilog a design is compared with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class VerilogSource:
    """Verilog that twoflop did not emit. Only its ports are compared."""

    files: tuple[Path, ...]
    top: str | None = None  # None: the module named like the design, or the only one unused
    include_dirs: tuple[Path, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, str] = field(default_factory=dict)  # values as Verilog writes them
    folder: Path | None = None  # where `$readmemh` looks; None: the current one
    # By the design's name for a port or clock, where the Verilog has another.
    ports: Mapping[str, str] = field(default_factory=dict)
    # By the design's name for a register, its path from below the top module, for deposits.
    # `path@3` is the bits of a reg from bit 3 up. None: the run has no metastability.
    registers: Mapping[str, str] | None = None
    memories: Mapping[str, str] = field(default_factory=dict)  # likewise
    wires: Mapping[str, str] = field(default_factory=dict)  # likewise
    zeroed: bool = False  # those registers and memories start at 0 wherever they would be x
    checked: bool = False  # its `$error` and `$fatal` are checks on an engine, and only print here
    elaborate: Callable[[], Any] | None = None  # gives Amaranth's simulator a design in its place


def runs_emitted_sv(rtl: str | None) -> bool:
    """Whether that is the name of a simulator with the emitted SystemVerilog."""
    return rtl is not None and rtl.endswith("-sv")
