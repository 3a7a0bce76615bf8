// Xilinx's cells, from Spartan-6 to UltraScale+. The ports are in the vendor's order.

module GND (output G);
    assign G = 1'b0;
endmodule

module VCC (output P);
    assign P = 1'b1;
endmodule

module INV (output O, input I);
    assign O = !I;
endmodule

module PULLUP (output O);
    pullup (O);
endmodule

module PULLDOWN (output O);
    pulldown (O);
endmodule

// Also IBUFG OBUF
module IBUF #(
    parameter CAPACITANCE = "", CCIO_EN = "", DIFF_TERM = "", DQS_BIAS = "", DRIVE = "",
        IBUF_DELAY_VALUE = "", IBUF_LOW_PWR = "", IFD_DELAY_VALUE = "", IOSTANDARD = "", SLEW = ""
) (output O, input I);
    assign O = I;
endmodule

module OBUFT #(
    parameter CAPACITANCE = "", CCIO_EN = "", DIFF_TERM = "", DQS_BIAS = "", DRIVE = "",
        IBUF_DELAY_VALUE = "", IBUF_LOW_PWR = "", IFD_DELAY_VALUE = "", IOSTANDARD = "", SLEW = ""
) (output O, input I, T);
    assign O = T ? 1'bz : I;
endmodule

module IOBUF #(
    parameter CAPACITANCE = "", CCIO_EN = "", DIFF_TERM = "", DQS_BIAS = "", DRIVE = "",
        IBUF_DELAY_VALUE = "", IBUF_LOW_PWR = "", IFD_DELAY_VALUE = "", IOSTANDARD = "", SLEW = ""
) (output O, inout IO, input I, T);
    assign IO = T ? 1'bz : I, O = IO;
endmodule

// Also IBUFGDS
module IBUFDS #(
    parameter CAPACITANCE = "", CCIO_EN = "", DIFF_TERM = "", DQS_BIAS = "", DRIVE = "",
        IBUF_DELAY_VALUE = "", IBUF_LOW_PWR = "", IFD_DELAY_VALUE = "", IOSTANDARD = "", SLEW = ""
) (output O, input I, IB);
    assign O = I;
endmodule

// Also IBUFGDS_DIFF_OUT
module IBUFDS_DIFF_OUT #(
    parameter CAPACITANCE = "", CCIO_EN = "", DIFF_TERM = "", DQS_BIAS = "", DRIVE = "",
        IBUF_DELAY_VALUE = "", IBUF_LOW_PWR = "", IFD_DELAY_VALUE = "", IOSTANDARD = "", SLEW = ""
) (output O, OB, input I, IB);
    assign O = I, OB = !I;
endmodule

module OBUFDS #(
    parameter CAPACITANCE = "", CCIO_EN = "", DIFF_TERM = "", DQS_BIAS = "", DRIVE = "",
        IBUF_DELAY_VALUE = "", IBUF_LOW_PWR = "", IFD_DELAY_VALUE = "", IOSTANDARD = "", SLEW = ""
) (output O, OB, input I);
    assign O = I, OB = !I;
endmodule

module OBUFTDS #(
    parameter CAPACITANCE = "", CCIO_EN = "", DIFF_TERM = "", DQS_BIAS = "", DRIVE = "",
        IBUF_DELAY_VALUE = "", IBUF_LOW_PWR = "", IFD_DELAY_VALUE = "", IOSTANDARD = "", SLEW = ""
) (output O, OB, input I, T);
    assign O = T ? 1'bz : I, OB = T ? 1'bz : !I;
endmodule

module IOBUFDS #(
    parameter CAPACITANCE = "", CCIO_EN = "", DIFF_TERM = "", DQS_BIAS = "", DRIVE = "",
        IBUF_DELAY_VALUE = "", IBUF_LOW_PWR = "", IFD_DELAY_VALUE = "", IOSTANDARD = "", SLEW = ""
) (output O, inout IO, IOB, input I, T);
    assign IO = T ? 1'bz : I, IOB = T ? 1'bz : !I, O = IO;
endmodule

// Also BUFH BUFIO BUFMR
module BUFG (output O, input I);
    assign O = I;
endmodule

// Also BUFHCE BUFMRCE
module BUFGCE #(
    parameter CE_TYPE = "SYNC", SIM_DEVICE = "", STARTUP_SYNC = "",
    parameter [0:0] INIT_OUT = 1'b0, IS_CE_INVERTED = 1'b0, IS_I_INVERTED = 1'b0
) (output O, input tri1 CE, input I);
    wire clock = I ^ IS_I_INVERTED, enable = CE ^ IS_CE_INVERTED;
    wire gated;
    reg [2:0] stages = 3'd0;
    always @(posedge clock) stages <= {stages[1:0], enable};
    twoflop_clock_gate #(INIT_OUT) gate (clock, CE_TYPE == "HARDSYNC" ? stages[2] : enable, gated);
    assign O = CE_TYPE != "ASYNC" ? gated : enable ? clock : INIT_OUT;
endmodule

module BUFGCE_1 (output O, input tri1 CE, input I);
    twoflop_clock_gate #(1'b1) gate (I, CE, O);
endmodule

module BUFGCTRL #(
    parameter PRESELECT_I0 = "FALSE", PRESELECT_I1 = "FALSE", SIM_DEVICE = "", STARTUP_SYNC = "",
    parameter [0:0] INIT_OUT = 1'b0, IS_CE0_INVERTED = 1'b0, IS_CE1_INVERTED = 1'b0,
        IS_I0_INVERTED = 1'b0, IS_I1_INVERTED = 1'b0, IS_S0_INVERTED = 1'b0, IS_S1_INVERTED = 1'b0,
        IS_IGNORE0_INVERTED = 1'b0, IS_IGNORE1_INVERTED = 1'b0
) (output O, input CE0, CE1, I0, I1, input tri0 IGNORE0, IGNORE1, input S0, S1);
    wire out;
    twoflop_clock_mux #(2, {PRESELECT_I1 == "TRUE", PRESELECT_I0 == "TRUE"}) mux (
        {I1 ^ IS_I1_INVERTED ^ INIT_OUT, I0 ^ IS_I0_INVERTED ^ INIT_OUT},
        {S1 ^ IS_S1_INVERTED, S0 ^ IS_S0_INVERTED},
        {CE1 ^ IS_CE1_INVERTED, CE0 ^ IS_CE0_INVERTED},
        {IGNORE1 ^ IS_IGNORE1_INVERTED, IGNORE0 ^ IS_IGNORE0_INVERTED},
        out
    );
    assign O = out ^ INIT_OUT;
endmodule

module BUFGMUX #(parameter CLK_SEL_TYPE = "SYNC") (output O, input I0, I1, S);
    twoflop_clock_mux #(2, 2'b01) mux ({I1, I0}, 2'b11, {S, !S}, {2{CLK_SEL_TYPE == "ASYNC"}}, O);
endmodule

module BUFGMUX_1 #(parameter CLK_SEL_TYPE = "SYNC") (output O, input I0, I1, S);
    wire out;
    twoflop_clock_mux #(2, 2'b01) mux (
        {!I1, !I0}, 2'b11, {S, !S}, {2{CLK_SEL_TYPE == "ASYNC"}}, out
    );
    assign O = !out;
endmodule

module BUFGMUX_CTRL (output O, input I0, I1, S);
    twoflop_clock_mux #(2, 2'b01) mux ({I1, I0}, {S, !S}, 2'b11, 2'b00, O);
endmodule

module BUFR #(parameter BUFR_DIVIDE = "BYPASS", SIM_DEVICE = "") (
    output O, input tri1 CE, input tri0 CLR, input I
);
    if (BUFR_DIVIDE == "BYPASS") assign O = I;
    else twoflop_clock_divider #(2 * (BUFR_DIVIDE - "0")) divider (I & CE, CLR, O);
endmodule

module BUFGCE_DIV #(
    parameter BUFGCE_DIVIDE = 1, CE_TYPE = "SYNC", HARDSYNC_CLR = "FALSE",
    parameter SIM_DEVICE = "", STARTUP_SYNC = "",
    parameter [0:0] IS_CE_INVERTED = 1'b0, IS_CLR_INVERTED = 1'b0, IS_I_INVERTED = 1'b0
) (output O, input tri1 CE, input tri0 CLR, input I);
    wire clear = CLR ^ IS_CLR_INVERTED;
    wire gated;
    twoflop_clock_gate gate (I ^ IS_I_INVERTED, CE ^ IS_CE_INVERTED && !clear, gated);
    twoflop_clock_divider #(2 * BUFGCE_DIVIDE) divider (gated, clear, O);
    twoflop_unmodelled #("HARDSYNC") hard (CE_TYPE != "SYNC" || HARDSYNC_CLR != "FALSE");
endmodule

module FDRE #(
    parameter [0:0] INIT = 1'b0, IS_C_INVERTED = 1'b0, IS_D_INVERTED = 1'b0, IS_R_INVERTED = 1'b0
) (output reg Q = INIT, input C, CE, D, R);
    wire clock = C ^ IS_C_INVERTED, active = R ^ IS_R_INVERTED;
    always @(posedge clock)
        if (active) Q <= 1'b0; else if (CE) Q <= D ^ IS_D_INVERTED;
endmodule

module FDRE_1 #(parameter [0:0] INIT = 1'b0) (output reg Q = INIT, input C, CE, D, R);
    always @(negedge C) if (R) Q <= 1'b0; else if (CE) Q <= D;
endmodule

module FDSE #(
    parameter [0:0] INIT = 1'b1, IS_C_INVERTED = 1'b0, IS_D_INVERTED = 1'b0, IS_S_INVERTED = 1'b0
) (output reg Q = INIT, input C, CE, D, S);
    wire clock = C ^ IS_C_INVERTED, active = S ^ IS_S_INVERTED;
    always @(posedge clock)
        if (active) Q <= 1'b1; else if (CE) Q <= D ^ IS_D_INVERTED;
endmodule

module FDSE_1 #(parameter [0:0] INIT = 1'b1) (output reg Q = INIT, input C, CE, D, S);
    always @(negedge C) if (S) Q <= 1'b1; else if (CE) Q <= D;
endmodule

module FDCE #(
    parameter [0:0] INIT = 1'b0, IS_C_INVERTED = 1'b0, IS_D_INVERTED = 1'b0, IS_CLR_INVERTED = 1'b0
) (output reg Q = INIT, input C, CE, CLR, D);
    wire clock = C ^ IS_C_INVERTED, active = CLR ^ IS_CLR_INVERTED;
    always @(posedge clock, posedge active)
        if (active) Q <= 1'b0; else if (CE) Q <= D ^ IS_D_INVERTED;
endmodule

module FDCE_1 #(parameter [0:0] INIT = 1'b0) (output reg Q = INIT, input C, CE, CLR, D);
    always @(negedge C, posedge CLR) if (CLR) Q <= 1'b0; else if (CE) Q <= D;
endmodule

module FDPE #(
    parameter [0:0] INIT = 1'b1, IS_C_INVERTED = 1'b0, IS_D_INVERTED = 1'b0, IS_PRE_INVERTED = 1'b0
) (output reg Q = INIT, input C, CE, D, PRE);
    wire clock = C ^ IS_C_INVERTED, active = PRE ^ IS_PRE_INVERTED;
    always @(posedge clock, posedge active)
        if (active) Q <= 1'b1; else if (CE) Q <= D ^ IS_D_INVERTED;
endmodule

module FDPE_1 #(parameter [0:0] INIT = 1'b1) (output reg Q = INIT, input C, CE, D, PRE);
    always @(negedge C, posedge PRE) if (PRE) Q <= 1'b1; else if (CE) Q <= D;
endmodule

module LDCE #(
    parameter [0:0] INIT = 1'b0, IS_G_INVERTED = 1'b0, IS_CLR_INVERTED = 1'b0
) (output reg Q = INIT, input CLR, D, G, GE);
    always @* if (CLR ^ IS_CLR_INVERTED) Q <= 1'b0; else if (GE && G ^ IS_G_INVERTED) Q <= D;
endmodule

module LDPE #(
    parameter [0:0] INIT = 1'b1, IS_G_INVERTED = 1'b0, IS_PRE_INVERTED = 1'b0
) (output reg Q = INIT, input D, G, GE, PRE);
    always @* if (PRE ^ IS_PRE_INVERTED) Q <= 1'b1; else if (GE && G ^ IS_G_INVERTED) Q <= D;
endmodule

module IDDR #(
    parameter DDR_CLK_EDGE = "OPPOSITE_EDGE", SRTYPE = "SYNC",
    parameter [0:0] INIT_Q1 = 1'b0, INIT_Q2 = 1'b0, IS_C_INVERTED = 1'b0, IS_D_INVERTED = 1'b0
) (output Q1, Q2, input C, input tri1 CE, input D, input tri0 R, S);
    wire clock = C ^ IS_C_INVERTED;
    wire first, second, first_held, second_held;
    twoflop_ddr_input #(INIT_Q1, INIT_Q2, SRTYPE == "ASYNC") ddr (
        clock, !clock, CE, R, S, D ^ IS_D_INVERTED, first, second, first_held, second_held
    );
    assign Q1 = DDR_CLK_EDGE == "SAME_EDGE_PIPELINED" ? first_held : first;
    assign Q2 = DDR_CLK_EDGE == "OPPOSITE_EDGE" ? second : second_held;
endmodule

module IDDRE1 #(
    parameter DDR_CLK_EDGE = "OPPOSITE_EDGE",
    parameter [0:0] IS_C_INVERTED = 1'b0, IS_CB_INVERTED = 1'b0
) (output Q1, Q2, input C, CB, D, input tri0 R);
    wire first, second, first_held, second_held;
    twoflop_ddr_input ddr (
        C ^ IS_C_INVERTED, CB ^ IS_CB_INVERTED, 1'b1, R, 1'b0, D,
        first, second, first_held, second_held
    );
    assign Q1 = DDR_CLK_EDGE == "SAME_EDGE_PIPELINED" ? first_held : first;
    assign Q2 = DDR_CLK_EDGE == "OPPOSITE_EDGE" ? second : second_held;
endmodule

module IDDR2 #(
    parameter DDR_ALIGNMENT = "NONE", SRTYPE = "SYNC",
    parameter [0:0] INIT_Q0 = 1'b0, INIT_Q1 = 1'b0
) (output Q0, Q1, input C0, C1, input tri1 CE, input D, input tri0 R, S);
    wire first, second, first_held, second_held;
    twoflop_flip_flop #(INIT_Q0, SRTYPE == "ASYNC")
        rise (C0, CE, R, S, D, first), rise_held (C1, CE, R, S, first, first_held);
    twoflop_flip_flop #(INIT_Q1, SRTYPE == "ASYNC")
        fall (C1, CE, R, S, D, second), fall_held (C0, CE, R, S, second, second_held);
    assign Q0 = DDR_ALIGNMENT == "C1" ? first_held : first;
    assign Q1 = DDR_ALIGNMENT == "C0" ? second_held : second;
endmodule

module ODDR #(
    parameter DDR_CLK_EDGE = "OPPOSITE_EDGE", SRTYPE = "SYNC",
    parameter [0:0] INIT = 1'b0, IS_C_INVERTED = 1'b0, IS_D1_INVERTED = 1'b0, IS_D2_INVERTED = 1'b0
) (output Q, input C, input tri1 CE, input D1, D2, input tri0 R, S);
    wire clock = C ^ IS_C_INVERTED, second = D2 ^ IS_D2_INVERTED;
    wire held;
    twoflop_flip_flop #(INIT, SRTYPE == "ASYNC")
        hold (clock, 1'b1, R, S, CE ? second : ddr.low, held);
    twoflop_ddr_output #(INIT, SRTYPE == "ASYNC") ddr (
        clock, !clock, CE, R, S, D1 ^ IS_D1_INVERTED, DDR_CLK_EDGE == "SAME_EDGE" ? held : second, Q
    );
endmodule

module ODDRE1 #(
    parameter SIM_DEVICE = "",
    parameter [0:0] SRVAL = 1'b0, IS_C_INVERTED = 1'b0, IS_D1_INVERTED = 1'b0, IS_D2_INVERTED = 1'b0
) (output Q, input C, D1, D2, input tri0 SR);
    wire clock = C ^ IS_C_INVERTED;
    wire held;
    reg [2:0] recent = 3'd0; // a reset lasts for three more cycles
    always @(posedge clock) recent <= {recent[1:0], SR};
    wire active = SR || |recent, reset = active && !SRVAL, set = active && SRVAL;
    twoflop_flip_flop #(SRVAL, 1'b1) hold (clock, 1'b1, reset, set, D2 ^ IS_D2_INVERTED, held);
    twoflop_ddr_output #(SRVAL, 1'b1) ddr (
        clock, !clock, 1'b1, reset, set, D1 ^ IS_D1_INVERTED, held, Q
    );
endmodule

module ODDR2 #(parameter DDR_ALIGNMENT = "NONE", SRTYPE = "SYNC", parameter [0:0] INIT = 1'b0) (
    output Q, input C0, C1, input tri1 CE, input D0, D1, input tri0 R, S
);
    wire first, second;
    twoflop_flip_flop #(INIT, SRTYPE == "ASYNC")
        hold_first (C1, CE, R, S, D0, first), hold_second (C0, CE, R, S, D1, second);
    twoflop_ddr_output #(INIT, SRTYPE == "ASYNC") ddr (
        C0, C1, CE, R, S, DDR_ALIGNMENT == "C1" ? first : D0, DDR_ALIGNMENT == "C0" ? second : D1, Q
    );
endmodule

module IDELAYCTRL #(parameter SIM_DEVICE = "") (output RDY, input REFCLK, input tri0 RST);
    twoflop_lock lock (REFCLK, RST, RDY);
endmodule

// Also MMCME2_BASE MMCME3_ADV MMCME3_BASE MMCME4_ADV MMCME4_BASE MMCM_ADV MMCM_BASE
// Also PLLE2_ADV PLLE2_BASE PLLE3_ADV PLLE3_BASE PLLE4_ADV PLLE4_BASE PLL_BASE
module MMCME2_ADV #(
    parameter DIVCLK_DIVIDE = 1, CLKFBOUT_MULT = 5, CLKOUT4_CASCADE = "FALSE",
    parameter CLK_FEEDBACK = "CLKFBOUT",
    parameter CLKOUT0_DIVIDE = 1, CLKOUT1_DIVIDE = 1, CLKOUT2_DIVIDE = 1, CLKOUT3_DIVIDE = 1,
        CLKOUT4_DIVIDE = 1, CLKOUT5_DIVIDE = 1, CLKOUT6_DIVIDE = 1,
    parameter real CLKFBOUT_MULT_F = CLKFBOUT_MULT, CLKOUT0_DIVIDE_F = CLKOUT0_DIVIDE,
    parameter real CLKIN_PERIOD = 0.0, CLKIN1_PERIOD = CLKIN_PERIOD,
    parameter real CLKOUT0_PHASE = 0.0, CLKOUT1_PHASE = 0.0, CLKOUT2_PHASE = 0.0,
        CLKOUT3_PHASE = 0.0, CLKOUT4_PHASE = 0.0, CLKOUT5_PHASE = 0.0, CLKOUT6_PHASE = 0.0,
    parameter real CLKOUT0_DUTY_CYCLE = 0.5, CLKOUT1_DUTY_CYCLE = 0.5, CLKOUT2_DUTY_CYCLE = 0.5,
        CLKOUT3_DUTY_CYCLE = 0.5, CLKOUT4_DUTY_CYCLE = 0.5, CLKOUT5_DUTY_CYCLE = 0.5,
        CLKOUT6_DUTY_CYCLE = 0.5,
    parameter [0:0] IS_CLKINSEL_INVERTED = 1'b0, IS_PSEN_INVERTED = 1'b0,
        IS_PWRDWN_INVERTED = 1'b0, IS_RST_INVERTED = 1'b0,
    parameter BANDWIDTH = "", CLKFBOUT_PHASE = "", CLKFBOUT_USE_FINE_PS = "", CLKIN2_PERIOD = "",
        CLKOUT0_USE_FINE_PS = "", CLKOUT1_USE_FINE_PS = "", CLKOUT2_USE_FINE_PS = "",
        CLKOUT3_USE_FINE_PS = "", CLKOUT4_USE_FINE_PS = "", CLKOUT5_USE_FINE_PS = "",
        CLKOUT6_USE_FINE_PS = "", CLKOUTPHY_MODE = "", CLOCK_HOLD = "", COMPENSATION = "",
        IS_CLKFBIN_INVERTED = "", IS_CLKIN_INVERTED = "", IS_CLKIN1_INVERTED = "",
        IS_CLKIN2_INVERTED = "", IS_PSINCDEC_INVERTED = "", REF_JITTER = "", REF_JITTER1 = "",
        REF_JITTER2 = "", RESET_ON_LOSS_OF_LOCK = "", SS_EN = "", SS_MODE = "", SS_MOD_PERIOD = "",
        STARTUP_WAIT = ""
) (
    output CLKOUT0, CLKOUT1, CLKOUT2, CLKOUT3, CLKOUT4, CLKOUT5, CLKOUT6, CLKFBOUT, LOCKED,
    output CLKOUT0B, CLKOUT1B, CLKOUT2B, CLKOUT3B, CLKFBOUTB, CLKOUTPHY,
    output CLKINSTOPPED, CLKFBSTOPPED, DRDY, PSDONE, CDDCDONE, output [15:0] DO,
    input tri0 CLKIN, CLKIN1, RST, PWRDWN, DEN, PSEN, CLKOUTPHYEN, input tri1 CLKINSEL,
    input CLKIN2, CLKFBIN, DCLK, DWE, PSCLK, PSINCDEC, CDDCREQ, input [6:0] DADDR, input [15:0] DI
);
    localparam real MHZ = CLKIN1_PERIOD > 0.0 ? 1000.0 / CLKIN1_PERIOD : 0.0;
    localparam real VCO =
        CLKFBOUT_MULT_F / DIVCLK_DIVIDE * (CLK_FEEDBACK == "CLKOUT0" ? CLKOUT0_DIVIDE_F : 1.0);
    localparam DIVIDE4 = CLKOUT4_DIVIDE * (CLKOUT4_CASCADE == "TRUE" ? CLKOUT6_DIVIDE : 1);
    wire reference = CLKIN | CLKIN1;
    twoflop_clock #(VCO / CLKOUT0_DIVIDE_F, CLKOUT0_PHASE, MHZ) out0 (reference, CLKOUT0);
    twoflop_clock #(VCO / CLKOUT1_DIVIDE, CLKOUT1_PHASE, MHZ) out1 (reference, CLKOUT1);
    twoflop_clock #(VCO / CLKOUT2_DIVIDE, CLKOUT2_PHASE, MHZ) out2 (reference, CLKOUT2);
    twoflop_clock #(VCO / CLKOUT3_DIVIDE, CLKOUT3_PHASE, MHZ) out3 (reference, CLKOUT3);
    twoflop_clock #(VCO / DIVIDE4, CLKOUT4_PHASE, MHZ) out4 (reference, CLKOUT4);
    twoflop_clock #(VCO / CLKOUT5_DIVIDE, CLKOUT5_PHASE, MHZ) out5 (reference, CLKOUT5);
    twoflop_clock #(VCO / CLKOUT6_DIVIDE, CLKOUT6_PHASE, MHZ) out6 (reference, CLKOUT6);
    twoflop_clock #(VCO / CLKFBOUT_MULT_F, 0.0, MHZ) feedback (reference, CLKFBOUT);
    assign CLKOUT0B = !CLKOUT0, CLKOUT1B = !CLKOUT1, CLKOUT2B = !CLKOUT2, CLKOUT3B = !CLKOUT3;
    assign CLKFBOUTB = !CLKFBOUT;
    assign {CLKOUTPHY, CLKINSTOPPED, CLKFBSTOPPED, DRDY, PSDONE, CDDCDONE, DO} = 22'd0;
    twoflop_lock lock (reference, RST ^ IS_RST_INVERTED || PWRDWN ^ IS_PWRDWN_INVERTED, LOCKED);
    twoflop_unmodelled #("reconfiguration") drp (DEN);
    twoflop_unmodelled #("dynamic phase shifts") shift (PSEN ^ IS_PSEN_INVERTED);
    twoflop_unmodelled #("CLKIN2") second (CLKINSEL == IS_CLKINSEL_INVERTED);
    twoflop_unmodelled #("CLKOUTPHY") phy (CLKOUTPHYEN);
    twoflop_unmodelled #("duty cycles other than a half") duty (
        CLKOUT0_DUTY_CYCLE != 0.5 || CLKOUT1_DUTY_CYCLE != 0.5 || CLKOUT2_DUTY_CYCLE != 0.5
        || CLKOUT3_DUTY_CYCLE != 0.5 || CLKOUT4_DUTY_CYCLE != 0.5 || CLKOUT5_DUTY_CYCLE != 0.5
        || CLKOUT6_DUTY_CYCLE != 0.5
    );
endmodule

module DCM_SP #(
    parameter real CLKIN_PERIOD = 0.0, CLKDV_DIVIDE = 2.0,
    parameter CLKFX_DIVIDE = 1, CLKFX_MULTIPLY = 4, CLKIN_DIVIDE_BY_2 = "FALSE",
    parameter CLKOUT_PHASE_SHIFT = "", CLK_FEEDBACK = "", DESKEW_ADJUST = "",
        DFS_FREQUENCY_MODE = "", DLL_FREQUENCY_MODE = "", DSS_MODE = "",
        DUTY_CYCLE_CORRECTION = "", FACTORY_JF = "", PHASE_SHIFT = "", STARTUP_WAIT = ""
) (
    output CLK0, CLK180, CLK270, CLK2X, CLK2X180, CLK90, CLKDV, CLKFX, CLKFX180, LOCKED, PSDONE,
    output [7:0] STATUS, input CLKFB, CLKIN, DSSEN, PSCLK, input tri0 PSEN, PSINCDEC, RST
);
    localparam real MHZ = CLKIN_PERIOD > 0.0 ? 1000.0 / CLKIN_PERIOD : 0.0;
    localparam real BASE = CLKIN_DIVIDE_BY_2 == "TRUE" ? 0.5 : 1.0;
    twoflop_clock #(BASE, 0.0, MHZ) out0 (CLKIN, CLK0);
    twoflop_clock #(BASE, 90.0, MHZ) out90 (CLKIN, CLK90);
    twoflop_clock #(2.0 * BASE, 0.0, MHZ) doubled (CLKIN, CLK2X);
    twoflop_clock #(BASE / CLKDV_DIVIDE, 0.0, MHZ) divided (CLKIN, CLKDV);
    twoflop_clock #(BASE * CLKFX_MULTIPLY / CLKFX_DIVIDE, 0.0, MHZ) synthesized (CLKIN, CLKFX);
    assign CLK180 = !CLK0, CLK270 = !CLK90, CLK2X180 = !CLK2X, CLKFX180 = !CLKFX;
    assign {PSDONE, STATUS} = 9'd0;
    twoflop_lock lock (CLKIN, RST, LOCKED);
    twoflop_unmodelled #("dynamic phase shifts") shift (PSEN);
endmodule
