"""Folders that are slow to make, kept between runs under a digest of what went into them."""

import errno
import hashlib
import io
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import platformdirs

from twoflop.hdl.errors import ToolError
from twoflop.hdl.tools import scratch_folder

# An entry holds the folder that was built, and a digest of it.
_FILES, _SEAL = "files", "seal"
_PARTIAL = "partial-"
_LONGEST_BUILD = 86_400  # seconds
_BLOCK_BYTES = 4096


def cached_folder(
    kind: str,
    key_parts: Iterable[str | bytes],
    build: Callable[[Path], object],
    most_bytes: int | None = None,
) -> Path:
    """The folder that `build` fills, made only if there is no intact one for these `key_parts`.

    `build` gets an empty folder that is renamed afterwards, so it must not store that folder's
    path. A folder is whole or absent, also when several processes want it at once.

    With `most_bytes`, the folders of this kind that were used longest ago are removed to keep them
    at about that size. So the caller should read its own at once.
    """
    key, attempt = _digest(key_parts)[:32], 0
    while True:
        entry = _root() / kind / f"{key}-{attempt}"
        if not os.path.lexists(entry) and _make(entry, key, build):
            # Sizing up all entries takes time, so most small ones leave that to others.
            if most_bytes and (key[0] == "0" or _size(entry) > most_bytes // 256):
                _evict(entry, most_bytes)
            return entry / _FILES
        if _is_intact(entry, key):
            with suppress(OSError):
                os.utime(entry)
            return entry / _FILES
        # A damaged entry is passed over. Replacing it would need a lock: another process may
        # have replaced it a moment ago, and be using the new one.
        attempt += 1


def is_cached(kind: str, key_parts: Iterable[str | bytes]) -> bool:
    """Whether `cached_folder` will most likely have nothing to build."""
    return os.path.lexists(_root() / kind / f"{_digest(key_parts)[:32]}-0")


def _root() -> Path:
    return Path(
        os.environ.get("TWOFLOP_CACHE") or platformdirs.user_cache_dir("twoflop")
    ).absolute()


def _size(entry: Path) -> int:
    """About what it takes on disk, or 0 if another process is removing it."""
    try:
        return sum(_BLOCK_BYTES + path.stat().st_size for path in entry.rglob("*"))
    except OSError:
        return 0


def _evict(newest: Path, most_bytes: int) -> None:
    used = {}
    for entry in newest.parent.iterdir():
        with suppress(OSError):
            # Another process may be filling a partial one.
            since = time.time() - entry.stat().st_mtime
            if entry != newest and (since > _LONGEST_BUILD or not entry.name.startswith(_PARTIAL)):
                used[entry] = since
    room = most_bytes - _size(newest)
    for entry in sorted(used, key=used.__getitem__):
        if (room := room - _size(entry)) < 0:
            with suppress(OSError):  # it is renamed first, so that none is ever seen in part
                shutil.rmtree(entry.rename(entry.with_name(_PARTIAL + entry.name)))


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
            scratch = cleanup.enter_context(scratch_folder(entry.parent, _PARTIAL))
        except OSError as error:
            raise ToolError(
                f"cannot write to the cache {entry.parents[1]}: {error.strerror}",
                advice="Set TWOFLOP_CACHE to a folder that you can write to.",
            ) from None
        partial = scratch / entry.name
        try:
            (partial / _FILES).mkdir(parents=True)
            build(partial / _FILES)
            (partial / _SEAL).write_bytes(_seal(partial, key))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise ToolError(
                f"cannot make an entry of the cache {entry.parents[1]}: {error.strerror}",
                advice="Make room, or set TWOFLOP_CACHE to another folder.",
            ) from None
        try:
            partial.rename(entry)
        except OSError:
            if not os.path.lexists(entry):
                raise
            return False
    return True
