// A binary count crosses, but only where the macro YOSYS is defined. Elsewhere it is a Gray code.
module torn(input a_clk, b_clk, rst_n, output reg [2:0] seen = 0);
  reg [2:0] count = 0, code = 0, meta = 0, last = 0;
  reg [4:0] slow = 0;
  reg [1:0] stale;
  wire [2:0] next = count + 1;
`ifdef YOSYS
  wire [2:0] encoded = next;
`else
  wire [2:0] encoded = next ^ next >> 1;
`endif
  always @(posedge a_clk) begin
    slow <= slow + 1;
    if (slow == 0 && rst_n) {count, code} <= {next, encoded};
  end
  always @(posedge b_clk) begin
    {last, seen, meta, stale} <= {seen, meta, code, stale};
    whole: assert (stale != 2 || last != 3 || seen != 7);
  end
endmodule
