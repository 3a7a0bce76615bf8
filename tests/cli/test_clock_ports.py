"""--clock names the ports of an import that are clocks."""

import pytest

GATED = """module m(input tick, input go, output reg [3:0] n = 0);
    wire gated = tick & go;
    always @(posedge gated) begin n <= n + 1; low: assert (n < 3); end
endmodule"""
QUICK = "--engine reference --lanes 32"


@pytest.fixture(autouse=True)
def _design(folder):
    (folder / "m.sv").write_text(GATED)


def test_the_error_asks_for_it(twoflop):
    done = twoflop("check m.sv")
    assert done.status == 2
    assert "m.sv:3" in done.err and "--clock tick" in done.err


@pytest.mark.parametrize("value", ["tick", "tick=25"])
def test_it_needs_no_frequency(twoflop, value):
    assert "with 1 clock: tick" in twoflop(f"check m.sv --clock {value}").out
    assert "clock tick two-edged" in twoflop(f"emit m.sv --to ir --clock {value}").out
    assert "failed: low" in twoflop(f"sim m.sv --clock {value} {QUICK} --cycles 100").out


def test_a_name_that_is_no_clock_is_an_error(twoflop):
    done = twoflop("check m.sv --clock tick --clock tock")
    assert done.status == 2
    assert "no clock 'tock'" in done.err


def test_a_failure_file_remembers_it(twoflop):
    assert twoflop(f"hunt m.sv --clock tick {QUICK} --out failure.json").status == 1
    for design in ("", "m.sv"):
        done = twoflop(f"replay failure.json {design} --engine reference")
        assert (done.status, "low" in done.out) == (1, True)


def test_check_refuses_a_loop_through_an_open_latch(twoflop, folder):
    text = "module m(input en, output reg [3:0] q);\nalways @* if (en) q = q + 1; endmodule"
    (folder / "m.sv").write_text(text)
    done = twoflop("check m.sv")
    assert done.status == 2
    assert "a loop runs through 'q'" in done.err
