// Lattice's cells for the ECP5.

module VLO (output Z);
    assign Z = 1'b0;
endmodule

module VHI (output Z);
    assign Z = 1'b1;
endmodule

module INV (input A, output Z);
    assign Z = !A;
endmodule

module GSR (input tri1 GSR);
    twoflop_unmodelled #("the global reset") reset (!GSR);
endmodule

module SGSR (input CLK, input tri1 GSR);
    twoflop_unmodelled #("the global reset") reset (!GSR);
endmodule

module PUR #(parameter RST_PULSE = 1) (input tri1 PUR);
    twoflop_unmodelled #("the global reset") reset (!PUR);
endmodule

module USRMCLK (input USRMCLKI, USRMCLKTS);
endmodule

module DELAYG #(parameter DEL_MODE = "", DEL_VALUE = 0) (input A, output Z);
    assign Z = A;
endmodule

// Also OB
module IB (input I, output O);
    assign O = I;
endmodule

module OBZ (input I, T, output O);
    assign O = T ? 1'bz : I;
endmodule

module BB (input I, T, output O, inout B);
    assign B = T ? 1'bz : I, O = B;
endmodule

module IBPU (input tri1 I, output O);
    assign O = I;
endmodule

module OBZPU (input I, T, output O);
    assign O = T ? 1'bz : I;
    pullup (O);
endmodule

module BBPU (input I, T, output O, inout B);
    assign B = T ? 1'bz : I, O = B;
    pullup (B);
endmodule

module IBPD (input tri0 I, output O);
    assign O = I;
endmodule

module OBZPD (input I, T, output O);
    assign O = T ? 1'bz : I;
    pulldown (O);
endmodule

module BBPD (input I, T, output O, inout B);
    assign B = T ? 1'bz : I, O = B;
    pulldown (B);
endmodule

module ILVDS (input A, AN, output Z);
    assign Z = A;
endmodule

module OLVDS (input A, output Z, ZN);
    assign Z = A, ZN = !A;
endmodule

module OBCO (input I, output OT, OC);
    assign OT = I, OC = !I;
endmodule

module TRELLIS_IO #(parameter DIR = "INPUT") (inout B, input tri0 I, T, output O);
    if (DIR != "INPUT") assign B = T ? 1'bz : I;
    assign O = B;
endmodule

module FD1S3AX #(parameter GSR = "") (input D, CK, output reg Q = 1'b0);
    always @(posedge CK) Q <= D;
endmodule

module FD1S3AY #(parameter GSR = "") (input D, CK, output reg Q = 1'b1);
    always @(posedge CK) Q <= D;
endmodule

module FD1S3BX #(parameter GSR = "") (input D, CK, PD, output reg Q = 1'b1);
    always @(posedge CK, posedge PD) if (PD) Q <= 1'b1; else Q <= D;
endmodule

module FD1S3DX #(parameter GSR = "") (input D, CK, CD, output reg Q = 1'b0);
    always @(posedge CK, posedge CD) if (CD) Q <= 1'b0; else Q <= D;
endmodule

module FD1S3IX #(parameter GSR = "") (input D, CK, CD, output reg Q = 1'b0);
    always @(posedge CK) if (CD) Q <= 1'b0; else Q <= D;
endmodule

module FD1S3JX #(parameter GSR = "") (input D, CK, PD, output reg Q = 1'b1);
    always @(posedge CK) if (PD) Q <= 1'b1; else Q <= D;
endmodule

module FD1P3AX #(parameter GSR = "") (input D, SP, CK, output reg Q = 1'b0);
    always @(posedge CK) if (SP) Q <= D;
endmodule

module FD1P3AY #(parameter GSR = "") (input D, SP, CK, output reg Q = 1'b1);
    always @(posedge CK) if (SP) Q <= D;
endmodule

module FD1P3BX #(parameter GSR = "") (input D, SP, CK, PD, output reg Q = 1'b1);
    always @(posedge CK, posedge PD) if (PD) Q <= 1'b1; else if (SP) Q <= D;
endmodule

module FD1P3DX #(parameter GSR = "") (input D, SP, CK, CD, output reg Q = 1'b0);
    always @(posedge CK, posedge CD) if (CD) Q <= 1'b0; else if (SP) Q <= D;
endmodule

module FD1P3IX #(parameter GSR = "") (input D, SP, CK, CD, output reg Q = 1'b0);
    always @(posedge CK) if (CD) Q <= 1'b0; else if (SP) Q <= D;
endmodule

module FD1P3JX #(parameter GSR = "") (input D, SP, CK, PD, output reg Q = 1'b1);
    always @(posedge CK) if (PD) Q <= 1'b1; else if (SP) Q <= D;
endmodule

// Also OFS1P3BX
module IFS1P3BX #(parameter GSR = "") (input D, SP, SCLK, PD, output reg Q = 1'b1);
    always @(posedge SCLK, posedge PD) if (PD) Q <= 1'b1; else if (SP) Q <= D;
endmodule

// Also OFS1P3DX
module IFS1P3DX #(parameter GSR = "") (input D, SP, SCLK, CD, output reg Q = 1'b0);
    always @(posedge SCLK, posedge CD) if (CD) Q <= 1'b0; else if (SP) Q <= D;
endmodule

// Also OFS1P3IX
module IFS1P3IX #(parameter GSR = "") (input D, SP, SCLK, CD, output reg Q = 1'b0);
    always @(posedge SCLK) if (CD) Q <= 1'b0; else if (SP) Q <= D;
endmodule

// Also OFS1P3JX
module IFS1P3JX #(parameter GSR = "") (input D, SP, SCLK, PD, output reg Q = 1'b1);
    always @(posedge SCLK) if (PD) Q <= 1'b1; else if (SP) Q <= D;
endmodule

module IDDRX1F #(parameter GSR = "") (input D, SCLK, input tri0 RST, output Q0, Q1);
    twoflop_ddr_input ddr (SCLK, !SCLK, 1'b1, RST, 1'b0, D, , , Q0, Q1);
endmodule

module ODDRX1F #(parameter GSR = "") (input D0, D1, SCLK, input tri0 RST, output Q);
    twoflop_ddr_pipeline ddr (SCLK, RST, D0, D1, Q);
endmodule

module DCCA (input CLKI, input tri1 CE, output CLKO);
    twoflop_clock_gate gate (CLKI, CE, CLKO);
endmodule

module ECLKSYNCB (input ECLKI, input tri0 STOP, output ECLKO);
    assign ECLKO = ECLKI;
    twoflop_unmodelled #("STOP") stop (STOP);
endmodule

module CLKDIVF #(parameter DIV = "2.0", GSR = "") (
    input CLKI, input tri0 RST, ALIGNWD, output CDIVX
);
    localparam HALVES = DIV == "3.5" ? 7 : DIV == "4.0" ? 8 : DIV == "5.0" ? 10 : 4;
    reg held = 1'b1; // the first edge after a reset is not counted
    always @(posedge CLKI, posedge RST) if (RST) held <= 1'b1; else held <= 1'b0;
    twoflop_clock_divider #(HALVES) divider (CLKI, held, CDIVX);
    twoflop_unmodelled #("ALIGNWD") slip (ALIGNWD);
endmodule

module OSCG #(parameter DIV = 128) (output OSC);
    twoflop_clock #(1.0 / DIV, 0.0, 310.0) oscillator (1'b0, OSC);
endmodule

// An output rises CPHASE + 1 cycles of the VCO, and FPHASE eighths of one, after a common start.
module EHXPLLL #(
    parameter CLKI_DIV = 1, CLKFB_DIV = 1, FEEDBK_PATH = "CLKOP", DPHASE_SOURCE = "DISABLED",
    parameter PLLRST_ENA = "DISABLED", STDBY_ENABLE = "DISABLED",
    parameter CLKOP_DIV = 8, CLKOP_CPHASE = 0, CLKOP_FPHASE = 0, OUTDIVIDER_MUXA = "DIVA",
    parameter CLKOS_DIV = 8, CLKOS_CPHASE = 0, CLKOS_FPHASE = 0, OUTDIVIDER_MUXB = "DIVB",
    parameter CLKOS2_DIV = 8, CLKOS2_CPHASE = 0, CLKOS2_FPHASE = 0, OUTDIVIDER_MUXC = "DIVC",
    parameter CLKOS3_DIV = 8, CLKOS3_CPHASE = 0, CLKOS3_FPHASE = 0, OUTDIVIDER_MUXD = "DIVD",
    parameter CLKOP_ENABLE = "", CLKOS_ENABLE = "", CLKOS2_ENABLE = "", CLKOS3_ENABLE = "",
        CLKOP_TRIM_DELAY = "", CLKOP_TRIM_POL = "", CLKOS_TRIM_DELAY = "", CLKOS_TRIM_POL = "",
        INTFB_WAKE = "", INT_LOCK_STICKY = "", PLL_LOCK_DELAY = "", PLL_LOCK_MODE = "",
        REFIN_RESET = "", SYNC_ENABLE = ""
) (
    output CLKOP, CLKOS, CLKOS2, CLKOS3, LOCK, INTLOCK, REFCLK, CLKINTFB,
    input tri0 RST, STDBY, ENCLKOP, ENCLKOS, ENCLKOS2, ENCLKOS3,
    input CLKI, CLKFB, PHASESEL0, PHASESEL1, PHASEDIR, PHASESTEP, PHASELOADREG, PLLWAKESYNC
);
    localparam FEEDBACK_DIV =
        FEEDBK_PATH == "CLKOS" || FEEDBK_PATH == "INT_OS" ? CLKOS_DIV
        : FEEDBK_PATH == "CLKOS2" || FEEDBK_PATH == "INT_OS2" ? CLKOS2_DIV
        : FEEDBK_PATH == "CLKOS3" || FEEDBK_PATH == "INT_OS3" ? CLKOS3_DIV : CLKOP_DIV;
    localparam real VCO = 1.0 * CLKFB_DIV * FEEDBACK_DIV / CLKI_DIV;
    wire op, os, os2, os3;
    twoflop_clock #(VCO / CLKOP_DIV, 45.0 * (8 * CLKOP_CPHASE + 8 + CLKOP_FPHASE) / CLKOP_DIV)
        out_op (CLKI, op);
    twoflop_clock #(VCO / CLKOS_DIV, 45.0 * (8 * CLKOS_CPHASE + 8 + CLKOS_FPHASE) / CLKOS_DIV)
        out_os (CLKI, os);
    twoflop_clock #(VCO / CLKOS2_DIV, 45.0 * (8 * CLKOS2_CPHASE + 8 + CLKOS2_FPHASE) / CLKOS2_DIV)
        out_os2 (CLKI, os2);
    twoflop_clock #(VCO / CLKOS3_DIV, 45.0 * (8 * CLKOS3_CPHASE + 8 + CLKOS3_FPHASE) / CLKOS3_DIV)
        out_os3 (CLKI, os3);
    assign CLKOP = OUTDIVIDER_MUXA == "REFCLK" ? CLKI : op;
    assign CLKOS = OUTDIVIDER_MUXB == "REFCLK" ? CLKI : os;
    assign CLKOS2 = OUTDIVIDER_MUXC == "REFCLK" ? CLKI : os2;
    assign CLKOS3 = OUTDIVIDER_MUXD == "REFCLK" ? CLKI : os3;
    assign INTLOCK = LOCK, REFCLK = CLKI, CLKINTFB = 1'b0;
    wire reset = (RST && PLLRST_ENA == "ENABLED") || (STDBY && STDBY_ENABLE == "ENABLED");
    twoflop_lock lock (CLKI, reset, LOCK);
    twoflop_unmodelled #("dynamic phase shifts") shift (DPHASE_SOURCE == "ENABLED");
    twoflop_unmodelled #("the ENCLK pins") enables (ENCLKOP || ENCLKOS || ENCLKOS2 || ENCLKOS3);
endmodule
