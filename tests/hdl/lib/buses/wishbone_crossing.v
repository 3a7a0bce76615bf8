// Classic Wishbone from one clock to another, by a two-phase handshake.
module wishbone_crossing (
    input a_clk, a_rst, b_clk, b_rst,
    input a_cyc, a_stb, a_we, input [3:0] a_adr, input [7:0] a_dat_w,
    output reg a_ack, a_rty, output reg [7:0] a_dat_r,
    output b_cyc, b_stb, output reg b_we, output reg [3:0] b_adr, output reg [7:0] b_dat_w,
    input b_ack, b_rty, input [7:0] b_dat_r
);
  reg request, reply, busy, asks, retry;
  reg [1:0] request_seen, reply_seen;
  reg [7:0] word;
  assign {b_cyc, b_stb} = {asks, asks};

  always @(posedge a_clk) begin
    reply_seen <= {reply_seen[0], reply};
    {a_ack, a_rty} <= 0;
    if (a_cyc && a_stb && !busy && !a_ack && !a_rty)
      {request, busy, b_we, b_adr, b_dat_w} <= {!request, 1'b1, a_we, a_adr, a_dat_w};
    if (busy && reply_seen[1] == request) {busy, a_ack, a_rty, a_dat_r} <= {1'b0, !retry, retry, word};
    if (a_rst) {request, busy, reply_seen, a_ack, a_rty} <= 0;
  end

  always @(posedge b_clk) begin
    request_seen <= {request_seen[0], request};
    if (request_seen[1] != reply) asks <= 1;
    if (asks && (b_ack || b_rty)) {asks, reply, retry, word} <= {1'b0, !reply, b_rty, b_dat_r};
    if (b_rst) {reply, asks, request_seen} <= 0;
  end
endmodule
