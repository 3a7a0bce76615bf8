// Lattice's cells for the iCE40.

module SB_GB (input USER_SIGNAL_TO_GLOBAL_BUFFER, output GLOBAL_BUFFER_OUTPUT);
    assign GLOBAL_BUFFER_OUTPUT = USER_SIGNAL_TO_GLOBAL_BUFFER;
endmodule

// Also SB_GB_IO
module SB_IO #(
    parameter [5:0] PIN_TYPE = 6'd0, parameter [0:0] PULLUP = 1'b0, NEG_TRIGGER = 1'b0,
    parameter IO_STANDARD = ""
) (
    inout PACKAGE_PIN, output D_IN_0, D_IN_1, GLOBAL_BUFFER_OUTPUT, input tri1 CLOCK_ENABLE,
    input tri0 LATCH_INPUT_VALUE, INPUT_CLK, OUTPUT_CLK, OUTPUT_ENABLE, D_OUT_0, D_OUT_1
);
    wire value, enable;
    twoflop_ice40_io #(PIN_TYPE, NEG_TRIGGER) io (
        PACKAGE_PIN, LATCH_INPUT_VALUE, CLOCK_ENABLE, INPUT_CLK, OUTPUT_CLK, OUTPUT_ENABLE,
        D_OUT_0, D_OUT_1, D_IN_0, D_IN_1, value, enable
    );
    if (PIN_TYPE[5:4] != 2'b00) assign PACKAGE_PIN = enable ? value : 1'bz;
    if (PULLUP) pullup (PACKAGE_PIN);
    assign GLOBAL_BUFFER_OUTPUT = PACKAGE_PIN;
endmodule

module SB_IO_OD #(parameter [5:0] PIN_TYPE = 6'd0, parameter [0:0] NEG_TRIGGER = 1'b0) (
    inout PACKAGEPIN, output DIN0, DIN1, input tri1 CLOCKENABLE,
    input tri0 LATCHINPUTVALUE, INPUTCLK, OUTPUTCLK, OUTPUTENABLE, DOUT0, DOUT1
);
    wire value, enable;
    twoflop_ice40_io #(PIN_TYPE, NEG_TRIGGER) io (
        PACKAGEPIN, LATCHINPUTVALUE, CLOCKENABLE, INPUTCLK, OUTPUTCLK, OUTPUTENABLE,
        DOUT0, DOUT1, DIN0, DIN1, value, enable
    );
    if (PIN_TYPE[5:4] != 2'b00) assign PACKAGEPIN = enable && !value ? 1'b0 : 1'bz;
endmodule

module SB_RGBA_DRV #(
    parameter CURRENT_MODE = "", RGB0_CURRENT = "", RGB1_CURRENT = "", RGB2_CURRENT = ""
) (input CURREN, RGBLEDEN, RGB0PWM, RGB1PWM, RGB2PWM, output RGB0, RGB1, RGB2);
    wire on = CURREN && RGBLEDEN; // and a pin that sinks no current is high, through its LED
    assign RGB0 = !(on && RGB0PWM), RGB1 = !(on && RGB1PWM), RGB2 = !(on && RGB2PWM);
endmodule

module SB_DFF (output reg Q = 1'b0, input C, D);
    always @(posedge C) Q <= D;
endmodule

module SB_DFFSR (output reg Q = 1'b0, input C, R, D);
    always @(posedge C) Q <= R ? 1'b0 : D;
endmodule

module SB_DFFR (output reg Q = 1'b0, input C, R, D);
    always @(posedge C, posedge R) if (R) Q <= 1'b0; else Q <= D;
endmodule

module SB_DFFSS (output reg Q = 1'b0, input C, S, D);
    always @(posedge C) Q <= S ? 1'b1 : D;
endmodule

module SB_DFFS (output reg Q = 1'b0, input C, S, D);
    always @(posedge C, posedge S) if (S) Q <= 1'b1; else Q <= D;
endmodule

module SB_DFFE (output reg Q = 1'b0, input C, D, input tri1 E);
    always @(posedge C) if (E) Q <= D;
endmodule

module SB_DFFESR (output reg Q = 1'b0, input C, R, D, input tri1 E);
    always @(posedge C) if (E) Q <= R ? 1'b0 : D;
endmodule

module SB_DFFER (output reg Q = 1'b0, input C, R, D, input tri1 E);
    always @(posedge C, posedge R) if (R) Q <= 1'b0; else if (E) Q <= D;
endmodule

module SB_DFFESS (output reg Q = 1'b0, input C, S, D, input tri1 E);
    always @(posedge C) if (E) Q <= S ? 1'b1 : D;
endmodule

module SB_DFFES (output reg Q = 1'b0, input C, S, D, input tri1 E);
    always @(posedge C, posedge S) if (S) Q <= 1'b1; else if (E) Q <= D;
endmodule

module SB_DFFN (output reg Q = 1'b0, input C, D);
    always @(negedge C) Q <= D;
endmodule

module SB_DFFNSR (output reg Q = 1'b0, input C, R, D);
    always @(negedge C) Q <= R ? 1'b0 : D;
endmodule

module SB_DFFNR (output reg Q = 1'b0, input C, R, D);
    always @(negedge C, posedge R) if (R) Q <= 1'b0; else Q <= D;
endmodule

module SB_DFFNSS (output reg Q = 1'b0, input C, S, D);
    always @(negedge C) Q <= S ? 1'b1 : D;
endmodule

module SB_DFFNS (output reg Q = 1'b0, input C, S, D);
    always @(negedge C, posedge S) if (S) Q <= 1'b1; else Q <= D;
endmodule

module SB_DFFNE (output reg Q = 1'b0, input C, D, input tri1 E);
    always @(negedge C) if (E) Q <= D;
endmodule

module SB_DFFNESR (output reg Q = 1'b0, input C, R, D, input tri1 E);
    always @(negedge C) if (E) Q <= R ? 1'b0 : D;
endmodule

module SB_DFFNER (output reg Q = 1'b0, input C, R, D, input tri1 E);
    always @(negedge C, posedge R) if (R) Q <= 1'b0; else if (E) Q <= D;
endmodule

module SB_DFFNESS (output reg Q = 1'b0, input C, S, D, input tri1 E);
    always @(negedge C) if (E) Q <= S ? 1'b1 : D;
endmodule

module SB_DFFNES (output reg Q = 1'b0, input C, S, D, input tri1 E);
    always @(negedge C, posedge S) if (S) Q <= 1'b1; else if (E) Q <= D;
endmodule

module SB_HFOSC #(parameter CLKHF_DIV = "0b00", TRIM_EN = "") (
    output CLKHF, input tri1 CLKHFPU, CLKHFEN,
    input TRIM0, TRIM1, TRIM2, TRIM3, TRIM4, TRIM5, TRIM6, TRIM7, TRIM8, TRIM9
);
    localparam DIVIDE =
        CLKHF_DIV == "0b11" ? 8 : CLKHF_DIV == "0b10" ? 4 : CLKHF_DIV == "0b01" ? 2 : 1;
    wire running;
    twoflop_clock #(1.0 / DIVIDE, 0.0, 48.0) oscillator (1'b0, running);
    twoflop_clock_gate gate (running, CLKHFPU && CLKHFEN, CLKHF);
endmodule

module SB_LFOSC (output CLKLF, input tri1 CLKLFPU, CLKLFEN);
    wire running;
    twoflop_clock #(1.0, 0.0, 0.01) oscillator (1'b0, running);
    twoflop_clock_gate gate (running, CLKLFPU && CLKLFEN, CLKLF);
endmodule

// Also SB_PLL40_PAD SB_PLL40_2F_CORE SB_PLL40_2F_PAD SB_PLL40_2_PAD
module SB_PLL40_CORE #(
    parameter DIVR = 0, DIVF = 0, DIVQ = 0, SHIFTREG_DIV_MODE = 0, EXTERNAL_DIVIDE_FACTOR = 1,
    parameter FEEDBACK_PATH = "SIMPLE", PLLOUT_SELECT = "GENCLK",
    parameter PLLOUT_SELECT_PORTA = PLLOUT_SELECT, PLLOUT_SELECT_PORTB = "GENCLK",
    parameter DELAY_ADJUSTMENT_MODE_FEEDBACK = "", DELAY_ADJUSTMENT_MODE_RELATIVE = "",
        ENABLE_ICEGATE = "", ENABLE_ICEGATE_PORTA = "", ENABLE_ICEGATE_PORTB = "",
        FDA_FEEDBACK = "", FDA_RELATIVE = "", FILTER_RANGE = "", TEST_MODE = ""
) (
    output PLLOUTCORE, PLLOUTGLOBAL, PLLOUTCOREA, PLLOUTGLOBALA, PLLOUTCOREB, PLLOUTGLOBALB,
    output LOCK, SDO, input tri0 REFERENCECLK, PACKAGEPIN, BYPASS, LATCHINPUTVALUE,
    input tri1 RESETB, input EXTFEEDBACK, SDI, SCLK, input [7:0] DYNAMICDELAY
);
    localparam SHIFTS = SHIFTREG_DIV_MODE == 0 ? 4 : SHIFTREG_DIV_MODE == 1 ? 7 : 5;
    localparam real GENCLK = (DIVF + 1.0) / (DIVR + 1.0) * (
        FEEDBACK_PATH == "SIMPLE" ? 1.0 / (1 << DIVQ)
        : FEEDBACK_PATH == "PHASE_AND_DELAY" ? 1.0 * SHIFTS
        : FEEDBACK_PATH == "EXTERNAL" ? 1.0 * EXTERNAL_DIVIDE_FACTOR : 1.0
    );
    localparam A = PLLOUT_SELECT_PORTA, B = PLLOUT_SELECT_PORTB;
    localparam DIVIDE_A = A == "GENCLK" ? 1 : A == "GENCLK_HALF" ? 2 : SHIFTS;
    localparam DIVIDE_B = B == "GENCLK" ? 1 : B == "GENCLK_HALF" ? 2 : SHIFTS;
    localparam PASSES_REFERENCE = "SB_PLL40_CORE" == {"SB_PLL40", "_2_PAD"}; // on its first output
    wire reference = REFERENCECLK | PACKAGEPIN;
    wire a, b;
    twoflop_clock #(GENCLK / DIVIDE_A, A == "SHIFTREG_90deg" ? 90.0 : 0.0) out_a (reference, a);
    twoflop_clock #(GENCLK / DIVIDE_B, B == "SHIFTREG_90deg" ? 90.0 : 0.0) out_b (reference, b);
    assign PLLOUTCORE = BYPASS || PASSES_REFERENCE ? reference : a;
    assign PLLOUTCOREB = BYPASS ? reference : b;
    assign {PLLOUTGLOBAL, PLLOUTCOREA, PLLOUTGLOBALA} = {3{PLLOUTCORE}};
    assign PLLOUTGLOBALB = PLLOUTCOREB, SDO = 1'b0;
    twoflop_lock lock (reference, !RESETB, LOCK);
    twoflop_unmodelled #("LATCHINPUTVALUE") icegate (LATCHINPUTVALUE);
endmodule
