// PicoRV32 with 1 KiB of RAM. Its program takes 32 words from `noise`, sorts them by insertion,
// gives them out in order, and starts again. Every access takes one tick.
module sorter (
    input clk,
    input resetn,
    input [31:0] noise,
    output reg taken,  // `word` came from `noise`
    output reg given,  // `word` is the next of the sorted ones
    output reg [31:0] word,
    output [10:0] address,
    output trap
);
  localparam DATA = 512, DATA_END = DATA + 4 * 32, PORT = 1024;

  wire read, write;
  wire [31:0] next_address, write_data;
  reg [31:0] ram[0:255];
  reg [31:0] ram_word;
  assign address = next_address[10:0];

  picorv32 #(
      .ENABLE_COUNTERS(0)
  ) core (
      .clk(clk),
      .resetn(resetn),
      .trap(trap),
      .mem_ready(1'b1),
      .mem_rdata(taken ? word : ram_word),
      .mem_la_read(read),
      .mem_la_write(write),
      .mem_la_addr(next_address),
      .mem_la_wdata(write_data),
      .pcpi_wr(1'b0),
      .pcpi_rd(32'b0),
      .pcpi_wait(1'b0),
      .pcpi_ready(1'b0),
      .irq(32'b0)
  );

  wire at_port = address[10];
  always @(posedge clk) begin
    ram_word <= ram[address[9:2]];
    if (write && !at_port) ram[address[9:2]] <= write_data;
    taken <= read && at_port;
    given <= write && at_port;
    if (read && at_port) word <= noise;
    if (write && at_port) word <= write_data;
  end

  // The RV32I instructions that the program needs. A branch's distance is in instructions.
  function [31:0] addi(input [4:0] target, input [4:0] source, input [11:0] value);
    addi = {value, source, 3'b000, target, 7'b0010011};
  endfunction
  function [31:0] lw(input [4:0] target, input [11:0] offset, input [4:0] base);
    lw = {offset, base, 3'b010, target, 7'b0000011};
  endfunction
  function [31:0] sw(input [4:0] source, input [11:0] offset, input [4:0] base);
    sw = {offset[11:5], source, base, 3'b010, offset[4:0], 7'b0100011};
  endfunction
  function [31:0] branch(input [2:0] test, input [4:0] a, input [4:0] b, input [10:0] by);
    branch = {by[10], by[8:3], b, a, test, by[2:0], 1'b0, by[9], 7'b1100011};
  endfunction
  localparam EQ = 0, NE = 1, GEU = 7;
  localparam ZERO = 0, FIRST = 1, LAST = 2, NEXT = 3, HOLE = 4, KEY = 5, OTHER = 6;

  initial begin
    ram[0]  = addi(FIRST, ZERO, DATA);
    ram[1]  = addi(LAST, ZERO, DATA_END);
    // Fill.
    ram[2]  = addi(NEXT, FIRST, 0);
    ram[3]  = lw(KEY, PORT, ZERO);
    ram[4]  = sw(KEY, 0, NEXT);
    ram[5]  = addi(NEXT, NEXT, 4);
    ram[6]  = branch(NE, NEXT, LAST, -3);
    // Sort: each key leaves a hole, which moves down past the larger words.
    ram[7]  = addi(NEXT, FIRST, 4);
    ram[8]  = lw(KEY, 0, NEXT);
    ram[9]  = addi(HOLE, NEXT, 0);
    ram[10] = lw(OTHER, -4, HOLE);
    ram[11] = branch(GEU, KEY, OTHER, 4);
    ram[12] = sw(OTHER, 0, HOLE);
    ram[13] = addi(HOLE, HOLE, -4);
    ram[14] = branch(NE, HOLE, FIRST, -4);
    ram[15] = sw(KEY, 0, HOLE);
    ram[16] = addi(NEXT, NEXT, 4);
    ram[17] = branch(NE, NEXT, LAST, -9);
    // Give out.
    ram[18] = addi(NEXT, FIRST, 0);
    ram[19] = lw(KEY, 0, NEXT);
    ram[20] = sw(KEY, PORT, ZERO);
    ram[21] = addi(NEXT, NEXT, 4);
    ram[22] = branch(NE, NEXT, LAST, -3);
    ram[23] = branch(EQ, ZERO, ZERO, -21);
  end
endmodule
