// PicoRV32 with a RAM and a console. The program starts at address 0 and ends with `ebreak`.
module computer #(
    parameter WORDS = 1024,  // of RAM; a power of two
    parameter MULDIV = 0     // 1: with the M extension
) (
    input clk,
    output halted,
    output reg [31:0] console = 0  // the last four characters written, the newest lowest
);
    localparam CONSOLE = 32'h1000_0000;

    reg [1:0] age = 0;
    wire running = &age;
    always @(posedge clk) if (!running) age <= age + 1;

    wire valid;
    wire [31:0] address, written;
    wire [3:0] strobes;
    reg ready = 0;
    reg [31:0] read = 0;

    picorv32 #(.ENABLE_MUL(MULDIV), .ENABLE_DIV(MULDIV)) cpu (
        .clk(clk), .resetn(running), .trap(halted),
        .mem_valid(valid), .mem_ready(ready), .mem_addr(address),
        .mem_wdata(written), .mem_wstrb(strobes), .mem_rdata(read),
        .pcpi_wr(1'b0), .pcpi_rd(32'b0), .pcpi_wait(1'b0), .pcpi_ready(1'b0), .irq(32'b0)
    );

    reg [31:0] ram [0:WORDS-1];
    wire [$clog2(WORDS)-1:0] word = address >> 2;
    wire start = running && valid && !ready;
    integer part;

    always @(posedge clk) begin
        ready <= start;
        if (start && address == CONSOLE) begin
            if (strobes[0]) console <= {console[23:0], written[7:0]};
        end else if (start) begin
            read <= ram[word];
            for (part = 0; part < 4; part = part + 1)
                if (strobes[part]) ram[word][8*part +: 8] <= written[8*part +: 8];
        end
    end

`ifdef PROGRAM
    initial $readmemh(`PROGRAM, ram);
`endif
endmodule
