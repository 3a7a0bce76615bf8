// Gowin's block RAMs, of which Yosys has no model, in the modes that it uses. After block_ram.v.
// Each kind comes with bytes of eight bits and of nine.

`define CONTENTS(bits) \
    parameter [32*bits-1:0] `EACH64(ZERO, INIT_RAM_); \
    parameter RESET_MODE = "SYNC"; \
    wire [71:0] q;
`define COMMON(bits) \
    .BYTE(bits), .INIT({`EACH64(NAMED, INIT_RAM_)}), .ASYNC_RESET(RESET_MODE == "ASYNC")

`define SINGLE_PORT(name, bits) \
module name ( \
    input CLK, CE, OCE, WRE, RESET, input [2:0] BLKSEL, input [13:0] AD, \
    input [4*bits-1:0] DI, output [4*bits-1:0] DO \
); \
    `CONTENTS(bits) \
    parameter BIT_WIDTH = 4 * bits, READ_MODE = 0, WRITE_MODE = 0, BLK_SEL = 0; \
    assign DO = q; \
    twoflop_block_ram #(`COMMON(bits), .WIDTH_A(BIT_WIDTH), .MODE_A(WRITE_MODE)) ram ( \
        {1'b0, CLK}, {1'b0, CE}, {1'b0, WRE}, {1'b0, RESET}, {14'b0, AD}, 72'b0 | DI, q \
    ); \
endmodule

`define WRITE_AND_READ_PORT(name, bits) \
module name ( \
    input CLKA, CLKB, CEA, CEB, OCE, RESETA, RESETB, input [2:0] BLKSELA, BLKSELB, \
    input [13:0] ADA, ADB, input [4*bits-1:0] DI, output [4*bits-1:0] DO \
); \
    `CONTENTS(bits) \
    parameter BIT_WIDTH_0 = 4 * bits, BIT_WIDTH_1 = 4 * bits; \
    parameter READ_MODE = 0, BLK_SEL_0 = 0, BLK_SEL_1 = 0; \
    assign DO = q[71:36]; \
    twoflop_block_ram #(`COMMON(bits), .WIDTH_A(BIT_WIDTH_0), .WIDTH_B(BIT_WIDTH_1)) ram ( \
        {CLKB, CLKA}, {CEB, CEA}, 2'b01, {RESETB, RESETA}, {ADB, ADA}, 72'b0 | DI, q \
    ); \
endmodule

`define DUAL_PORT(name, bits) \
module name ( \
    input CLKA, CLKB, CEA, CEB, OCEA, OCEB, WREA, WREB, RESETA, RESETB, \
    input [2:0] BLKSELA, BLKSELB, input [13:0] ADA, ADB, \
    input [2*bits-1:0] DIA, DIB, output [2*bits-1:0] DOA, DOB \
); \
    `CONTENTS(bits) \
    parameter BIT_WIDTH_0 = 2 * bits, BIT_WIDTH_1 = 2 * bits, WRITE_MODE0 = 0, WRITE_MODE1 = 0; \
    parameter READ_MODE0 = 0, READ_MODE1 = 0, BLK_SEL_0 = 0, BLK_SEL_1 = 0; \
    assign DOA = q[35:0], DOB = q[71:36]; \
    twoflop_block_ram #( \
        `COMMON(bits), .WIDTH_A(BIT_WIDTH_0), .WIDTH_B(BIT_WIDTH_1), \
        .MODE_A(WRITE_MODE0), .MODE_B(WRITE_MODE1) \
    ) ram ( \
        {CLKB, CLKA}, {CEB, CEA}, {WREB, WREA}, {RESETB, RESETA}, {ADB, ADA}, \
        {36'b0 | DIB, 36'b0 | DIA}, q \
    ); \
endmodule

`SINGLE_PORT(SP, 8)
`SINGLE_PORT(SPX9, 9)
`WRITE_AND_READ_PORT(SDPB, 8)
`WRITE_AND_READ_PORT(SDPX9B, 9)
`DUAL_PORT(DPB, 8)
`DUAL_PORT(DPX9B, 9)
