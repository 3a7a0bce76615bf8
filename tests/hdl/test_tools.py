"""Outside tools are run, and end with their children however twoflop ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from twoflop.hdl.errors import ToolError
from twoflop.hdl.tools import run_tool


def test_output_and_status_are_kept():
    done = run_tool(["sh", "-c", "echo out; echo err >&2; exit 7"])
    assert (done.returncode, done.stdout, done.stderr) == (7, "out\n", "err\n")


def test_a_missing_tool_is_named():
    with pytest.raises(ToolError, match="cannot run no-such-tool"):
        run_tool(["no-such-tool"])


def test_lines_are_seen_while_the_tool_runs(tmp_path):
    script = "echo first >&2; until [ -e seen ]; do sleep 0.01; done; echo second"
    done = run_tool(["sh", "-c", script], tmp_path, on_line=lambda _: (tmp_path / "seen").touch())
    assert done.stdout == "first\nsecond\n"


def test_an_interruption_ends_the_tools_children_and_removes_its_files(tmp_path):
    os.mkfifo(tmp_path / "alive")
    alive = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)

    def interrupt(line):
        raise KeyboardInterrupt(line.strip())

    script = "exec 3>alive; sleep 600 & touch $TMPDIR/file; echo $TMPDIR; wait"
    with pytest.raises(KeyboardInterrupt) as caught:
        run_tool(["sh", "-c", script], tmp_path, on_line=interrupt)
    os.set_blocking(alive, True)
    with os.fdopen(alive) as pipe:
        assert pipe.read() == ""  # it ends when its last writer does
    assert not Path(str(caught.value)).exists()


def test_tools_end_even_if_twoflop_is_killed(tmp_path):
    os.mkfifo(tmp_path / "alive")
    code = (
        "from twoflop.hdl.tools import run_tool;"
        "run_tool(['sh', '-c', 'exec >alive; sleep 600 & echo started; wait'])"
    )
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=env) as process:
        with (tmp_path / "alive").open() as pipe:
            assert pipe.readline() == "started\n"
            process.send_signal(signal.SIGKILL)
            assert pipe.read() == ""
