"""Folders that are slow to make, kept between runs under a digest of what went into them."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs

from twoflop.hdl.errors import ToolError


def cached_folder(
    kind: str, key_parts: Iterable[str | bytes], build: Callable[[Path], object]
) -> Path:
    """The folder that `build` fills, made only if there is none yet for these `key_parts`.

    `build` gets an empty folder that is renamed afterwards, so it must not store that folder's
    path. A folder is whole or absent, also when several processes want it at once.
    """
    digest = hashlib.sha256()
    for part in key_parts:
        digest.update(hashlib.sha256(os.fsencode(part)).digest())
    root = Path(os.environ.get("TWOFLOP_CACHE") or platformdirs.user_cache_dir("twoflop"))
    folder = root.absolute() / kind / digest.hexdigest()[:32]
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix="partial-", dir=folder.parent)
    except OSError as error:
        raise ToolError(
            f"cannot write to the cache {root}: {error.strerror}",
            advice="Set TWOFLOP_CACHE to a folder that you can write to.",
        ) from None
    with scratch:
        partial = Path(scratch.name, kind)
        partial.mkdir()
        build(partial)
        try:
            partial.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another process made it first
                raise
    return folder
