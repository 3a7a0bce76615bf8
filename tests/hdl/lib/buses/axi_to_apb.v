// Takes AW and W apart, and has one APB transfer open at a time.
module axi_to_apb (
    input clk, rst,
    input s_awvalid, output s_awready, input [5:0] s_awaddr, input [2:0] s_awprot,
    input s_wvalid, output s_wready, input [15:0] s_wdata, input [1:0] s_wstrb,
    output reg s_bvalid, input s_bready, output reg [1:0] s_bresp,
    input s_arvalid, output s_arready, input [5:0] s_araddr, input [2:0] s_arprot,
    output reg s_rvalid, input s_rready, output reg [15:0] s_rdata, output reg [1:0] s_rresp,
    output reg psel, penable, pwrite, output reg [5:0] paddr, output reg [2:0] pprot,
    output reg [15:0] pwdata, output reg [1:0] pstrb,
    input pready, pslverr, input [15:0] prdata
);
  reg has_address, has_data;
  reg [5:0] address;
  reg [2:0] prot;
  reg [15:0] data;
  reg [1:0] strobes;
  wire writes = has_address && has_data && !psel && !s_bvalid;
  wire ends = penable && pready;
  assign s_awready = !has_address;
  assign s_wready = !has_data;
  assign s_arready = !psel && !s_rvalid && !writes;

  always @(posedge clk) begin
    if (s_awvalid && s_awready) {has_address, address, prot} <= {1'b1, s_awaddr, s_awprot};
    if (s_wvalid && s_wready) {has_data, data, strobes} <= {1'b1, s_wdata, s_wstrb};
    if (s_bready) s_bvalid <= 0;
    if (s_rready) s_rvalid <= 0;
    if (psel) penable <= 1;
    if (writes) begin
      {psel, pwrite, has_address, has_data} <= 4'b1100;
      {paddr, pprot, pwdata, pstrb} <= {address, prot, data, strobes};
    end
    if (s_arvalid && s_arready) begin
      {psel, pwrite, paddr, pprot} <= {2'b10, s_araddr, s_arprot};
      pstrb <= 0;
    end
    if (ends) {psel, penable} <= 0;
    if (ends && pwrite) {s_bvalid, s_bresp} <= {1'b1, pslverr, 1'b0};
    if (ends && !pwrite) {s_rvalid, s_rresp, s_rdata} <= {1'b1, pslverr, 1'b0, prdata};
    if (rst) {psel, penable, has_address, has_data, s_bvalid, s_rvalid} <= 0;
  end
endmodule
