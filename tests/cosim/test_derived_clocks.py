"""Falling edges, derived clocks, latches and loads: against their source, and as emitted RTL."""

from dataclasses import replace

import pytest
from support.sides import VERILATOR
from support.verilog import imported

from twoflop.cosim.compare.cosimulate import assert_equivalent

# Each has races or edges at time 0 that an RTL simulator would resolve otherwise than the model.
SOURCES = {
    "falling": """
        module m(input clk, input [3:0] d,
                output reg [3:0] q = 5, output reg [3:0] r = 6, output [3:0] word, both);
            wire inverted = ~clk;
            reg [3:0] ram [0:1];
            initial begin ram[0] = 1; ram[1] = 2; end
            always @(negedge clk) begin q <= q + d + 1; ram[d[0]] <= q; end
            always @(posedge inverted) r <= r + 1;
            assign word = ram[d[1]], both = clk ? q : r;
        endmodule
    """,
    "divided": """
        module m(input clk, input [3:0] d,
                output reg [3:0] q = 0, output reg [3:0] r = 0, output reg [3:0] s = 0);
            reg half = 0, quarter = 1;
            reg [3:0] n = 0;
            wire [3:0] deep = ((n ^ d) & ~(n >> 1) | d << 2) ^ (n & {4{d[0]}});
            always @(posedge clk) begin half <= ~half; n <= n + 1; end
            always @(negedge half) begin quarter <= ~quarter; q <= deep; end
            always @(posedge quarter) r <= r + (q ^ deep);
            always @(posedge clk) s <= {4{clk}} & ~deep;
        endmodule
    """,
    "gated": """
        module m(input logic clk, en, rst_n, input logic [3:0] d,
                output logic [3:0] n = 0, output logic [3:0] q = 9);
            logic open = 0;
            logic [3:0] word = 0;
            wire gated = clk & open;
            always_latch if (!clk) open = en;
            always_latch begin
                if (gated) word = n ^ d;
            end
            always_ff @(posedge clk) n <= n + word + 1;
            always_ff @(posedge gated or negedge rst_n) if (!rst_n) q <= 3; else q <= q + n;
        endmodule
    """,
    "loaded": """
        module m(input clk, set, rst_n, load, input [3:0] d,
                output reg [3:0] q = 4, output reg [3:0] r = 7);
            always @(posedge clk or negedge rst_n or posedge set)
                if (!rst_n) q <= 0; else if (set) q <= 15; else q <= q + d;
            always @(negedge clk or posedge load) if (load) r <= ~d; else r <= r + 1;
        endmodule
    """,
    "clocked by a port": """
        module m(input clk, hold, input [3:0] d,
                output reg [3:0] q = 0, output reg [3:0] l = 3);
            wire gated = clk | hold;
            always @(posedge gated) q <= q + d + 1;
            always @* if (d[1:0] == 0) l = {hold, d[3:1]};
        endmodule
    """,
    "in doubt": """
        module m(input a_clk, b_clk, input [1:0] at,
                output reg [3:0] n = 0, output reg [3:0] r = 0, output [3:0] y);
            reg [3:0] count = 0, ram [2:5], log [0:1];
            reg first = 0;
            initial {ram[2], ram[3], ram[4], ram[5], log[0], log[1]} = 0;
            always @(posedge a_clk) count <= count + 1;
            always @(posedge b_clk) begin first <= count[0]; ram[count[2:1] + 2] <= count; end
            always @(posedge first) begin n <= n + 1; log[n[0]] <= n; end
            always @(negedge n[0]) r <= r + 1;
            assign y = ram[at + 2] ^ log[at[0]];
        endmodule
    """,
}


def design(folder, name):
    return imported(folder, SOURCES[name], "m.sv")


def run(circuit, rtl, **options):
    comparison = assert_equivalent(circuit, rtl=rtl, engine="reference", cycles=200, **options)
    assert not comparison.skipped_bits and not comparison.zeroed
    return comparison


@pytest.mark.parametrize("rtl", ["icarus", VERILATOR])
@pytest.mark.parametrize("name", SOURCES)
def test_an_import_equals_its_source(tmp_path, name, rtl):
    comparison = run(design(tmp_path, name), rtl)
    assert name != "in doubt" or comparison.deposits > 20


@pytest.mark.parametrize("rtl", ["amaranth", "icarus", VERILATOR])
@pytest.mark.parametrize("name", SOURCES)
def test_a_design_equals_its_emitted_rtl(tmp_path, name, rtl):
    comparison = run(replace(design(tmp_path, name), marked=None), rtl)
    assert name != "in doubt" or comparison.deposits > 20
