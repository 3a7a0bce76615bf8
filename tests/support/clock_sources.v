// Stand-ins for the chips' PLLs and oscillators, by the data sheets' formulas.
// A PLL runs from the start, and says that it is locked after 20 us.
`timescale 1ns / 1ps

module oscillator #(parameter real MHZ = 1) (output reg clock = 0);
    always #(500.0 / MHZ) clock = !clock;
endmodule

module pll #(parameter real RATIO = 1) (input reference, output reg clock = 0, output reg locked);
    realtime first, half;
    initial begin
        @(posedge reference) first = $realtime;
        repeat (16) @(posedge reference);
        half = ($realtime - first) / 32 / RATIO;
        forever #(half) clock = !clock;
    end
    initial begin locked = 0; #20000 locked = 1; end
endmodule

module SB_PLL40_2_PAD (input PACKAGEPIN, RESETB, BYPASS, output PLLOUTGLOBALA, PLLOUTGLOBALB, LOCK);
    parameter DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0;
    parameter FEEDBACK_PATH = "", PLLOUT_SELECT_PORTB = "";
    assign PLLOUTGLOBALA = PACKAGEPIN;
    pll #((DIVF + 1.0) / (DIVR + 1) / (1 << DIVQ)) loop(PACKAGEPIN, PLLOUTGLOBALB, LOCK);
endmodule

module SB_HFOSC (input CLKHFEN, CLKHFPU, output CLKHF);
    parameter [31:0] CLKHF_DIV = "0b00";
    oscillator #(48 >> {CLKHF_DIV[8], CLKHF_DIV[0]}) source(CLKHF);
endmodule

module EHXPLLL (input CLKI, CLKFB, RST, STDBY, output CLKOP, CLKOS, LOCK);
    parameter CLKI_DIV = 1, CLKFB_DIV = 1, CLKOP_DIV = 1, CLKOS_DIV = 1;
    parameter CLKOP_CPHASE = 0, CLKOS_CPHASE = 0;
    parameter FEEDBK_PATH = "", CLKOP_ENABLE = "", CLKOS_ENABLE = "";
    pll #(1.0 * CLKFB_DIV * CLKOP_DIV / CLKI_DIV / CLKOS_DIV) loop(CLKI, CLKOS, LOCK);
endmodule

module rPLL (
    input CLKIN, CLKFB, RESET, RESET_P, input [5:0] FBDSEL, IDSEL, ODSEL,
    input [3:0] PSDA, DUTYDA, FDLY, output CLKOUT, CLKOUTD, LOCK
);
    parameter IDIV_SEL = 0, FBDIV_SEL = 0, ODIV_SEL = 8, DYN_SDIV_SEL = 2, DEVICE = "", FCLKIN = "";
    localparam real RATIO = (FBDIV_SEL + 1.0) / (IDIV_SEL + 1);
    pll #(RATIO) loop(CLKIN, CLKOUT, LOCK);
    pll #(RATIO / DYN_SDIV_SEL) divided(CLKIN, CLKOUTD, );
endmodule
