"""Finds the tools that the RTL sides need, and says how to get those that are missing."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from twoflop.hdl.errors import ToolError, install_advice
from twoflop.hdl.tools import Tool as Tool
from twoflop.hdl.tools import find_package as find_package
from twoflop.hdl.tools import run_tool as run_tool

_OLDEST_COCOTB = (2, 1)
_OLDEST_VERILATOR = (5, 36)  # that cocotb accepts


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def _program(path: str, option: str) -> Tool:
    version = re.search(r"\d+\.\d+", run_tool([path, option]).stdout)
    return Tool(version[0] if version else "of unknown version", Path(path))


def find_cocotb() -> Tool:
    """Its path is that of the Python library which it loads into a simulator."""
    version = find_package("cocotb", extra="cocotb").version
    if _release(version) < _OLDEST_COCOTB:
        raise ToolError(f"cocotb {version} is too old", advice=install_advice("cocotb"))

    from find_libpython import find_libpython

    library = os.environ.get("LIBPYTHON_LOC") or find_libpython()
    if not library:
        package = f"libpython{sys.version_info.major}.{sys.version_info.minor}"
        raise ToolError(
            "cocotb needs Python's shared library, which is not installed",
            advice=f"On Debian or Ubuntu: sudo apt-get install {package}",
        )
    return Tool(version, Path(library))


def find_icarus() -> Tool:
    path = shutil.which("iverilog")
    if not path or not shutil.which("vvp"):
        raise ToolError(
            "Icarus Verilog is not installed: iverilog and vvp must be on PATH",
            advice="On Debian or Ubuntu: sudo apt-get install iverilog",
        )
    return _program(path, "-V")


def find_verilator() -> Tool:
    """The first that is new enough: on PATH, or beside the interpreter."""
    folder = Path(sys.prefix, "verilator")
    problem = "Verilator is not installed"
    for path in filter(None, (shutil.which("verilator"), shutil.which(folder / "bin/verilator"))):
        tool = _program(str(path), "--version")
        if _release(tool.version) >= _OLDEST_VERILATOR:
            return tool
        problem = f"{path} is Verilator {tool.version}, and cocotb needs 5.036 or later"
    raise ToolError(
        problem,
        advice=f"Get it with: micromamba create --prefix '{folder}' -c conda-forge verilator",
    )


# Each raises a `ToolError` that says how to get the tool.
TOOLS: Mapping[str, Callable[[], Tool]] = {
    "cocotb": find_cocotb,
    "icarus": find_icarus,
    "verilator": find_verilator,
}
