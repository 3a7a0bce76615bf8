// Pipelined Wishbone with word addresses. It waits out the response to an aborted request.
module wishbone_to_axi (
    input clk, rst,
    input i_wb_cyc, i_wb_stb, i_wb_we, input [4:0] i_wb_adr, input [15:0] i_wb_dat,
    input [1:0] i_wb_sel, output o_wb_stall, output reg o_wb_ack, o_wb_err,
    output reg [15:0] o_wb_dat,
    output reg m_awvalid, input m_awready, output [5:0] m_awaddr,
    output reg m_wvalid, input m_wready, output reg [15:0] m_wdata, output reg [1:0] m_wstrb,
    input m_bvalid, output m_bready, input [1:0] m_bresp,
    output reg m_arvalid, input m_arready, output [5:0] m_araddr,
    input m_rvalid, output m_rready, input [15:0] m_rdata, input [1:0] m_rresp
);
  reg busy, wanted;
  reg [4:0] word;
  wire takes = i_wb_cyc && i_wb_stb && !busy;
  wire returns = m_bvalid || m_rvalid;
  wire fails = m_bvalid ? m_bresp[1] : m_rresp[1];
  assign o_wb_stall = busy;
  assign m_awaddr = {word, 1'b0};
  assign m_araddr = {word, 1'b0};
  assign {m_bready, m_rready} = 2'b11;

  always @(posedge clk) begin
    if (m_awready) m_awvalid <= 0;
    if (m_wready) m_wvalid <= 0;
    if (m_arready) m_arvalid <= 0;
    if (!i_wb_cyc) wanted <= 0;
    if (returns) busy <= 0;
    if (takes) begin
      {busy, wanted, word, m_wdata, m_wstrb} <= {2'b11, i_wb_adr, i_wb_dat, i_wb_sel};
      m_awvalid <= i_wb_we;
      m_wvalid <= i_wb_we;
      m_arvalid <= !i_wb_we;
    end
    o_wb_ack <= returns && wanted && i_wb_cyc && !fails;
    o_wb_err <= returns && wanted && i_wb_cyc && fails;
    o_wb_dat <= m_rdata;
    if (rst) {busy, m_awvalid, m_wvalid, m_arvalid, o_wb_ack, o_wb_err} <= 0;
  end
endmodule
