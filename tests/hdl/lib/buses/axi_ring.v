// Joins the testbench's master to its slave, and watches both by the rules of AXI.
module axi_ring (
    input clk,
    input s_awvalid, output s_awready, input [3:0] s_awaddr,
    input s_wvalid, output s_wready, input [15:0] s_wdata, input [1:0] s_wstrb,
    output s_bvalid, input s_bready, output [1:0] s_bresp,
    output m_awvalid, input m_awready, output [3:0] m_awaddr,
    output m_wvalid, input m_wready, output [15:0] m_wdata, output [1:0] m_wstrb,
    input m_bvalid, output m_bready, input [1:0] m_bresp
);
  assign {m_awvalid, m_awaddr, m_wvalid, m_wdata} = {s_awvalid, s_awaddr, s_wvalid, s_wdata};
  assign {m_wstrb, m_bready} = {s_wstrb, s_bready};
  assign {s_awready, s_wready, s_bvalid, s_bresp} = {m_awready, m_wready, m_bvalid, m_bresp};

  wire aw = s_awvalid && s_awready, w = s_wvalid && s_wready, b = s_bvalid && s_bready;
  integer addresses = 0, words = 0;
  always @(posedge clk) begin
    addresses <= addresses + aw - b;
    words <= words + w - b;
  end

  default clocking @(posedge clk); endclocking
  assert property (s_awvalid && !s_awready |=> s_awvalid && $stable(s_awaddr));
  assert property (s_wvalid && !s_wready |=> s_wvalid && $stable({s_wdata, s_wstrb}));
  assert property (s_bvalid && !s_bready |=> s_bvalid && $stable(s_bresp));
  assert property (s_bvalid |-> addresses > 0 && words > 0 && s_bresp != 1);
  assert property (s_awvalid && s_wvalid && addresses == words && s_awaddr[0] |-> !s_wstrb[0]);
  address_first: cover property (addresses > words + 2);
  data_first: cover property (words > addresses + 2);
  back_to_back: cover property ((aw && w && b) [*4]);
  many_open: cover property (addresses > 5 && words > 5);
  long_stall: cover property ((s_bvalid && !s_bready) [*20]);
  ready_first: cover property (s_awready && !s_awvalid);
  unaligned: cover property (aw && s_awaddr[0]);
  decode_error: cover property (b && s_bresp == 3);
endmodule
