import pytest

from twoflop.hdl.cache import cached_folder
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


def test_a_cache_that_cannot_be_written_names_the_variable(cache):
    cache.write_text("a file, not a folder")
    with pytest.raises(ToolError, match="TWOFLOP_CACHE"):
        made(["key"], "text")
