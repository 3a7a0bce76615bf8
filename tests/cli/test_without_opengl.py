"""The commands on a machine that has no OpenGL library."""

import json
import os
import subprocess
import sys
from pathlib import Path

BUG = Path(__file__).parents[2] / "examples" / "bugs" / "two_synchronizers.py"
# Runs the command lines in one process, and prints each one's status and JSON on a line.
RUN = """
import contextlib, io, json, sys
from twoflop.cli import main
from twoflop.cosim.simulate import auto
auto.may_have_gpu = lambda: True
for line in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        status = main([*line, "--json"])
    print(json.dumps([status, json.loads(out.getvalue())]))
"""


def test_all_but_the_shaders_work(folder):
    lines = [
        ["hunt", str(BUG), "--out", "failure.json"],
        ["replay", "failure.json"],
        ["cosim", "uart", "--cycles", "20", "--lanes", "1"],
        ["grid", "life", "--size", "8x8", "--steps", "2"],
        ["doctor"],
        ["sim", "uart", "--engine", "gpu"],
    ]
    absent = {f"GLCONTEXT_LINUX_{name}": str(folder / "absent.so") for name in ("LIBGL", "LIBEGL")}
    command = [sys.executable, "-c", RUN, json.dumps(lines)]
    done = subprocess.run(command, env=os.environ | absent, stdout=subprocess.PIPE, check=True)
    statuses, reports = zip(*map(json.loads, done.stdout.splitlines()), strict=True)
    *runs, doctor, refused = reports
    assert statuses == (1, 1, 0, 0, 3, 3)
    assert [each["engine"] for each in runs] == ["cpu", "cpu", "cpu", "reference"]
    assert not doctor["device"]["found"] and doctor["processor"]["name"] == runs[0]["device"]
    assert "no OpenGL device" in refused["errors"][0]
