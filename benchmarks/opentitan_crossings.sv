// OpenTitan's crossing primitives as a chip uses them: one reset, synchronized to each clock, and
// flip-flops on both sides that keep the protocol.

// In OpenTitan, a generator writes these two.
module prim_flop #(parameter int Width = 1, parameter logic [Width-1:0] ResetValue = 0) (
    input clk_i, rst_ni, input [Width-1:0] d_i, output [Width-1:0] q_o);
  prim_generic_flop #(.Width(Width), .ResetValue(ResetValue)) impl(.*);
endmodule

module prim_flop_2sync #(parameter int Width = 1) (
    input clk_i, rst_ni, input [Width-1:0] d_i, output [Width-1:0] q_o);
  prim_generic_flop_2sync #(.Width(Width)) impl(.*);
endmodule

module resets(input clk_src_i, clk_dst_i, rst_ni, output rst_src_ni, rst_dst_ni);
  prim_flop_2sync src(.clk_i(clk_src_i), .rst_ni, .d_i(1'b1), .q_o(rst_src_ni));
  prim_flop_2sync dst(.clk_i(clk_dst_i), .rst_ni, .d_i(1'b1), .q_o(rst_dst_ni));
endmodule

module fifo_in_use(
    input clk_src_i, clk_dst_i, rst_ni, wvalid_i, rready_i, input [7:0] wdata_i,
    output wready_o, rvalid_o, output logic [7:0] taken);
  wire rst_src_ni, rst_dst_ni;
  wire [7:0] rdata_o;
  resets resets(.*);
  prim_fifo_async #(.Width(8)) fifo(
    .*, .clk_wr_i(clk_src_i), .rst_wr_ni(rst_src_ni), .wdepth_o(),
    .clk_rd_i(clk_dst_i), .rst_rd_ni(rst_dst_ni), .rdepth_o());
  always_ff @(posedge clk_dst_i) if (rvalid_o && rready_i) taken <= rdata_o;
endmodule

// The word goes with the request, or comes back with the answer.
module reqack_in_use #(parameter bit Forward = 1) (
    input clk_src_i, clk_dst_i, rst_ni, start, accept, input [7:0] word,
    output src_ack_o, dst_req_o, output logic [7:0] taken);
  wire rst_src_ni, rst_dst_ni, dst_ack_i = dst_req_o && accept;
  wire [7:0] data_o;
  logic [7:0] data_i;
  logic src_req_i;
  resets resets(.*);
  prim_sync_reqack_data #(.Width(8), .DataSrc2Dst(Forward), .DataReg(!Forward)) sync(.*);
  always_ff @(posedge clk_src_i or negedge rst_src_ni)
    if (!rst_src_ni) src_req_i <= 0;
    else if (!src_req_i || src_ack_o) src_req_i <= start;
  if (Forward) begin : forward
    always_ff @(posedge clk_src_i) if (!src_req_i || src_ack_o) data_i <= word;
    always_ff @(posedge clk_dst_i) if (dst_ack_i) taken <= data_o;
  end else begin : back
    assign data_i = word;
    always_ff @(posedge clk_src_i) if (src_req_i && src_ack_o) taken <= data_o;
  end
endmodule

module pulse_in_use(input clk_src_i, clk_dst_i, rst_ni, src_pulse_i, output logic [3:0] pulses);
  wire rst_src_ni, rst_dst_ni, dst_pulse_o;
  resets resets(.*);
  prim_pulse_sync sync(.*);
  always_ff @(posedge clk_dst_i or negedge rst_dst_ni)
    if (!rst_dst_ni) pulses <= 0;
    else pulses <= pulses + dst_pulse_o;
endmodule
