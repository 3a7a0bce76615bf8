"""What `check` says of an import's crossings."""

import pytest
from support.verilog import imported

from twoflop.hdl.passes.review import brief_warnings, review

MODULE = """
module top(input a, b, input [5:0] at_a, input at_b, output reg [3:0] out = 0);
  reg x = 0, y = 0, en = 0, s1 = 0, s2 = 0; reg [3:0] n = 0, v = 0;
  always @(posedge a) {{x, y, n}} <= at_a;
  always @(posedge b) en <= at_b;
  {}
endmodule
"""
BIT = "always @(posedge b) {s2, s1} <= {s1, x}; "
SOUND = {
    "an enable": (
        "always @(posedge b) begin if (en) {s2, s1} <= {s1, !x}; out <= out + s2; end",
        {"synchronized"},
    ),
    "a vector": ("always @(posedge b) {out, v} <= {v, n};", {"vector, needs a proof"}),
    "qualified data": (
        BIT + "always @(posedge b) if (s2 && en) out <= out + n;",
        {"synchronized", "qualified data, needs a proof"},
    ),
    "a reset synchronizer with an enable": (
        "always @(posedge b or posedge x) if (x) v <= 15; else if (en) v <= v << 1;"
        "always @(posedge b) out <= v[3] ? 0 : out + 1;",
        {"synchronized"},
    ),
    "a reset from gates": (
        "wire r = x & y;"
        "always @(posedge b or posedge r) if (r) {s2, s1} <= 3; else {s2, s1} <= {s1, 1'b0};"
        "always @(posedge b) out <= s2 ? 0 : out + 1;",
        {"reset from gates, needs a proof"},
    ),
    "a path that no bit has": ("always @(posedge b) out <= ({n, v} + {n, out}) & 15;", set()),
}
BROKEN = {
    "no qualifier": "always @(posedge b) out <= n;",
    "a local enable": "always @(posedge b) if (en) out <= n;",
    "a flag that keeps nothing out": BIT + "always @(posedge b) out <= n + s2;",
    "a pipeline that looks like a qualifier": (
        "always @(posedge b) begin v <= x ? out : ~out; {s2, s1} <= v[1:0]; if (s1) out <= n; end"
    ),
    "a first stage as the qualifier": BIT + "always @(posedge b) if (s1 ^ s2) out <= n;",
    "a reset with no synchronizer": (
        "always @(posedge b or posedge x) if (x) out <= 0; else out <= out + 1;"
    ),
    "gates": "always @(posedge b) begin {s2, s1} <= {s1, x & y}; out <= out + s2; end",
}


@pytest.mark.parametrize("case", SOUND)
def test_what_may_be_sound_is_no_warning(tmp_path, case):
    body, verdicts = SOUND[case]
    circuit = imported(tmp_path, MODULE.format(body))
    found = review(circuit, strict=True)
    assert {each.verdict.value for each in found.crossings} == verdicts
    assert not found.problems and not brief_warnings(circuit)


@pytest.mark.parametrize("case", BROKEN)
def test_what_cannot_be_is_an_error_under_strict(tmp_path, case):
    circuit = imported(tmp_path, MODULE.format(BROKEN[case]))
    found = review(circuit, strict=True)
    assert found.errors and not any(each.needs_proof for each in found.crossings)
    wording = "through logic before the synchronizer" if case == "gates" else "with no synchronizer"
    assert all(wording in each for each in (*found.errors, *brief_warnings(circuit)))
