import errno
import os
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from twoflop.hdl.cache import cached_folder, is_cached
from twoflop.hdl.errors import ToolError


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TWOFLOP_CACHE", str(tmp_path / "café cache"))
    return tmp_path / "café cache"


def writes(text):
    return lambda folder: (folder / "made").write_text(text)


def made(key_parts, text):
    return (cached_folder("kind", key_parts, writes(text)) / "made").read_text()


def test_a_folder_is_built_once_for_each_key():
    assert made(["ab", b"c"], "first") == "first"
    assert made(["ab", b"c"], "second") == "first"
    assert made(["a", b"bc"], "third") == "third"


def test_a_failed_build_leaves_nothing(cache):
    def interrupted(folder):
        writes("half")(folder)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_folder("kind", ["key"], interrupted)
    assert list((cache / "kind").iterdir()) == []


def test_of_two_builds_at_once_the_first_to_finish_stays():
    def slow(folder):
        writes("slow")(folder)
        made(["key"], "quick")

    assert (cached_folder("kind", ["key"], slow) / "made").read_text() == "quick"


def test_a_full_cache_is_named_and_keeps_no_part(cache):
    def fill(folder):
        (folder / "made").write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(ToolError, match=f"cache {re.escape(str(cache))}: No space left"):
        cached_folder("kind", ["key"], fill)
    assert not list((cache / "kind").iterdir())


def test_a_cache_that_cannot_be_written_names_the_variable(cache):
    cache.write_text("a file, not a folder")
    with pytest.raises(ToolError, match="TWOFLOP_CACHE"):
        made(["key"], "text")


def replace_by_a_file(entry, _):
    shutil.rmtree(entry)
    entry.write_text("")


DAMAGE = {
    "truncated": lambda entry, _: (entry / "files/made").write_text("go"),
    "garbage": lambda entry, _: (entry / "files/made").write_bytes(b"\xff\0\xfe\1"),
    "file lost": lambda entry, _: (entry / "files/made").unlink(),
    "file added": lambda entry, _: (entry / "files/other").touch(),
    "mode changed": lambda entry, _: (entry / "files/made").chmod(0o700),
    "seal lost": lambda entry, _: (entry / "seal").unlink(),
    "another key's": lambda entry, other: shutil.copytree(other, entry, dirs_exist_ok=True),
    "no folder": replace_by_a_file,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_built_again_once(damage):
    entry, other = (cached_folder("kind", [key], writes(key)).parent for key in ("good", "bad"))
    DAMAGE[damage](entry, other)
    assert made(["good"], "again") == "again"
    assert made(["good"], "needless") == "again"


def test_runs_that_find_the_same_damage_at_once_end_with_one_entry():
    (cached_folder("kind", ["key"], writes("first")) / "made").write_text("")
    all_building = threading.Barrier(4, timeout=60)

    def run(number):
        def build(folder):
            writes(f"run {number}")(folder)
            all_building.wait()

        return (cached_folder("kind", ["key"], build) / "made").read_text()

    with ThreadPoolExecutor(4) as pool:
        (text,) = set(pool.map(run, range(4)))
    assert text.startswith("run")


def test_the_folders_that_were_used_longest_ago_make_room(cache):
    def use(key):
        return cached_folder("kind", [key], writes("x" * 100_000), most_bytes=350_000).parent

    for age, key in enumerate("cba", 1):
        os.utime(use(key), (0, time.time() - 1000 * age))
    use("a")
    use("d")
    assert [key for key in "abcd" if is_cached("kind", [key])] == ["a", "c", "d"]
    assert len(list((cache / "kind").iterdir())) == 3
