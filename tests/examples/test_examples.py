"""The examples do what they say, as RTL too, and the scoreboard can fail."""

import runpy
from pathlib import Path

import pytest
from support.runs import trace_of

from twoflop import Simulator, simulate
from twoflop.cosim.compare import assert_equivalent
from twoflop.hdl.formats.python import read_python

EXAMPLES = Path(__file__).parents[2] / "examples"
ALL_RATIOS = {"clocks": {"read": (6, 384)}, "lanes": 512, "cycles": 300}


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return lambda file, name: runpy.run_path(str(EXAMPLES / file))[name]


@pytest.mark.parametrize("rtl", ["amaranth", "icarus"])
@pytest.mark.parametrize("file", ["spi.py", "fifo.py", "scoreboard.py"])
def test_the_rtl_agrees(engine, file, rtl):
    design = read_python(EXAMPLES / file, None, {})
    assert assert_equivalent(design, rtl=rtl, cycles=200, lanes=1, **engine).equal


@pytest.mark.parametrize(("width", "half_period"), [(8, 2), (1, 1), (12, 3)])
def test_the_spi_master_swaps_words_with_a_device(engine, example, width, half_period):
    master = example("spi.py", "spi_master")(width, half_period)
    with Simulator(master, **engine) as sim:
        for sent, answer in ((0xA5C, 0x3C9), (0x7FF, 0x800)):
            sent, answer = sent % (1 << width), answer % (1 << width)
            sim.step(start=1, tx_data=sent)
            to_send, heard, clock = list(f"{answer:0{width}b}0"), "", [0]
            while not sim["cs_n"][0]:
                clock.append(sim["sck"][0])
                if clock[-2:] == [0, 1]:
                    heard += str(sim["mosi"][0])
                if clock[-2:] == [1, 0]:
                    to_send.pop(0)
                sim.step(start=0, miso=int(to_send[0]))
            assert (heard, sim["rx_data"][0]) == (f"{sent:0{width}b}", answer)
            low, high = [0] * half_period, [1] * half_period
            assert clock[1:] == (low + high) * width + low


def test_the_fifo_is_a_queue(engine, example):
    trace = trace_of(example("fifo.py", "fifo"), engine, 500, clocks={"read": 20})
    into = trace.edges["write"] & trace.inputs["in_valid"] & trace.outputs["in_ready"]
    out = trace.edges["read"] & trace.outputs["out_valid"] & trace.inputs["out_ready"]
    sent, received = trace.inputs["in_data"][into == 1], trace.outputs["out_data"][out == 1]
    assert received.tolist() == sent[: len(received)].tolist()
    assert len(received) > 40 and (into.cumsum() - out.cumsum()).max() == 4


def test_the_scoreboard_passes_the_fifo_at_any_ratio(engine, example):
    result = simulate(example("scoreboard.py", "scoreboard"), **ALL_RATIOS, **engine)
    assert result.passed and not result.uncovered


@pytest.mark.parametrize(
    ("right", "wrong", "caught_by"),
    [
        ("+ len(words))", "+ len(words) - 1)", "words come out as they went in"),
        ("out_valid.next = gray(next_tail)", "out_valid.next = gray(_)", "no word is made up"),
        (
            "out_data.next = words",
            "out_valid.next = 0; out_data.next = words",
            "no word gets stuck",
        ),
    ],
)
def test_the_scoreboard_catches_a_planted_bug(engine, example, tmp_path, right, wrong, caught_by):
    source = (EXAMPLES / "fifo.py").read_text()
    assert source.count(right) == 1
    (tmp_path / "broken.py").write_text(source.replace(right, wrong))
    broken = runpy.run_path(str(tmp_path / "broken.py"))["fifo"]
    result = simulate(example("scoreboard.py", "scoreboard")(broken), **ALL_RATIOS, **engine)
    assert caught_by in {failure.name for failure in result.failures}
