import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from twoflop import Simulator
from twoflop.cosim.compare.simulators.tools import find_verilator
from twoflop.hdl.errors import ToolError
from twoflop.hdl.formats.load import load

ROOT = Path(__file__).resolve().parents[2]
QUICK = ("--seconds", "0.02")

TABLE = """\
.i 2
.o 2
0- a a 00
10 a b 01
11 a c 10
-0 b c 11
-1 b a 01
-- c a 10
"""

WIDE = """
from twoflop import Machine

m = Machine("wide")
few, many, odd = m.input("few", 3), m.input("many", 100), m.input("input", 70)
total, mixed = m.output("total", 130, init=5), m.output("mixed", 70)
total.next = total + many + few
mixed.next = (mixed >> 1) ^ odd
"""

# An output that follows an input within the tick.
MEALY = """
module mealy(input clock, input clear, input [7:0] a, output [7:0] b);
  reg [7:0] total = 3;
  always @(posedge clock) if (clear) total <= 9; else total <= total + a;
  assign b = total ^ a;
endmodule
"""


def benchmarks(*arguments):
    command = [sys.executable, "-m", "benchmarks", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def measured(tmp_path, *arguments, status=0):
    done = benchmarks(*arguments, *QUICK, "--json", tmp_path / "results.json")
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads((tmp_path / "results.json").read_text())["lines"], done.stdout


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    try:
        find_verilator()
    except ToolError:
        pytest.skip("Verilator is not installed")
    folder = tmp_path_factory.mktemp("designs")
    designs = {"table.kiss2": TABLE, "wide.py": WIDE, "mealy.v": MEALY}
    for name, text in designs.items():
        (folder / name).write_text(text)
    rows = ["uart", "handshake", *(folder / name for name in designs)]
    done = benchmarks("prepare", folder / "made here", "--rows", *rows)
    assert done.returncode == 0, done.stderr
    for name in designs:
        (folder / name).unlink()
    return (folder / "made here").rename(folder / "moved there")


def test_the_signatures_are_equal(bundle, tmp_path):
    lines, table = measured(tmp_path, "run", bundle, "--lanes", 70, "--engine", "reference")
    checks = [line["check"] for line in lines]
    assert [each["against"] for each in checks] == ["Verilator", "reference", *["Verilator"] * 3]
    assert all(each["signature"] == each["expected"] and each["lanes"] > 32 for each in checks)
    assert len({each["signature"] for each in checks}) == 5
    assert table.count("| equal (") == 5


def test_a_wrong_peer_fails_the_command(bundle, tmp_path):
    ports = shutil.copytree(bundle, tmp_path / "wrong") / "row0" / "model" / "ports.h"
    ports.write_text(ports.read_text().replace("generator.bits()", "~generator.bits()"))
    _, table = measured(tmp_path, "run", tmp_path / "wrong", "--rows", "uart", status=1)
    assert "DIFFERENT" in table


def test_a_sweep_on_the_device_is_compared_and_drawn(bundle, tmp_path):
    lines, _ = measured(tmp_path, "run", bundle, "--sweep", "--rows", "uart", "--lanes", 33)
    assert [line["lanes"] for line in lines] == [1, 8, 33]
    assert all(line["check"]["signature"] == line["check"]["expected"] for line in lines)
    texts = set(ElementTree.parse(tmp_path / "results.svg").getroot().itertext())
    assert {"uart, twoflop", "uart, Verilator"} <= texts


def test_a_slow_set_up_is_skipped_and_needs_no_verilator(tmp_path):
    options = ("--rows", "uart", "--peer", "none")
    assert benchmarks("prepare", tmp_path / "bundle", *options).returncode == 0
    [line], table = measured(tmp_path, "run", tmp_path / "bundle", *options, "--patience", 1e-3)
    assert line["rate"] is None
    assert "skipped: set-up took over 0.001 s" in table


def test_prepare_leaves_someone_elses_folder_alone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    done = benchmarks("prepare", tmp_path, "--rows", "uart")
    assert (done.returncode, (tmp_path / "notes").read_text()) == (2, "mine")
    assert "neither empty nor a bundle" in done.stderr


@pytest.fixture
def simulator_of(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.rows import located

    def make(name, lanes):
        row = located(name)
        return Simulator(load(row.source), lanes=lanes, hold=row.hold, reset=row.reset)

    return make


def test_the_core_on_the_random_bus_goes_on_executing(simulator_of):
    simulator = simulator_of("picorv32-bus", 64)
    simulator.run(10_000)
    before = simulator["count_instr"]
    simulator.run(1_000)
    assert not simulator["trap"].any()
    assert (simulator["count_instr"] - before).min() > 100


def test_the_sorter_goes_on_sorting_new_words_in_every_lane(simulator_of):
    traces = [trace.outputs for trace in simulator_of("picorv32-sort", 3).record(22_000)]
    taken, given, word = (
        np.concatenate([each[name] for each in traces]).T for name in ("taken", "given", "word")
    )
    rounds = set()
    for lane in range(3):
        before, after = (word[lane][mask[lane] == 1][:64].reshape(2, 32) for mask in (taken, given))
        assert after.tolist() == [sorted(words) for words in before.tolist()]
        rounds |= set(map(tuple, after.tolist()))
    assert len(rounds) == 6
