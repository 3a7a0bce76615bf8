// Rocket's tile on a TileLink bus that answers with random data, and with random legal
// instructions. On a bus of plain noise the core would do nothing but trap.
module rocket_bus (
    input clock,
    input reset,
    input [63:0] noise,
    input [2:0] interrupts,
    input accept,  // a request may be taken
    input [11:0] probe,  // if its upper half is 0, the lower half names a block to take back
    output waiting,
    output a_valid, b_ready, c_valid, d_ready, e_valid,
    output [2:0] a_opcode, a_param, c_opcode, c_param,
    output [3:0] a_size, c_size,
    output [1:0] a_source, c_source, e_sink,
    output [31:0] a_address, c_address,
    output [6:0] a_protection,
    output [7:0] a_mask,
    output [63:0] a_data, c_data
);
  localparam logic [2:0] GET = 4, ACQUIRE_BLOCK = 6, PROBE_BLOCK = 6;
  localparam logic [2:0] ACCESS_ACK = 0, ACCESS_ACK_DATA = 1, GRANT_DATA = 5, RELEASE_ACK = 6;
  localparam logic [1:0] TO_TIP = 0, TO_NOTHING = 2, FETCH_SOURCE = 2;
  localparam logic [31:0] BOOT = 32'h1_0040, RAM = 32'h8000_0000;

  logic b_valid = 0, d_valid = 0, probing = 0, granting = 0, booting = 0;
  logic [2:0] d_opcode = 0, d_beat = 0, c_beat = 0;
  logic [3:0] d_size = 0;
  logic [1:0] d_source = 0;
  logic [5:0] b_block = 0;

  // One transaction at a time. A block is eight beats, and any other message is one.
  wire idle = !d_valid && !c_valid && !probing && !granting;
  wire probes = idle && probe[11:6] == 0;
  wire a_ready = idle && !probes && accept, c_ready = !d_valid;
  wire c_last = !c_opcode[0] || c_beat == 7, d_last = !d_opcode[0] || d_size != 6 || d_beat == 7;
  always @(posedge clock) begin
    if (b_ready) b_valid <= 0;
    if (e_valid) granting <= 0;
    if (probes) {b_valid, probing, b_block} <= {2'b11, probe[5:0]};
    if (d_valid && d_ready) begin
      d_beat <= d_last ? 0 : d_beat + 1;
      d_valid <= !d_last;
    end
    if (a_valid && a_ready) begin
      {d_valid, d_size, d_source} <= {1'b1, a_size, a_source};
      d_opcode <= a_opcode == ACQUIRE_BLOCK ? GRANT_DATA : a_opcode == GET ? ACCESS_ACK_DATA : ACCESS_ACK;
      granting <= a_opcode == ACQUIRE_BLOCK;
      booting <= a_address == BOOT;
    end
    if (c_valid && c_ready) begin
      c_beat <= c_last ? 0 : c_beat + 1;
      if (c_last && !c_opcode[1]) probing <= 0;
      if (c_last && c_opcode[1]) {d_valid, d_opcode, d_size, d_source} <= {1'b1, RELEASE_ACK, c_size, c_source};
    end
    if (reset) {b_valid, d_valid, probing, granting, d_beat, c_beat} <= 0;
  end

  // It writes x0 to x15. x30 and x31 point into RAM, a cache's size apart, and a negative offset
  // from x31 is uncached.
  function automatic [31:0] instruction(input [31:0] bits);
    logic [4:0] rd, rs1, rs2, base;
    logic [2:0] funct3;
    logic [11:0] value, offset;
    {rd, rs1, rs2} = {1'b0, bits[10:7], 1'b0, bits[18:15], 1'b0, bits[23:20]};
    {funct3, base} = {bits[14:12], 4'hf, bits[19]};
    value = funct3[1:0] == 1 ? {6'b0, bits[25:20]} : bits[31:20];
    offset = {{3{&bits[31:29]}}, bits[28:23], 3'b0};
    casez (bits[5:0])
      6'b000000: return {7'b1, rs2, rs1, funct3, rd, 7'b0110011};  // multiply, divide
      6'b001???: return {offset, base, 1'b0, funct3[1:0], rd, 7'b0000011};  // load
      6'b0100??: return {offset[11:5], rs2, base, 1'b0, funct3[1:0], offset[4:0], 7'b0100011};
      6'b011???: return {7'b0, rs2, rs1, funct3 & 3'b101, 5'd8, 7'b1100011};  // skip one
      6'b10????: return {7'b0, rs2, rs1, funct3, rd, 7'b0110011};
      default: return {value, rs1, funct3, rd, 7'b0010011};
    endcase
  endfunction

  // The core runs through its ROM, traps at the end, and so comes back here.
  logic [63:0] d_data;
  always_comb begin
    d_data = noise;
    if (d_source == FETCH_SOURCE) d_data = {instruction(noise[63:32]), instruction(noise[31:0])};
    if (booting && d_beat == 0) d_data = 64'h30509073_00000097;  // auipc x1, 0; csrw mtvec, x1
    if (booting && d_beat == 1) d_data = 64'h01ff9f93_00100f93;  // li x31, 1; slli x31, x31, 31
    if (booting && d_beat == 2) d_data = 64'h01ff0f33_00001f37;  // lui x30, 1; add x30, x30, x31
  end

  RocketTile tile (
      .clock,
      .reset,
      .auto_wfi_out_0(waiting),
      .auto_hartid_in(1'b0),
      .auto_int_local_in_0_0(1'b0),  // the debugger's
      .auto_int_local_in_1_0(interrupts[0]),
      .auto_int_local_in_1_1(interrupts[1]),
      .auto_int_local_in_2_0(interrupts[2]),
      .auto_tl_other_masters_out_a_ready(a_ready),
      .auto_tl_other_masters_out_a_valid(a_valid),
      .auto_tl_other_masters_out_a_bits_opcode(a_opcode),
      .auto_tl_other_masters_out_a_bits_param(a_param),
      .auto_tl_other_masters_out_a_bits_size(a_size),
      .auto_tl_other_masters_out_a_bits_source(a_source),
      .auto_tl_other_masters_out_a_bits_address(a_address),
      .auto_tl_other_masters_out_a_bits_user_amba_prot_bufferable(a_protection[0]),
      .auto_tl_other_masters_out_a_bits_user_amba_prot_modifiable(a_protection[1]),
      .auto_tl_other_masters_out_a_bits_user_amba_prot_readalloc(a_protection[2]),
      .auto_tl_other_masters_out_a_bits_user_amba_prot_writealloc(a_protection[3]),
      .auto_tl_other_masters_out_a_bits_user_amba_prot_privileged(a_protection[4]),
      .auto_tl_other_masters_out_a_bits_user_amba_prot_secure(a_protection[5]),
      .auto_tl_other_masters_out_a_bits_user_amba_prot_fetch(a_protection[6]),
      .auto_tl_other_masters_out_a_bits_mask(a_mask),
      .auto_tl_other_masters_out_a_bits_data(a_data),
      .auto_tl_other_masters_out_b_ready(b_ready),
      .auto_tl_other_masters_out_b_valid(b_valid),
      .auto_tl_other_masters_out_b_bits_opcode(PROBE_BLOCK),
      .auto_tl_other_masters_out_b_bits_param(TO_NOTHING),
      .auto_tl_other_masters_out_b_bits_size(4'd6),
      .auto_tl_other_masters_out_b_bits_source(2'd0),
      .auto_tl_other_masters_out_b_bits_address(RAM | {b_block[5], 1'b0, b_block[4:0], 6'b0}),
      .auto_tl_other_masters_out_b_bits_mask(8'hff),
      .auto_tl_other_masters_out_b_bits_corrupt(1'b0),
      .auto_tl_other_masters_out_c_ready(c_ready),
      .auto_tl_other_masters_out_c_valid(c_valid),
      .auto_tl_other_masters_out_c_bits_opcode(c_opcode),
      .auto_tl_other_masters_out_c_bits_param(c_param),
      .auto_tl_other_masters_out_c_bits_size(c_size),
      .auto_tl_other_masters_out_c_bits_source(c_source),
      .auto_tl_other_masters_out_c_bits_address(c_address),
      .auto_tl_other_masters_out_c_bits_data(c_data),
      .auto_tl_other_masters_out_d_ready(d_ready),
      .auto_tl_other_masters_out_d_valid(d_valid),
      .auto_tl_other_masters_out_d_bits_opcode(d_opcode),
      .auto_tl_other_masters_out_d_bits_param(TO_TIP),
      .auto_tl_other_masters_out_d_bits_size(d_size),
      .auto_tl_other_masters_out_d_bits_source(d_source),
      .auto_tl_other_masters_out_d_bits_sink(2'd0),
      .auto_tl_other_masters_out_d_bits_denied(1'b0),
      .auto_tl_other_masters_out_d_bits_data(d_data),
      .auto_tl_other_masters_out_d_bits_corrupt(1'b0),
      .auto_tl_other_masters_out_e_ready(1'b1),
      .auto_tl_other_masters_out_e_valid(e_valid),
      .auto_tl_other_masters_out_e_bits_sink(e_sink)
  );
endmodule
