// Posts its writes: it answers at once, and holds one. A read waits until that has gone out.
module apb_to_wishbone (
    input PCLK, PRESETn,
    input PSEL, PENABLE, PWRITE, input [5:0] PADDR, input [7:0] PWDATA,
    output PREADY, output reg PSLVERR, output reg [7:0] PRDATA,
    output cyc_o, output reg stb_o, we_o, output reg [7:0] adr_o, dat_o,
    input ack_i, err_i, input [7:0] dat_i
);
  reg holds, has_read;
  reg [5:0] address;
  reg [7:0] data;
  wire ends = stb_o && (ack_i || err_i);
  assign cyc_o = stb_o;
  assign PREADY = PWRITE ? !holds : has_read;

  always @(posedge PCLK or negedge PRESETn)
    if (!PRESETn) {holds, has_read, stb_o, PSLVERR} <= 0;
    else begin
      {has_read, PSLVERR} <= 0;
      if (PSEL && PENABLE && PWRITE && !holds) {holds, address, data} <= {1'b1, PADDR, PWDATA};
      if (ends) stb_o <= 0;
      if (ends && !we_o) {has_read, PSLVERR, PRDATA} <= {1'b1, err_i, dat_i};
      if (!stb_o) begin
        if (holds) {holds, stb_o, we_o, adr_o, dat_o} <= {3'b011, 2'b10, address, data};
        else if (PSEL && !PWRITE && !has_read) {stb_o, we_o, adr_o} <= {2'b10, 2'b10, PADDR};
      end
    end
endmodule
