"""Synchronizers, crossings, and the clocks of inputs."""

import pytest
from support.verilog import imported

from twoflop import Simulator
from twoflop.hdl.crossings.analysis import find_crossings

MODULE = """
    module m(input a_clk, b_clk, rst, en, input [1:0] d, output [1:0] y);
        reg [1:0] sent = 0;
        always @(posedge a_clk) sent <= d;
        reg [1:0] s1 = 0, s2 = 0;
        reg [2:0] chain = 0;
        reg t1 = 0, t2 = 0;
        {}
    endmodule
"""
ON_B = "always @(posedge b_clk)"
PAIR = {("s1", "s2")}

CASES = {
    "plain": (f"{ON_B} begin s1 <= sent; s2 <= s1; end assign y = s2;", PAIR),
    "concatenated": (f"{ON_B} {{s2, s1}} <= {{s1, sent}}; assign y = s2;", PAIR),
    "with a reset": (
        f"{ON_B} if (rst) begin s1 <= 1; s2 <= 1; end else begin s1 <= sent; s2 <= s1; end"
        " assign y = s2;",
        PAIR,
    ),
    "one bit with a reset": (
        f"{ON_B} if (!rst) {{t2, t1}} <= 0; else {{t2, t1}} <= {{t1, sent[0]}}; assign y = t2;",
        {("t1", "t2")},
    ),
    "in one vector": (
        f"{ON_B} if (rst) chain <= 0; else chain <= {{chain, sent[1]}}; assign y = chain[2:1];",
        {("chain[0]", "chain[1]")},
    ),
    "twice": (
        f"{ON_B} begin t1 <= sent[0]; t2 <= t1; chain[1:0] <= {{chain[0], sent[0]}}; end"
        " assign y = {t2, chain[1]};",
        {("t1", "t2"), ("chain[0]", "chain[1]")},
    ),
    "logic before": (f"{ON_B} begin t1 <= sent[0] & en; t2 <= t1; end assign y = t2;", set()),
    "logic between": (f"{ON_B} begin t1 <= sent[0]; t2 <= t1 & en; end assign y = t2;", set()),
    "first stage read": (f"{ON_B} begin s1 <= sent; s2 <= s1; end assign y = s1 ^ s2;", set()),
    "one stage": (f"{ON_B} s1 <= sent; assign y = s1;", set()),
}


@pytest.mark.parametrize("name", ["design.v", "design.sv"])
@pytest.mark.parametrize("case", CASES)
def test_synchronizers_are_recognised_and_all_else_is_a_bad_crossing(tmp_path, case, name):
    body, expected = CASES[case]
    circuit = imported(tmp_path, MODULE.replace("{}", body), name, top="m")
    assert {(each.first, each.second) for each in circuit.synchronizers} == expected
    verdicts = {each.verdict.value for each in find_crossings(circuit)}
    assert verdicts == {"synchronized" if expected else "unsynchronized"}


def test_a_port_is_synchronized_too_and_its_vector_keeps_its_name(tmp_path):
    text = """
        module m(input clk, rx, output y);
            reg [1:2] sync = 2'b10;
            always @(posedge clk) sync <= {sync[2], rx};
            assign y = sync[1];
        endmodule
    """
    circuit = imported(tmp_path, text)
    assert [(c.source, c.source_clock, c.target) for c in find_crossings(circuit)] == [
        ("rx", None, "sync[2]")
    ]
    with Simulator(circuit, engine="reference") as sim:
        assert sim["sync"] == 0b10
        sim.step(rx=1)
        assert sim["sync"] == 0b01


def test_a_vector_that_packs_two_clocks_is_no_crossing(tmp_path):
    text = """
        module m(input a_clk, b_clk, a_in, b_in, both, input [1:0] pick,
                 output reg [1:0] q, output y);
            reg a = 0, b = 0;
            wire [1:0] packed_ = ~({a, b} ^ {a_in, b_in});
            always @(posedge a_clk) begin a <= packed_[1]; q[0] <= a & both; end
            always @(posedge b_clk) begin b <= packed_[0]; q[1] <= b & both; end
            assign y = pick[b];
        endmodule
    """
    circuit = imported(tmp_path, text)
    assert find_crossings(circuit) == ()
    assert {port.name: port.clock for port in circuit.inputs} == {
        "a_in": "a_clk",
        "b_in": "b_clk",
        "both": None,
        "pick": "b_clk",
    }
