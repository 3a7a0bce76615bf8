"""Reads Verilog that slang rejects with Yosys's own reader, which is more lenient."""

import os
from dataclasses import replace

from twoflop.hdl.formats.verilog.lowering import lower_netlist
from twoflop.hdl.formats.verilog.netlist import Netlist
from twoflop.hdl.formats.verilog.rtlil import read_rtlil
from twoflop.hdl.formats.verilog.slang.reading import Reading
from twoflop.hdl.formats.verilog.source import VerilogFiles
from twoflop.hdl.formats.verilog.yosys.memory_files import require_readable
from twoflop.hdl.formats.verilog.yosys.running import Rejection, started_yosys
from twoflop.hdl.ir.circuit import Circuit, Marked, Note

_WRAPPER = "twoflop_wrapper"


def _netlist(source: VerilogFiles, dialect: str) -> Netlist:
    # An instance gives parameters the signs and types that a simulator would; `chparam` does not.
    texts = {
        "defines.v": "".join(
            f"`define {n} {text}\n" for n, text in source.synthesis_defines.items()
        ),
        "wrapper.v": f"module {_WRAPPER}; \\{source.top} {source.overrides} top(); endmodule",
    }
    paths = [*source.files, *filter(os.path.isfile, source.mentioned_files())]
    with started_yosys(paths, source.search_path) as yosys:
        defines, wrapper = (yosys.saved(name, text) for name, text in texts.items())
        files = " ".join([defines, *map(yosys.quoted, source.files), wrapper])
        options = f"-defer -noblackbox -icells -nosynthesis {dialect} {yosys.include_options}"
        text = yosys.flatten(
            f"read_verilog {options} {files}",
            f"hierarchy -check -top {_WRAPPER}",
            f"delete {_WRAPPER}",
            "hierarchy -auto-top",
        )
        return read_rtlil(text, yosys.locate)


def read_leniently(reading: Reading, warning: Note) -> Circuit:
    """Raises `Rejection` if Yosys cannot read the source either."""
    source = reading.source
    try:
        netlist = _netlist(source, "")
    except Rejection:
        netlist = _netlist(source, "-sv")
    for file in source.memory_files():
        require_readable(file)
    circuit = lower_netlist(netlist, source.top, source)
    found = {each.place for each in circuit.monitors} | {each.place for each in circuit.skipped}
    absent = reading.assertions("Yosys's own reader, which this design needs, leaves it out")
    skipped = (*circuit.skipped, *(each for each in absent if each.place not in found))
    assert circuit.marked
    notes = (warning, *circuit.notes)
    marked = Marked(replace(circuit.marked.circuit, notes=notes, skipped=skipped))
    return replace(circuit, notes=notes, skipped=skipped, marked=marked)
