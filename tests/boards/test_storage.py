"""Designs behave as before once their clock gates and latches are rewritten for a chip."""

from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
from support.random_verilog import compare
from support.random_verilog.clocks.design import constructs, random_clocked_design
from support.runs import trace_of
from support.verilog import imported

from twoflop import Stimulus
from twoflop.boards.storage import with_fewer_latches
from twoflop.hdl.formats.verilog import read_verilog
from twoflop.hdl.passes.simplify import simplify


def test_random_designs_with_a_clock_gate_still_equal_their_source(tmp_path, monkeypatch):
    def rewritten(*arguments, **options):
        return with_fewer_latches(simplify(read_verilog(*arguments, **options)))

    monkeypatch.setattr(compare, "read_verilog", rewritten)
    designs = (random_clocked_design(seed, "v", 4) for seed in count())
    for number, design in enumerate(
        islice((d for d in designs if "latch_gated" in constructs(d)), 8)
    ):
        assert compare.find_fault(design, tmp_path / str(number)) is None


LOW = "always @* if (!clk) p <= a;"


@pytest.mark.parametrize(
    ("gate", "clock", "latches", "is_enable"),
    [
        (LOW, "clk & p", 0, True),
        (LOW, "clk & !p", 0, True),
        ("always @(negedge clk) p <= a;", "clk & p", 0, True),
        ("always @* if (clk) p <= a;", "!clk & p", 0, True),
        (LOW + " always @* if (!(clk & p)) q <= b;", "clk & p & q", 0, True),
        ("always @(negedge clk, posedge b) if (b) p <= 0; else p <= a;", "clk & p", 0, True),
        ("always @(posedge clk) q <= !q; always @(negedge q) p <= a;", "q & p", 0, True),
        # These can begin a pulse in the middle of one of the clock's.
        ("always @(negedge clk, posedge b) if (b) p <= 1; else p <= a;", "clk & p", 0, False),
        ("always @* if (clk) p <= a;", "clk & p", 1, False),
        ("always @(posedge clk) p <= a;", "clk & p", 0, False),
        # This latch closes just as its data changes.
        ("always @(posedge clk) q <= !q; always @* if (!q) p <= total[0] ^ a;", "q & p", 1, False),
    ],
)
def test_a_gate_becomes_an_enable_if_it_passes_only_whole_pulses(
    gate, clock, latches, is_enable, tmp_path
):
    source = f"""
        module gated(input clk, a, b, output reg [3:0] total = 0);
            reg p = 0, q = 0;
            {gate}
            wire gated = {clock};
            always @(posedge gated) total <= total + 1 + b;
        endmodule
    """
    before = simplify(imported(tmp_path, source))
    after = with_fewer_latches(before)
    assert sum(bool(each.transparent) for each in after.registers) == latches
    assert (after.named["total"].trigger is not before.named["total"].trigger) == is_enable
    a, b = np.random.default_rng(0).integers(2, size=(2, 100, 8))
    run = Stimulus(ticks=100, inputs={"a": a, "b": b})
    old, new = (
        trace_of(each, {"engine": "reference"}, run, lanes=8).outputs["total"]
        for each in (before, replace(after, clocks=before.clocks))
    )
    assert old.any() and (old == new).all()
