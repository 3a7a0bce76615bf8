"""Which Yosys, nextpnr and packer run."""

from importlib import metadata

import pytest

from twoflop import ToolError
from twoflop.boards import tools


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a program that prints a line, in the only folder on PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def make(name, line):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{line}'\n")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return make


def test_a_native_tool_is_taken_if_it_is_new_enough(install):
    old = install("yosys", "Yosys 0.23 (git sha1 7ce5011c24b)")
    assert tools.find("yosys").path != old
    new = install("yosys", "Yosys 0.72+15 (git sha1 0123456, g++ 12.2.0 -fPIC -O3)")
    assert tools.find("yosys").path == new


def test_a_packer_comes_from_where_its_nextpnr_does(install):
    packer = install("icepack", "")
    assert tools.find("icepack").path != packer
    install(
        "nextpnr-ice40", "nextpnr-ice40 -- Next Generation Place and Route (Version nextpnr-0.11)"
    )
    assert tools.find("icepack").path == packer


def test_without_the_extra_the_message_says_how_to_get_it(install, monkeypatch):
    def absent(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "distribution", absent)
    with pytest.raises(ToolError, match=r'ecppack is not installed\n.*pip install "\.\[boards\]"'):
        tools.find("ecppack")
    install("icepack", "")
    with pytest.raises(ToolError, match="icepack needs a recent nextpnr-ice40"):
        tools.find("icepack")
