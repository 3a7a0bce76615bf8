"""Folders that are slow to make, kept between runs under a digest of what went into them."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path

import platformdirs

from twoflop.hdl.errors import ToolError
from twoflop.hdl.tools import scratch_folder

# An entry holds the folder that was built, and a digest of it.
_FILES, _SEAL = "files", "seal"


def cached_folder(
    kind: str, key_parts: Iterable[str | bytes], build: Callable[[Path], object]
) -> Path:
    """The folder that `build` fills, made only if there is no intact one for these `key_parts`.

    `build` gets an empty folder that is renamed afterwards, so it must not store that folder's
    path. A folder is whole or absent, also when several processes want it at once.
    """
    root = Path(os.environ.get("TWOFLOP_CACHE") or platformdirs.user_cache_dir("twoflop"))
    key, attempt = _digest(key_parts)[:32], 0
    while True:
        entry = root.absolute() / kind / f"{key}-{attempt}"
        if (not os.path.lexists(entry) and _make(entry, key, build)) or _is_intact(entry, key):
            return entry / _FILES
        # A damaged entry is passed over. Replacing it would need a lock: another process may
        # have replaced it a moment ago, and be using the new one.
        attempt += 1


@cache
def source_digest(package: str) -> str:
    """Of twoflop's own files in a top folder such as `hdl`, so that no entry outlives a change."""

    def parts(folder: str) -> Iterator[str | bytes]:
        for entry in sorted(os.scandir(folder), key=lambda each: each.name):
            if entry.name.startswith((".", "__pycache__")):
                continue
            yield entry.name
            if entry.is_dir():
                yield from parts(entry.path)
            else:
                with io.FileIO(entry.path) as file:
                    yield file.readall()

    return _digest(parts(import_module(f"twoflop.{package}").__path__[0]))


def _digest(parts: Iterable[str | bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(os.fsencode(part)).digest())
    return digest.hexdigest()


def _seal(entry: Path, key: str) -> bytes:
    """It covers the key too, so that an intact entry under another's name does not pass."""

    def parts() -> Iterator[str | bytes]:
        yield key
        for path in sorted((entry / _FILES).rglob("*")):
            yield f"{path.relative_to(entry)} {os.access(path, os.X_OK)}"
            yield path.read_bytes() if path.is_file() else b""

    return _digest(parts()).encode()


def _is_intact(entry: Path, key: str) -> bool:
    try:
        return (entry / _SEAL).read_bytes() == _seal(entry, key)
    except OSError:
        return False


def _make(entry: Path, key: str, build: Callable[[Path], object]) -> bool:
    """False if another process made it first."""
    with ExitStack() as cleanup:
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            scratch = cleanup.enter_context(scratch_folder(entry.parent, "partial-"))
        except OSError as error:
            raise ToolError(
                f"cannot write to the cache {entry.parents[1]}: {error.strerror}",
                advice="Set TWOFLOP_CACHE to a folder that you can write to.",
            ) from None
        partial = scratch / entry.name
        (partial / _FILES).mkdir(parents=True)
        build(partial / _FILES)
        (partial / _SEAL).write_bytes(_seal(partial, key))
        try:
            partial.rename(entry)
        except OSError:
            if not os.path.lexists(entry):
                raise
            return False
    return True
