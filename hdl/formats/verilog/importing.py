"""Chooses the reader for a source, and keeps its circuit in the cache."""

import gc
import hashlib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from twoflop import hdl
from twoflop.hdl.cache import cached_folder
from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.files import read_bytes
from twoflop.hdl.formats.verilog.slang.black_boxes import with_stubs, write_stubs
from twoflop.hdl.formats.verilog.slang.compiling import compile_top
from twoflop.hdl.formats.verilog.slang.parsing import SlangError
from twoflop.hdl.formats.verilog.slang.reading import Reading
from twoflop.hdl.formats.verilog.slang.repairs import without_yosys_habits
from twoflop.hdl.formats.verilog.source import VerilogFiles
from twoflop.hdl.formats.verilog.yosys.reading import read_leniently
from twoflop.hdl.ir import serial
from twoflop.hdl.ir.circuit import Circuit, Note
from twoflop.hdl.passes.originals import with_notes

_MOST_FRAMES = 500_000
_YOSYS = re.compile(rb"`(ifn?def|elsif)\s+YOSYS\b")


def import_source(source: VerilogFiles) -> Circuit:
    with _room():
        reading = Reading(source)
        try:
            return _cached(_with_black_boxes(reading))
        except InputError as error:
            failure = error
        if circuit := _as_yosys_sees_it(reading, source, failure):
            return circuit
        if isinstance(failure, SlangError) and reading.has_stand_ins:
            return _mended(reading, failure)
    if not isinstance(failure, SlangError):
        raise failure
    return read_leniently(reading, failure)


def _mended(reading: Reading, rejection: SlangError) -> Circuit:
    source = without_yosys_habits(reading.source, compile_top(reading.hardware, reading.source))
    if source.files == reading.source.files:
        raise rejection
    text = f"this is read as Yosys reads it, although it is not legal: {rejection.reason}"
    return with_notes(import_source(source), Note(text=text, place=rejection.place))


def _with_black_boxes(reading: Reading) -> Reading:
    """Finding their ports takes as long as an import, so the stubs are cached too."""
    if not reading.source.black_boxes:
        return reading

    def build(folder: Path) -> None:
        (folder / "stubs").write_text(json.dumps(write_stubs(reading.source, reading.hardware)))

    stubs = json.loads((cached_folder("stubs", _key(reading), build) / "stubs").read_text())
    return Reading(with_stubs(reading.source, reading.hardware, stubs))


def _as_yosys_sees_it(
    reading: Reading, source: VerilogFiles, failure: InputError
) -> Circuit | None:
    """Some sources have a vendor's primitives, but plain logic under `ifdef YOSYS."""
    if "YOSYS" in (*source.defines, *source.undefines):
        return None
    if not any(_YOSYS.search(read_bytes(file)) for file in reading.files_read):
        return None
    try:
        defined = replace(source, defines={**source.defines, "YOSYS": "1"})
        circuit = _cached(_with_black_boxes(Reading(defined)))
    except InputError:
        return None
    reason = str(failure).partition("\n")[0]
    return with_notes(
        circuit, Note(text=f"this was read with -D YOSYS, because without it {reason}")
    )


@cache
def _version() -> bytes:
    """Changes with the code that makes a circuit, so that no cache outlives a correction."""
    digest = hashlib.sha256(f"{version('pyslang')} {sys.version}".encode())
    for file in sorted(Path(hdl.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.digest()


@contextmanager
def _room() -> Iterator[None]:
    """slang and the lowering recurse on the nesting of the source, and make no garbage cycles."""
    with ExitStack() as undo:
        undo.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _MOST_FRAMES))
        if sys.platform == "linux":
            import resource

            limits = resource.getrlimit(resource.RLIMIT_STACK)
            undo.callback(resource.setrlimit, resource.RLIMIT_STACK, limits)
            resource.setrlimit(resource.RLIMIT_STACK, (limits[1], limits[1]))
        if gc.isenabled():
            undo.callback(gc.enable)
            gc.disable()
        try:
            yield
        except RecursionError:
            raise InputError("the source nests too deeply") from None


def _key(reading: Reading) -> list[str | bytes]:
    files = (part for file in reading.files_read for part in (str(file), read_bytes(file)))
    return [_version(), repr(reading.source), *files]


def _cached(reading: Reading) -> Circuit:
    """Which memory files a source names shows only as it is lowered, so an entry lists them."""
    source, fresh = reading.source, list[Circuit]()
    key = _key(reading)

    def contents(names: list[list[str]]) -> str:
        found = [source.find(name, [Path(beside)]) for name, beside in names]
        digests = [file and hashlib.sha256(read_bytes(file)).hexdigest() for file in found]
        return json.dumps([names, list(map(str, found)), digests])

    def build(folder: Path) -> None:
        fresh.append(reading.lower())
        (folder / "circuit").write_bytes(serial.dumps(fresh[0]))
        (folder / "memory_files").write_text(contents([list(n) for n in reading.memory_files]))

    while True:
        folder = cached_folder("verilog", key, build)
        if fresh:
            return fresh[0]
        then = (folder / "memory_files").read_text()
        if (now := contents(json.loads(then)[0])) == then:
            circuit: Circuit = serial.loads((folder / "circuit").read_bytes())
            return circuit
        key.append(now)
