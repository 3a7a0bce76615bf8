"""Two-edged clocks, driven clocks and inout ports in stimuli, CSV traces and VCD."""

import csv
import io

import pytest
from vcd.reader import TokenKind, tokenize

from twoflop import InputError, Machine, Simulator, System, Testbench
from twoflop.hdl.formats.csv_stimulus import read_stimulus
from twoflop.hdl.formats.csv_trace import write_csv
from twoflop.hdl.formats.vcd import write_vcd
from twoflop.hdl.lang.design import to_circuit


def talker():
    m = Machine("talker", edge="falling")
    bus, count = m.inout("bus", 4), m.output("count", 4)
    bus.oe.next, bus.o.next, count.next = m.input("talk"), count, count + bus
    return m


def two_clocks():
    top, slow = System("top"), Machine("slow")
    slow.output("seen").next = slow.req("line")
    top.add(talker, clock=top.clock("a", mhz=10))
    top.add(slow, clock=top.divide(top.clock("b", mhz=13), 2))
    return top


def driven():
    bench = Testbench(talker)
    host = bench.on(bench.clock("host"))
    level = host.reg("level")
    level.next = level ^ host.random()
    host.drive(bench.dut.sync, level)
    return bench


def recorded(write, circuit, run, **options):
    file = io.StringIO()
    write(file, circuit, Simulator(circuit, engine="reference", **options).record(run), 0)
    return file.getvalue()


def stimulus_of(tmp_path, circuit, text):
    (tmp_path / "in.csv").write_text(text)
    return read_stimulus(tmp_path / "in.csv", circuit)


@pytest.mark.parametrize(
    ("design", "clocks"), [(talker, set()), (two_clocks, {"a", "b"}), (driven, set())]
)
def test_a_trace_reads_back_as_a_stimulus(tmp_path, design, clocks):
    circuit = to_circuit(design)
    text = recorded(write_csv, circuit, 60, aperture=0, seed=3)
    assert set(text.splitlines()[0].split(",")) & {"a", "b", "sync", "host"} == clocks
    assert recorded(write_csv, circuit, stimulus_of(tmp_path, circuit, text)) == text


def test_an_inouts_column_is_the_offer_and_its_level_has_another(tmp_path):
    circuit = to_circuit(talker)
    # The clock falls on the ticks 1 and 3. From the first, the design drives its count, 0.
    stimulus = stimulus_of(tmp_path, circuit, "talk,bus\n0,7\n1,5\n0,9\n0,6\n0,3\n")
    rows = list(csv.DictReader(io.StringIO(recorded(write_csv, circuit, stimulus))))
    assert [[int(row[name]) for row in rows] for name in ("bus", "bus.i", "count")] == [
        [7, 5, 9, 6, 3],
        [7, 5, 0, 0, 3],
        [0, 0, 5, 5, 5],
    ]


def test_a_level_in_a_clocks_column_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"(?s)no clock rises or falls.*csv:3"):
        stimulus_of(tmp_path, to_circuit(talker), "clk,talk,bus\n1,0,0\n0,0,0\n")


def changes(text, name):
    """A variable's changes, each as the time and the value."""
    time, code, found = 0, None, []
    for token in tokenize(io.BytesIO(text.encode())):
        if token.kind is TokenKind.VAR and token.var.reference == name:
            code = code or token.var.id_code
        elif token.kind is TokenKind.CHANGE_TIME:
            time = token.time_change
        elif token.kind is TokenKind.CHANGE_SCALAR and token.data.id_code == code:
            found.append((time, int(token.data.value)))
    return found


def test_a_two_edged_clock_is_drawn_at_its_level():
    text = recorded(write_vcd, to_circuit(talker), 5, clocks={"sync": 10})
    assert changes(text, "clk") == [(50_000 * edge, edge % 2) for edge in range(6)]


def test_a_driven_clock_is_drawn_as_its_driver():
    text = recorded(write_vcd, to_circuit(driven), 30)
    level = changes(text, "level")
    assert len(level) > 5 and changes(text, "clk")[: len(level)] == level
