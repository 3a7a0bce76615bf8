"""Imports Verilog and SystemVerilog through Yosys."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.verilog.elaborate import elaborate
from twoflop.hdl.formats.verilog.lowering import lower_netlist
from twoflop.hdl.formats.verilog.source import describe_source
from twoflop.hdl.ir.circuit import Circuit

__all__ = ["read_verilog"]


def read_verilog(
    files: str | Path | Iterable[str | Path],
    *,
    top: str | None = None,
    include_dirs: Iterable[str | Path] = (),
    defines: Mapping[str, object] | None = None,
    parameters: Mapping[str, object] | None = None,
    undefines: Iterable[str] = (),
    library_dirs: Iterable[str | Path] = (),
    library_files: Iterable[str | Path] = (),
    library_suffixes: Iterable[str] = (),
) -> Circuit:
    """The circuit of the module `top`, or of the only one that no other instantiates.

    A parameter is a number, text, a path, or a Verilog literal such as "8'hff".
    """
    paths = [files] if isinstance(files, str | Path) else list(files)
    if undefines or library_dirs or library_files or library_suffixes:
        raise InputError("libraries and -U are not read yet")
    source = describe_source(paths, top, include_dirs, defines or {}, parameters or {})
    source, netlist = elaborate(source)
    return lower_netlist(netlist, source.top, source)
