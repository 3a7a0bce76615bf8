"""The examples do what they say, as RTL too."""

import runpy
from pathlib import Path

import pytest

from twoflop import Simulator
from twoflop.cosim.compare import assert_equivalent
from twoflop.hdl.formats.python import read_python

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return lambda file, name: runpy.run_path(str(EXAMPLES / file))[name]


@pytest.mark.parametrize("rtl", ["amaranth", "icarus"])
def test_the_rtl_agrees(engine, rtl):
    design = read_python(EXAMPLES / "spi.py", None, {})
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
