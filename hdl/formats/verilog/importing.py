"""Chooses the reader for a source, and keeps its circuit in the cache."""

import hashlib
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

from twoflop import hdl
from twoflop.hdl.cache import cached_folder
from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.files import read_bytes
from twoflop.hdl.formats.verilog.slang.parsing import SlangError
from twoflop.hdl.formats.verilog.slang.reading import Reading
from twoflop.hdl.formats.verilog.source import VerilogFiles
from twoflop.hdl.formats.verilog.yosys.reading import read_leniently
from twoflop.hdl.formats.verilog.yosys.running import Rejection
from twoflop.hdl.ir import serial
from twoflop.hdl.ir.circuit import Circuit, Note

_MOST_FRAMES = 500_000  # lowering recurses on the nesting of statements and expressions


def import_source(source: VerilogFiles) -> Circuit:
    reading = Reading(source)
    try:
        return _cached(reading)
    except SlangError as error:
        text = (
            f"slang rejects this source: {error.reason}. Yosys's own reader, which is more lenient"
            " and less exact, was used instead"
        )
        try:
            return read_leniently(reading, Note(text=text, place=error.place))
        except Rejection:
            raise error from None


@cache
def _version() -> bytes:
    """Changes with the code that makes a circuit, so that no cache outlives a correction."""
    digest = hashlib.sha256(f"{version('pyslang')} {sys.version}".encode())
    for file in sorted(Path(hdl.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.digest()


@contextmanager
def _deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _MOST_FRAMES))
    try:
        yield
    except RecursionError:
        raise InputError("the source nests too deeply") from None
    finally:
        sys.setrecursionlimit(limit)


def _cached(reading: Reading) -> Circuit:
    """Which memory files a source names shows only as it is lowered, so an entry lists them."""
    source, fresh = reading.source, list[Circuit]()
    key: list[str | bytes] = [_version(), repr(source)]
    key += (part for file in reading.files_read for part in (str(file), read_bytes(file)))

    def contents(names: list[list[str]]) -> str:
        found = [source.find(name, [Path(beside)]) for name, beside in names]
        digests = [file and hashlib.sha256(read_bytes(file)).hexdigest() for file in found]
        return json.dumps([names, list(map(str, found)), digests])

    def build(folder: Path) -> None:
        with _deep_recursion():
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
