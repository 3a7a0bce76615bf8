// Gowin's cells. IBUF, OBUF, BUFG, INV and GND are the same as Xilinx's.

module VCC (output V);
    assign V = 1'b1;
endmodule

module GSR (input tri1 GSRI);
    twoflop_unmodelled #("the global reset") reset (!GSRI);
endmodule

module BUFS (output O, input I);
    assign O = I;
endmodule

module TBUF (output O, input I, OEN);
    assign O = OEN ? 1'bz : I;
endmodule

module IOBUF (output O, inout IO, input I, OEN);
    assign IO = OEN ? 1'bz : I, O = IO;
endmodule

// Also ELVDS_IBUF
module TLVDS_IBUF (output O, input I, IB);
    assign O = I;
endmodule

// Also ELVDS_OBUF
module TLVDS_OBUF (output O, OB, input I);
    assign O = I, OB = !I;
endmodule

// Also ELVDS_TBUF
module TLVDS_TBUF (output O, OB, input I, OEN);
    assign O = OEN ? 1'bz : I, OB = OEN ? 1'bz : !I;
endmodule

// Also ELVDS_IOBUF
module TLVDS_IOBUF (output O, inout IO, IOB, input I, OEN);
    assign IO = OEN ? 1'bz : I, IOB = OEN ? 1'bz : !I, O = IO;
endmodule

// Also DFF
module DFFE #(parameter [0:0] INIT = 1'b0) (output reg Q = INIT, input D, CLK, input tri1 CE);
    always @(posedge CLK) if (CE) Q <= D;
endmodule

// Also DFFS
module DFFSE #(parameter [0:0] INIT = 1'b1) (output reg Q = INIT, input D, CLK, SET, input tri1 CE);
    always @(posedge CLK) if (SET) Q <= 1'b1; else if (CE) Q <= D;
endmodule

// Also DFFR
module DFFRE #(parameter [0:0] INIT = 1'b0) (
    output reg Q = INIT, input D, CLK, RESET, input tri1 CE
);
    always @(posedge CLK) if (RESET) Q <= 1'b0; else if (CE) Q <= D;
endmodule

// Also DFFP
module DFFPE #(parameter [0:0] INIT = 1'b1) (
    output reg Q = INIT, input D, CLK, PRESET, input tri1 CE
);
    always @(posedge CLK, posedge PRESET) if (PRESET) Q <= 1'b1; else if (CE) Q <= D;
endmodule

// Also DFFC
module DFFCE #(parameter [0:0] INIT = 1'b0) (
    output reg Q = INIT, input D, CLK, CLEAR, input tri1 CE
);
    always @(posedge CLK, posedge CLEAR) if (CLEAR) Q <= 1'b0; else if (CE) Q <= D;
endmodule

// Also DFFN
module DFFNE #(parameter [0:0] INIT = 1'b0) (output reg Q = INIT, input D, CLK, input tri1 CE);
    always @(negedge CLK) if (CE) Q <= D;
endmodule

// Also DFFNS
module DFFNSE #(parameter [0:0] INIT = 1'b1) (
    output reg Q = INIT, input D, CLK, SET, input tri1 CE
);
    always @(negedge CLK) if (SET) Q <= 1'b1; else if (CE) Q <= D;
endmodule

// Also DFFNR
module DFFNRE #(parameter [0:0] INIT = 1'b0) (
    output reg Q = INIT, input D, CLK, RESET, input tri1 CE
);
    always @(negedge CLK) if (RESET) Q <= 1'b0; else if (CE) Q <= D;
endmodule

// Also DFFNP
module DFFNPE #(parameter [0:0] INIT = 1'b1) (
    output reg Q = INIT, input D, CLK, PRESET, input tri1 CE
);
    always @(negedge CLK, posedge PRESET) if (PRESET) Q <= 1'b1; else if (CE) Q <= D;
endmodule

// Also DFFNC
module DFFNCE #(parameter [0:0] INIT = 1'b0) (
    output reg Q = INIT, input D, CLK, CLEAR, input tri1 CE
);
    always @(negedge CLK, posedge CLEAR) if (CLEAR) Q <= 1'b0; else if (CE) Q <= D;
endmodule

// Also DL
module DLE #(parameter [0:0] INIT = 1'b0) (
    output reg Q = INIT, input D, input tri0 G, CLK, input tri1 CE
);
    always @* if ((G | CLK) && CE) Q <= D;
endmodule

// Also DLC
module DLCE #(parameter [0:0] INIT = 1'b0) (
    output reg Q = INIT, input D, CLEAR, input tri0 G, CLK, input tri1 CE
);
    always @* if (CLEAR) Q <= 1'b0; else if ((G | CLK) && CE) Q <= D;
endmodule

// Also DLP
module DLPE #(parameter [0:0] INIT = 1'b1) (
    output reg Q = INIT, input D, PRESET, input tri0 G, CLK, input tri1 CE
);
    always @* if (PRESET) Q <= 1'b1; else if ((G | CLK) && CE) Q <= D;
endmodule

// Also DLN
module DLNE #(parameter [0:0] INIT = 1'b0) (
    output reg Q = INIT, input D, input tri0 G, CLK, input tri1 CE
);
    always @* if (!(G | CLK) && CE) Q <= D;
endmodule

// Also DLNC
module DLNCE #(parameter [0:0] INIT = 1'b0) (
    output reg Q = INIT, input D, CLEAR, input tri0 G, CLK, input tri1 CE
);
    always @* if (CLEAR) Q <= 1'b0; else if (!(G | CLK) && CE) Q <= D;
endmodule

// Also DLNP
module DLNPE #(parameter [0:0] INIT = 1'b1) (
    output reg Q = INIT, input D, PRESET, input tri0 G, CLK, input tri1 CE
);
    always @* if (PRESET) Q <= 1'b1; else if (!(G | CLK) && CE) Q <= D;
endmodule

// Also IDDR
module IDDRC #(parameter [0:0] Q0_INIT = 1'b0, Q1_INIT = 1'b0) (
    output Q0, Q1, input D, CLK, input tri0 CLEAR
);
    twoflop_ddr_input #(Q0_INIT, Q1_INIT) ddr (CLK, !CLK, 1'b1, CLEAR, 1'b0, D, , , Q0, Q1);
endmodule

// Also ODDR
module ODDRC #(parameter [0:0] INIT = 1'b0, TXCLK_POL = 1'b0) (
    output Q0, Q1, input D0, D1, CLK, input tri0 TX, CLEAR
);
    twoflop_ddr_pipeline #(INIT) ddr (CLK, CLEAR, D0, D1, Q0);
    reg [1:0] waiting = {2{INIT}};
    reg early = INIT, late = INIT;
    always @(posedge CLK, posedge CLEAR)
        if (CLEAR) {waiting, late} <= {3{INIT}}; else {waiting, late} <= {waiting[0], TX, early};
    always @(negedge CLK, posedge CLEAR) if (CLEAR) early <= INIT; else early <= waiting[1];
    assign Q1 = TXCLK_POL ? early : late;
endmodule

module DQCE (output CLKOUT, input CLKIN, CE);
    reg open = 1'b0;
    always @(negedge CLKIN) open <= CE;
    assign CLKOUT = CLKIN & open;
endmodule

module DHCEN (output CLKOUT, input CLKIN, input tri0 CE);
    assign CLKOUT = CLKIN;
    twoflop_unmodelled #("CE") stop (CE);
endmodule

module DCS #(parameter DCS_MODE = "RISING") (
    output CLKOUT, input tri0 CLK0, CLK1, CLK2, CLK3, SELFORCE, input [3:0] CLKSEL
);
    localparam [0:0] IDLE = DCS_MODE == "RISING";
    wire out;
    twoflop_clock_mux #(4) mux (
        {CLK3 ^ IDLE, CLK2 ^ IDLE, CLK1 ^ IDLE, CLK0 ^ IDLE}, CLKSEL, 4'hf, {4{SELFORCE}}, out
    );
    assign CLKOUT = out ^ IDLE;
    twoflop_unmodelled #("this DCS_MODE") mode (DCS_MODE != "RISING" && DCS_MODE != "FALLING");
endmodule

// Also CLKDIV2
module CLKDIV #(parameter DIV_MODE = "2", GSREN = "") (
    output CLKOUT, input HCLKIN, input tri1 RESETN, input tri0 CALIB
);
    localparam HALVES = DIV_MODE == "3.5" ? 7 : 2 * (DIV_MODE - "0");
    twoflop_clock_divider #(HALVES) divider (HCLKIN, !RESETN, CLKOUT);
    twoflop_unmodelled #("CALIB") slip (CALIB);
endmodule

module OSC #(parameter FREQ_DIV = 100, DEVICE = "GW1N-4") (output OSCOUT);
    localparam SLOW = DEVICE == "GW1N-4" || DEVICE == "GW1N-4B" || DEVICE == "GW1N-4D"
        || DEVICE == "GW1NR-4" || DEVICE == "GW1NR-4B" || DEVICE == "GW1NR-4D"
        || DEVICE == "GW1NRF-4B";
    twoflop_clock #(1.0 / FREQ_DIV, 0.0, SLOW ? 210.0 : 250.0) oscillator (1'b0, OSCOUT);
endmodule

module OSCH #(parameter FREQ_DIV = 96) (output OSCOUT);
    twoflop_clock #(1.0 / FREQ_DIV, 0.0, 240.0) oscillator (1'b0, OSCOUT);
endmodule

// Also OSCO
module OSCZ #(parameter FREQ_DIV = 100, REGULATOR_EN = "", S_RATE = "") (
    output OSCOUT, input tri1 OSCEN
);
    wire running;
    twoflop_clock #(1.0 / FREQ_DIV, 0.0, 250.0) oscillator (1'b0, running);
    twoflop_clock_gate gate (running, OSCEN, OSCOUT);
endmodule

// Also PLLVR PLL
module rPLL #(
    parameter FCLKIN = "100.0", IDIV_SEL = 0, FBDIV_SEL = 0, DYN_SDIV_SEL = 2,
    parameter [31:0] PSDA_SEL = "0000", parameter CLKOUTD_SRC = "CLKOUT", CLKOUTD3_SRC = "CLKOUT",
    parameter DYN_IDIV_SEL = "false", DYN_FBDIV_SEL = "false", DYN_DA_EN = "false",
    parameter CLKOUT_BYPASS = "false", CLKOUTP_BYPASS = "false", CLKOUTD_BYPASS = "false",
    parameter CLKFB_SEL = "internal",
    parameter CLKOUTP_DLY_STEP = "", CLKOUTP_FT_DIR = "", CLKOUT_DLY_STEP = "", CLKOUT_FT_DIR = "",
        DEVICE = "", DUTYDA_SEL = "", DYN_ODIV_SEL = "", ODIV_SEL = ""
) (
    output CLKOUT, CLKOUTP, CLKOUTD, CLKOUTD3, LOCK, input tri0 RESET, RESET_P,
    input CLKIN, CLKFB, RESET_I, RESET_S, VREN, input [5:0] FBDSEL, IDSEL, ODSEL,
    input [3:0] PSDA, DUTYDA, FDLY
);
    localparam real RATIO = (FBDIV_SEL + 1.0) / (IDIV_SEL + 1.0);
    localparam real PHASE = 22.5 * {PSDA_SEL[24], PSDA_SEL[16], PSDA_SEL[8], PSDA_SEL[0]};
    localparam real PHASE_D = CLKOUTD_SRC == "CLKOUTP" ? PHASE / DYN_SDIV_SEL : 0.0;
    localparam real PHASE_D3 = CLKOUTD3_SRC == "CLKOUTP" ? PHASE / 3.0 : 0.0;
    wire plain, shifted, divided;
    twoflop_clock #(RATIO, 0.0, 0.0, FCLKIN) out (CLKIN, plain);
    twoflop_clock #(RATIO, PHASE, 0.0, FCLKIN) out_p (CLKIN, shifted);
    twoflop_clock #(RATIO / DYN_SDIV_SEL, PHASE_D, 0.0, FCLKIN) out_d (CLKIN, divided);
    twoflop_clock #(RATIO / 3.0, PHASE_D3, 0.0, FCLKIN) out_d3 (CLKIN, CLKOUTD3);
    assign CLKOUT = CLKOUT_BYPASS == "true" ? CLKIN : plain;
    assign CLKOUTP = CLKOUTP_BYPASS == "true" ? CLKIN : shifted;
    assign CLKOUTD = CLKOUTD_BYPASS == "true" ? CLKIN : divided;
    twoflop_lock lock (CLKIN, RESET || RESET_P, LOCK);
    twoflop_unmodelled #("dynamic dividers") dividers (
        DYN_IDIV_SEL == "true" || DYN_FBDIV_SEL == "true"
    );
    twoflop_unmodelled #("dynamic phase shifts") shift (DYN_DA_EN == "true");
    twoflop_unmodelled #("external feedback") feedback (CLKFB_SEL != "internal");
endmodule
