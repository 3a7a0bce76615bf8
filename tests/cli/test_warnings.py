"""Which warnings a design gets, and how they are grouped."""

import re
from dataclasses import replace

import pytest

from twoflop.hdl.errors import Location
from twoflop.hdl.formats import load
from twoflop.hdl.ir.circuit import MonitorKind, Skipped

RESETS = """
module resets(input clk, other_clk, rst, arst_n, en, first, input [3:0] d, output [63:0] y);
    reg [3:0] plain, anded, cleared, late, by_synchronizer, half, gated, loaded, copy, burst;
    reg [1:0] stages, released;
    reg sticky, after_release;
    reg [3:0] given = 3;
    always @(posedge clk) begin
        if (rst) plain <= 5; else if (en) plain <= d;
        anded <= (anded + d) & {4{~rst}};
        half <= half + d;
        if (rst) half[1:0] <= 0;
        if (en) begin if (rst) gated <= 0; else gated <= d; end
        if (rst) loaded <= d;
        if (en) sticky <= 1;
        copy <= copy + plain;
        burst <= first ? 0 : burst + 1;
        given <= given + 1;
    end
    always @(posedge clk or negedge arst_n) if (!arst_n) cleared <= 0; else cleared <= d;
    always @(posedge other_clk or negedge arst_n)
        if (!arst_n) released <= 0; else released <= {released[0], 1'b1};
    always @(posedge other_clk) begin
        stages <= {stages[0], rst};
        late <= stages[1] ? 0 : late + 1;
        by_synchronizer <= released[1] ? by_synchronizer + 1 : 9;
        if (!rst) after_release <= 1;
    end
    assign y = {plain, anded, cleared, late, by_synchronizer, half, gated, loaded, copy, burst,
                sticky, after_release, given};
endmodule
"""


def _uninitialized(done):
    return set(re.findall(r"'(\w+)' has no initial value", "\n".join(done.json["warnings"])))


def test_only_registers_that_no_reset_covers_are_reported(twoflop, folder):
    (folder / "resets.v").write_text(RESETS)
    reported = _uninitialized(twoflop("check resets.v --json"))
    assert reported == {"half", "gated", "loaded", "copy", "burst", "sticky", "after_release"}


@pytest.mark.parametrize(
    ("statement", "reported"),
    [("q <= go ? q + 1 : 0;", set()), ("if (go) q <= 7;", {"q"}), ("if (go) q <= q + 1;", {"q"})],
)
def test_a_reset_may_have_any_name_but_an_enable_is_none(twoflop, folder, statement, reported):
    text = f"module m(input clk, go, output reg [3:0] q); always @(posedge clk) {statement}\n"
    (folder / "m.v").write_text(text + "endmodule")
    assert _uninitialized(twoflop("check m.v --json")) == reported


def test_many_warnings_are_grouped_unless_all_are_asked_for(twoflop, folder):
    (folder / "many.v").write_text(
        """
        module many(input a_clk, b_clk, output [29:0] y);
            reg [3:0] count = 0;
            always @(posedge a_clk) count <= count + 1;
            genvar i;
            for (i = 0; i < 30; i = i + 1) begin : each
                reg q;
                always @(posedge b_clk) q <= q ^ (count == i % 16);
                assign y[i] = q;
            end
        endmodule
        """
    )
    done = twoflop("check many.v")
    assert done.err.count("warning: ") == 2 and "0 errors, 60 warnings" in done.out
    assert "warning: 30 clock crossings with no synchronizer\n  30 in many" in done.err
    assert "warning: 30 registers with no initial value and no reset\n  30 in many" in done.err
    assert re.search(r"30 +a_clk -> b_clk +unsynchronized", done.out)
    assert "always @(posedge" in done.err and "`req`" not in done.err

    done = twoflop("check many.v --all-warnings")
    assert done.err.count("warning: ") == 60 and done.out.count("count -> each") == 30
    assert len(twoflop("check many.v --json").json["warnings"]) == 60
    assert "error: 30 clock crossings" in twoflop("check many.v --strict").err


def test_skipped_assertions_are_listed_and_counted(twoflop, monkeypatch):
    skipped = Skipped(
        kind=MonitorKind.COVER,
        name="later",
        reason="it is temporal",
        instance="u",
        place=Location("top.sv", 7),
    )
    read = load.load
    monkeypatch.setattr(load, "load", lambda source: replace(read(source), skipped=(skipped,)))
    done = twoflop("check uart")
    assert "skipped cover 'later' in u at top.sv:7: it is temporal" in done.out
    assert done.status == 0 and done.out.endswith("0 warnings, 1 assertion skipped\n")
    assert twoflop("check uart --json").json["skipped"] == [
        {
            "name": "later",
            "kind": "cover",
            "instance": "u",
            "file": "top.sv",
            "line": 7,
            "reason": "it is temporal",
        }
    ]
    assert 'skipped cover later in u "it is temporal"' in twoflop("emit uart --to ir").out
