"""Each style of synchronizer, from end to end: it is proved if sound, and fails with one fault."""

import pytest
from support.verilog import imported

from twoflop import cdc

MODULE = """
module top #(parameter BAD = 0) (input a_clk, a_go, b_clk, b_en, b_rst, output reg [2:0] out = 0);
  reg [2:0] count = 0, gray = 0, v1 = 0, v2 = 0;
  reg x = 0, y = 0, en = 0, s1 = 0, s2 = 0;
  wire [2:0] following = count + a_go, code = BAD ? count : gray;
  always @(posedge a_clk) {{count, gray}} <= {{following, following ^ following >> 1}};
  always @(posedge b_clk) en <= b_en;
  {}
endmodule
module stages(input clock, d, output q);
  reg [2:0] r = 0; assign q = r[2]; always @(posedge clock) r <= {{r, d}};
endmodule
"""
STYLES = {
    "enables and a reset": (
        "always @(posedge b_clk) if (b_rst) {v2, v1} <= 0; else if (en) {v2, v1} <= {v1, ~code};"
        "always @(posedge b_clk) out <= out ^ v2;",
        "torn-vector",
    ),
    "an instance for each bit": (
        "wire [2:0] q; always @(posedge b_clk) out <= out ^ q;"
        "for (genvar k = 0; k < 3; k = k + 1) begin: g stages u(b_clk, code[k], q[k]); end",
        "torn-vector",
    ),
    "a Gray code from gates": (
        "always @(posedge b_clk) {out, v1} <= {v1, BAD ? count ^ count >> 1 : gray};",
        "torn-vector",
    ),
    "gates before a falling second stage": (
        "always @(posedge b_clk) begin s1 <= code[0] ^ code[1]; out <= out + s2; end "
        "always @(negedge b_clk) s2 <= s1;",
        "synchronizer-glitch",
    ),
    "a gate between the stages": (
        "always @(posedge b_clk) begin s1 <= count[0]; s2 <= s1 & (BAD ? en : !b_rst);"
        " out <= out + s2; end",
        "unstable-data",
    ),
    "an edge detector": (
        "always @(posedge b_clk) begin {y, s2, s1} <= {s2, s1, count[0]};"
        " out <= out + (s2 ^ (BAD ? s1 : y)); end",
        "first-stage-read",
    ),
    "qualified data before a pipeline": (
        "reg [2:0] held = 0; reg [1:0] k = 0;"
        "always @(posedge a_clk) begin k <= {k, y}; if (x == k[1]) x <= !x;"
        " if (BAD || x == k[1]) held <= count; end "
        "always @(posedge b_clk) begin {y, s2, s1} <= {s2, s1, x}; if (y != s2) v1 <= held;"
        " out <= v1; end",
        "unstable-data",
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_it_is_proved_and_its_fault_is_found(tmp_path, style):
    body, rule = STYLES[style]
    designs = (
        imported(tmp_path, MODULE.format(body), top="top", parameters={"BAD": bad})
        for bad in (0, 1)
    )
    sound, faulty = (cdc(each, engine="reference", seconds=600) for each in designs)
    assert {each.status for each in sound.crossings} == {"proved"}
    assert [each.crossing.rule for each in faulty.failures] == [rule]
