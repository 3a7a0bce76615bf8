"""Writes and reads a bundle: all that a measurement needs, on a machine with no HDL tools."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.rows import Row, located
from benchmarks.timing import processor_seconds
from benchmarks.wrapper import TOP, TestedModule, has_peer, wrap_for_peer
from twoflop.cosim.compare.simulators.tools import find_verilator
from twoflop.hdl import rtl
from twoflop.hdl.cache import cached_folder
from twoflop.hdl.errors import InputError, ToolError
from twoflop.hdl.formats.load import load
from twoflop.hdl.formats.verilog.source import VerilogFiles
from twoflop.hdl.ir import serial
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.printer import format_circuit
from twoflop.hdl.model.options import Settings, annotated, settings_for
from twoflop.hdl.rtl.convert import synthesizable, to_verilog
from twoflop.hdl.rtl.naming import Naming
from twoflop.hdl.tools import Tool, run_tool

_INDEX = "index.pickle"
_OPTIONS = (
    *("--cc", "--prefix", "Vpeer", "--top-module", TOP, "--Mdir", "."),
    *("-O3", "--x-assign", "fast", "--x-initial", "fast", "--noassert", "--no-timing"),
    *("--inline-mult", "0", "--timescale", "1ns/1ps", "-Wno-fatal", "-Wno-lint", "-Wno-style"),
    # The compiler would take many minutes over a large netlist in one function.
    *("--output-split-cfuncs", "4000"),
)


@dataclass(frozen=True, kw_only=True)
class Entry:
    row: Row
    folder: str  # in the bundle
    has_peer: bool


@dataclass(frozen=True, kw_only=True)
class Index:
    entries: dict[str, Entry]
    skipped: dict[str, str]  # the reason, by row
    verilator: str | None  # its version


def _emitted(circuit: Circuit) -> Path:
    emitter = sorted(Path(rtl.__file__).parent.glob("*.py"))
    key: list[str | bytes] = [format_circuit(circuit), *(file.read_bytes() for file in emitter)]
    folder = cached_folder(
        "benchmark-verilog", key, lambda new: (new / "design.v").write_text(to_verilog(circuit))
    )
    return folder / "design.v"


def _tested(circuit: Circuit) -> tuple[TestedModule, list[Path], list[str]]:
    """The original source where that is Verilog, and else the emitted Verilog.

    With it come its files, and the options under which twoflop read them.
    """
    [original, *_] = (circuit.marked and circuit.marked.circuit.originals) or [None]
    if not (original and not original.instance and isinstance(original.source, VerilogFiles)):
        naming = Naming(synthesizable(circuit))
        tested = TestedModule(f"\\{naming.module} ", naming.clock_ports, naming.ports)
        return tested, [_emitted(circuit)], []
    source = original.source
    options = [
        *(f"-D{name}={text}" for name, text in source.synthesis_defines.items()),
        *(f"+incdir+{folder}" for folder in (*source.search_path[1:], *source.library_dirs)),
        *(f"+libext+{suffix}" for suffix in source.library_suffixes),
    ]
    tested = TestedModule(
        f"\\{source.top} {source.overrides}",
        {clock: port for port, clock in original.clocks.items()},
        {port.name: port.name for port in (*original.inputs, *original.outputs)},
    )
    return tested, list(source.files), options


def _verilated(verilator: Tool, name: str, circuit: Circuit, settings: Settings) -> Path:
    tested, files, options = _tested(circuit)
    wrapper = wrap_for_peer(circuit, settings, tested)

    def build(folder: Path) -> None:
        (folder / "wrapper.v").write_text(wrapper.verilog)
        start = processor_seconds()
        done = run_tool([verilator.path, *_OPTIONS, *options, *files, "wrapper.v"], folder)
        if done.returncode:
            raise ToolError(f"Verilator refuses {name}", advice=done.stderr[-2000:])
        (folder / "seconds").write_text(str(processor_seconds() - start))
        sources = sorted(file.name for file in folder.glob("*.cpp"))
        # Verilator marks the code that runs only once for each lane.
        lines = [f'#include "{name}"' for name in sources if "Slow" not in name]
        lines += ["#pragma GCC push_options", '#pragma GCC optimize("O0")']
        lines += [f'#include "{name}"' for name in sources if "Slow" in name]
        lines += ["#pragma GCC pop_options"]
        # Older releases have one function for all scheduling regions.
        if "___eval_nba(" in (folder / "Vpeer.cpp").read_text():
            lines.append("#define SEPARATE_REGIONS")
        (folder / "model.h").write_text("\n".join(lines) + "\n")
        (folder / "ports.h").write_text(wrapper.header)

    key: list[str | bytes] = [verilator.version, *_OPTIONS, *options]
    key += [wrapper.verilog, wrapper.header, *(file.read_bytes() for file in files)]
    return cached_folder("benchmark-models", key, build)


def _copy_runtime(verilator: Tool, bundle: Path) -> None:
    root = Path(run_tool([verilator.path, "--getenv", "VERILATOR_ROOT"]).stdout.strip())
    shutil.copytree(root / "include", bundle / "runtime")


def prepare(names: Sequence[str], bundle: Path, *, peers: bool, say: Callable[[str], None]) -> None:
    """Replaces the bundle that is there, but no other folder."""
    if bundle.exists() and not (bundle / _INDEX).exists() and any(bundle.iterdir()):
        raise InputError(f"{bundle} is neither empty nor a bundle")
    verilator = find_verilator() if peers else None
    shutil.rmtree(bundle, ignore_errors=True)
    bundle.mkdir(parents=True)
    index = Index(entries={}, skipped={}, verilator=verilator.version if verilator else None)
    (bundle / _INDEX).write_bytes(serial.dumps(index))
    if verilator:
        _copy_runtime(verilator, bundle)
    for number, name in enumerate(dict.fromkeys(names)):
        try:
            row = located(name)
        except ToolError as reason:
            index.skipped[name] = str(reason)
            continue
        say(f"preparing {name}")
        loaded = load(row.source)
        circuit = annotated(loaded, row.options)
        settings = settings_for(circuit, row.options)
        with_peer = not row.is_hunt and has_peer(circuit, settings)
        entry = Entry(row=row, folder=f"row{number}", has_peer=with_peer)
        folder = bundle / entry.folder
        folder.mkdir()
        (folder / "circuit.pickle").write_bytes(serial.dumps(replace(loaded, marked=None)))
        if verilator and entry.has_peer:
            shutil.copytree(_verilated(verilator, name, circuit, settings), folder / "model")
        index.entries[name] = entry
    (bundle / _INDEX).write_bytes(serial.dumps(index))


def read_index(bundle: Path) -> Index:
    if not (bundle / _INDEX).is_file():
        raise InputError(f"{bundle} is not a bundle", advice="Make one with `prepare`.")
    index: Index = serial.loads((bundle / _INDEX).read_bytes())
    return index


def read_circuit(bundle: Path, entry: Entry) -> Circuit:
    circuit: Circuit = serial.loads((bundle / entry.folder / "circuit.pickle").read_bytes())
    return circuit
