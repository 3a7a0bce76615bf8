// The ECP5 cells of which Yosys has no model, in the modes that it uses. After block_ram.v.

`define PINS10(p) p``9, p``8, p``7, p``6, p``5, p``4, p``3, p``2, p``1, p``0
`define PINS14(p) p``13, p``12, p``11, p``10, `PINS10(p)
`define PINS18(p) p``17, p``16, p``15, p``14, `PINS14(p)
`define PINS36(p) p``35, p``34, p``33, p``32, p``31, p``30, `PINS10(p``2), `PINS10(p``1), `PINS10(p)
`define MODE(name) (name == "WRITETHROUGH" ? 1 : name == "READBEFOREWRITE" ? 2 : 0)

module DP16KD (
    input `PINS18(DIA), `PINS14(ADA), CEA, OCEA, CLKA, WEA, RSTA, CSA2, CSA1, CSA0,
    input `PINS18(DIB), `PINS14(ADB), CEB, OCEB, CLKB, WEB, RSTB, CSB2, CSB1, CSB0,
    output `PINS18(DOA), `PINS18(DOB)
);
    parameter [319:0] `EACH64(ZERO, INITVAL_);
    parameter DATA_WIDTH_A = 18, DATA_WIDTH_B = 18;
    parameter WRITEMODE_A = "NORMAL", WRITEMODE_B = "NORMAL", RESETMODE = "SYNC";
    parameter REGMODE_A = "NOREG", REGMODE_B = "NOREG", CSDECODE_A = "0b000", CSDECODE_B = "0b000";
    parameter CLKAMUX = "CLKA", CLKBMUX = "CLKB", ASYNC_RESET_RELEASE = "SYNC", GSR = "ENABLED";

    // A port of 36 bits has the data pins of both.
    wire [71:0] q;
    assign {`PINS18(DOB), `PINS18(DOA)} = DATA_WIDTH_B == 36 ? q[71:36] : {q[53:36], q[17:0]};
    twoflop_block_ram #(
        .PAIR(20), .INIT({`EACH64(NAMED, INITVAL_)}), .ASYNC_RESET(RESETMODE == "ASYNC"),
        .WIDTH_A(DATA_WIDTH_A), .WIDTH_B(DATA_WIDTH_B),
        .MODE_A(`MODE(WRITEMODE_A)), .MODE_B(`MODE(WRITEMODE_B))
    ) ram (
        {CLKB ^ (CLKBMUX == "INV"), CLKA ^ (CLKAMUX == "INV")},
        {CEB, CEA}, {WEB, WEA}, {RSTB, RSTA}, {`PINS14(ADB), `PINS14(ADA)},
        {18'b0, `PINS18(DIB), `PINS18(DIB), `PINS18(DIA)}, q
    );
endmodule

module MULT18X18D (
    input `PINS18(A), `PINS18(B), `PINS18(C), SIGNEDA, SIGNEDB, SOURCEA, SOURCEB,
    output `PINS36(P)
);
    assign {`PINS36(P)} = {{18{SIGNEDA & A17}}, `PINS18(A)} * {{18{SIGNEDB & B17}}, `PINS18(B)};
endmodule
