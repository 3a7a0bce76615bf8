// A block RAM of 2,048 bytes with two ports, as ECP5 and Gowin chips have it. Yosys has no model of
// either. This one has the modes that Yosys uses: no output register, and rising edges.

// A cell has 64 parameters for its contents, named with two hexadecimal digits.
`define EACH16(f, p) `f(p``F), `f(p``E), `f(p``D), `f(p``C), `f(p``B), `f(p``A), `f(p``9), \
    `f(p``8), `f(p``7), `f(p``6), `f(p``5), `f(p``4), `f(p``3), `f(p``2), `f(p``1), `f(p``0)
`define EACH64(f, p) `EACH16(f, p``3), `EACH16(f, p``2), `EACH16(f, p``1), `EACH16(f, p``0)
`define NAMED(name) name
`define ZERO(name) name = 0

module twoflop_block_ram #(
    parameter BYTE = 9,
    parameter PAIR = 2 * BYTE,  // how far apart two pairs of bytes are in INIT
    parameter [20479:0] INIT = 0,
    parameter WIDTH_A = 1, WIDTH_B = 1,
    parameter MODE_A = 0, MODE_B = 0,  // a write shows: 0, no change; 1, the new word; 2, the old
    parameter ASYNC_RESET = 0
) (
    input [1:0] clock, enable, write, reset,  // port A has the low half of each
    input [27:0] address,
    input [71:0] data,
    output reg [71:0] q = 0
);
    reg [BYTE-1:0] bytes[0:2047];
    integer index;
    initial
        for (index = 0; index < 2048; index = index + 1)
            bytes[index] = INIT[index / 2 * PAIR + index % 2 * BYTE +: BYTE];

    genvar port;
    for (port = 0; port < 2; port = port + 1) begin : ports
        localparam WIDTH = port ? WIDTH_B : WIDTH_A;
        localparam MODE = port ? MODE_B : MODE_A;
        localparam COUNT = WIDTH > BYTE ? WIDTH / BYTE : 1;
        localparam PART = WIDTH > BYTE ? BYTE : WIDTH;

        // An address counts bits, eight to a byte. A port of several bytes has their write enables
        // in the bits that it does not need.
        wire [13:0] at = address[14 * port +: 14];
        wire [10:0] first = at[13:3] & ~(COUNT - 1);
        wire [2:0] offset = WIDTH < 8 ? at[2:0] & ~(WIDTH - 1) : 0;
        wire [3:0] written = !write[port] ? 0 : COUNT > 1 ? at[3:0] : 1;
        wire clear = ASYNC_RESET && reset[port];

        integer n, k;
        always @(posedge clock[port])
            for (n = 0; n < COUNT; n = n + 1)
                if (enable[port] && written[n])
                    bytes[first + n][offset +: PART] <= data[36 * port + n * PART +: PART];

        always @(posedge clock[port] or posedge clear)
            if (clear || reset[port]) q[36 * port +: 36] <= 0;
            else if (enable[port] && !(write[port] && MODE == 0))
                for (k = 0; k < COUNT; k = k + 1)
                    q[36 * port + k * PART +: PART] <= written[k] && MODE == 1
                        ? data[36 * port + k * PART +: PART]
                        : bytes[first + k][offset +: PART];
    end
endmodule
