// AES-128 encryption, as in FIPS 197: a round a tick, with the key expanded on the way.
// Its twenty S-boxes are a `case` statement, or with TABLE = 1 an array of constants.
module cipher #(
    parameter bit TABLE = 0
) (
    input clk,
    input start,  // takes `key` and `plaintext`, unless a block is under way
    input [127:0] key,
    input [127:0] plaintext,
    output logic done = 0,  // `state` is the ciphertext
    output logic [127:0] state = 0
);
  localparam logic [7:0] LAST_CONSTANT = 8'h36;

  logic busy = 0;
  logic [7:0] round_constant = 0;
  logic [127:0] round_key = 0, next_key, shifted, mixed;

  // The first byte is the most significant, and four bytes in a row are a column.
  always_comb begin
    logic [31:0] word;
    word = {
      substituted(round_key[23:16]) ^ round_constant,
      substituted(round_key[15:8]),
      substituted(round_key[7:0]),
      substituted(round_key[31:24])
    };
    for (int column = 0; column < 4; column++) begin
      word ^= round_key[127-32*column-:32];
      next_key[127-32*column-:32] = word;
      for (int row = 0; row < 4; row++)
        shifted[127-32*column-8*row-:8] = substituted(state[127-32*((column+row)%4)-8*row-:8]);
      mixed[127-32*column-:32] = mixed_column(shifted[127-32*column-:32]);
    end
  end

  wire last = round_constant == LAST_CONSTANT;
  always @(posedge clk) begin
    done <= busy && last;
    if (busy) begin
      state <= (last ? shifted : mixed) ^ next_key;
      round_key <= next_key;
      round_constant <= doubled(round_constant);
      busy <= !last;
    end else if (start) begin
      state <= plaintext ^ key;
      round_key <= key;
      round_constant <= 1;
      busy <= 1;
    end
  end

  function automatic [7:0] doubled(input [7:0] x);
    doubled = {x[6:0], 1'b0} ^ (x[7] ? 8'h1b : 8'h00);
  endfunction

  function automatic [31:0] mixed_column(input [31:0] column);
    logic [7:0] a, b, c, d, all;
    {a, b, c, d} = column;
    all = a ^ b ^ c ^ d;
    mixed_column = column ^ {4{all}} ^
        {doubled(a ^ b), doubled(b ^ c), doubled(c ^ d), doubled(d ^ a)};
  endfunction

  localparam logic [7:0] SBOX[256] = '{
    8'h63, 8'h7c, 8'h77, 8'h7b, 8'hf2, 8'h6b, 8'h6f, 8'hc5,
    8'h30, 8'h01, 8'h67, 8'h2b, 8'hfe, 8'hd7, 8'hab, 8'h76,
    8'hca, 8'h82, 8'hc9, 8'h7d, 8'hfa, 8'h59, 8'h47, 8'hf0,
    8'had, 8'hd4, 8'ha2, 8'haf, 8'h9c, 8'ha4, 8'h72, 8'hc0,
    8'hb7, 8'hfd, 8'h93, 8'h26, 8'h36, 8'h3f, 8'hf7, 8'hcc,
    8'h34, 8'ha5, 8'he5, 8'hf1, 8'h71, 8'hd8, 8'h31, 8'h15,
    8'h04, 8'hc7, 8'h23, 8'hc3, 8'h18, 8'h96, 8'h05, 8'h9a,
    8'h07, 8'h12, 8'h80, 8'he2, 8'heb, 8'h27, 8'hb2, 8'h75,
    8'h09, 8'h83, 8'h2c, 8'h1a, 8'h1b, 8'h6e, 8'h5a, 8'ha0,
    8'h52, 8'h3b, 8'hd6, 8'hb3, 8'h29, 8'he3, 8'h2f, 8'h84,
    8'h53, 8'hd1, 8'h00, 8'hed, 8'h20, 8'hfc, 8'hb1, 8'h5b,
    8'h6a, 8'hcb, 8'hbe, 8'h39, 8'h4a, 8'h4c, 8'h58, 8'hcf,
    8'hd0, 8'hef, 8'haa, 8'hfb, 8'h43, 8'h4d, 8'h33, 8'h85,
    8'h45, 8'hf9, 8'h02, 8'h7f, 8'h50, 8'h3c, 8'h9f, 8'ha8,
    8'h51, 8'ha3, 8'h40, 8'h8f, 8'h92, 8'h9d, 8'h38, 8'hf5,
    8'hbc, 8'hb6, 8'hda, 8'h21, 8'h10, 8'hff, 8'hf3, 8'hd2,
    8'hcd, 8'h0c, 8'h13, 8'hec, 8'h5f, 8'h97, 8'h44, 8'h17,
    8'hc4, 8'ha7, 8'h7e, 8'h3d, 8'h64, 8'h5d, 8'h19, 8'h73,
    8'h60, 8'h81, 8'h4f, 8'hdc, 8'h22, 8'h2a, 8'h90, 8'h88,
    8'h46, 8'hee, 8'hb8, 8'h14, 8'hde, 8'h5e, 8'h0b, 8'hdb,
    8'he0, 8'h32, 8'h3a, 8'h0a, 8'h49, 8'h06, 8'h24, 8'h5c,
    8'hc2, 8'hd3, 8'hac, 8'h62, 8'h91, 8'h95, 8'he4, 8'h79,
    8'he7, 8'hc8, 8'h37, 8'h6d, 8'h8d, 8'hd5, 8'h4e, 8'ha9,
    8'h6c, 8'h56, 8'hf4, 8'hea, 8'h65, 8'h7a, 8'hae, 8'h08,
    8'hba, 8'h78, 8'h25, 8'h2e, 8'h1c, 8'ha6, 8'hb4, 8'hc6,
    8'he8, 8'hdd, 8'h74, 8'h1f, 8'h4b, 8'hbd, 8'h8b, 8'h8a,
    8'h70, 8'h3e, 8'hb5, 8'h66, 8'h48, 8'h03, 8'hf6, 8'h0e,
    8'h61, 8'h35, 8'h57, 8'hb9, 8'h86, 8'hc1, 8'h1d, 8'h9e,
    8'he1, 8'hf8, 8'h98, 8'h11, 8'h69, 8'hd9, 8'h8e, 8'h94,
    8'h9b, 8'h1e, 8'h87, 8'he9, 8'hce, 8'h55, 8'h28, 8'hdf,
    8'h8c, 8'ha1, 8'h89, 8'h0d, 8'hbf, 8'he6, 8'h42, 8'h68,
    8'h41, 8'h99, 8'h2d, 8'h0f, 8'hb0, 8'h54, 8'hbb, 8'h16
  };

  function automatic [7:0] substituted(input [7:0] x);
    substituted = TABLE ? SBOX[x] : listed(x);
  endfunction

  function automatic [7:0] listed(input [7:0] x);
    case (x)
      8'h00: listed = 8'h63;  8'h01: listed = 8'h7c;  8'h02: listed = 8'h77;  8'h03: listed = 8'h7b;
      8'h04: listed = 8'hf2;  8'h05: listed = 8'h6b;  8'h06: listed = 8'h6f;  8'h07: listed = 8'hc5;
      8'h08: listed = 8'h30;  8'h09: listed = 8'h01;  8'h0a: listed = 8'h67;  8'h0b: listed = 8'h2b;
      8'h0c: listed = 8'hfe;  8'h0d: listed = 8'hd7;  8'h0e: listed = 8'hab;  8'h0f: listed = 8'h76;
      8'h10: listed = 8'hca;  8'h11: listed = 8'h82;  8'h12: listed = 8'hc9;  8'h13: listed = 8'h7d;
      8'h14: listed = 8'hfa;  8'h15: listed = 8'h59;  8'h16: listed = 8'h47;  8'h17: listed = 8'hf0;
      8'h18: listed = 8'had;  8'h19: listed = 8'hd4;  8'h1a: listed = 8'ha2;  8'h1b: listed = 8'haf;
      8'h1c: listed = 8'h9c;  8'h1d: listed = 8'ha4;  8'h1e: listed = 8'h72;  8'h1f: listed = 8'hc0;
      8'h20: listed = 8'hb7;  8'h21: listed = 8'hfd;  8'h22: listed = 8'h93;  8'h23: listed = 8'h26;
      8'h24: listed = 8'h36;  8'h25: listed = 8'h3f;  8'h26: listed = 8'hf7;  8'h27: listed = 8'hcc;
      8'h28: listed = 8'h34;  8'h29: listed = 8'ha5;  8'h2a: listed = 8'he5;  8'h2b: listed = 8'hf1;
      8'h2c: listed = 8'h71;  8'h2d: listed = 8'hd8;  8'h2e: listed = 8'h31;  8'h2f: listed = 8'h15;
      8'h30: listed = 8'h04;  8'h31: listed = 8'hc7;  8'h32: listed = 8'h23;  8'h33: listed = 8'hc3;
      8'h34: listed = 8'h18;  8'h35: listed = 8'h96;  8'h36: listed = 8'h05;  8'h37: listed = 8'h9a;
      8'h38: listed = 8'h07;  8'h39: listed = 8'h12;  8'h3a: listed = 8'h80;  8'h3b: listed = 8'he2;
      8'h3c: listed = 8'heb;  8'h3d: listed = 8'h27;  8'h3e: listed = 8'hb2;  8'h3f: listed = 8'h75;
      8'h40: listed = 8'h09;  8'h41: listed = 8'h83;  8'h42: listed = 8'h2c;  8'h43: listed = 8'h1a;
      8'h44: listed = 8'h1b;  8'h45: listed = 8'h6e;  8'h46: listed = 8'h5a;  8'h47: listed = 8'ha0;
      8'h48: listed = 8'h52;  8'h49: listed = 8'h3b;  8'h4a: listed = 8'hd6;  8'h4b: listed = 8'hb3;
      8'h4c: listed = 8'h29;  8'h4d: listed = 8'he3;  8'h4e: listed = 8'h2f;  8'h4f: listed = 8'h84;
      8'h50: listed = 8'h53;  8'h51: listed = 8'hd1;  8'h52: listed = 8'h00;  8'h53: listed = 8'hed;
      8'h54: listed = 8'h20;  8'h55: listed = 8'hfc;  8'h56: listed = 8'hb1;  8'h57: listed = 8'h5b;
      8'h58: listed = 8'h6a;  8'h59: listed = 8'hcb;  8'h5a: listed = 8'hbe;  8'h5b: listed = 8'h39;
      8'h5c: listed = 8'h4a;  8'h5d: listed = 8'h4c;  8'h5e: listed = 8'h58;  8'h5f: listed = 8'hcf;
      8'h60: listed = 8'hd0;  8'h61: listed = 8'hef;  8'h62: listed = 8'haa;  8'h63: listed = 8'hfb;
      8'h64: listed = 8'h43;  8'h65: listed = 8'h4d;  8'h66: listed = 8'h33;  8'h67: listed = 8'h85;
      8'h68: listed = 8'h45;  8'h69: listed = 8'hf9;  8'h6a: listed = 8'h02;  8'h6b: listed = 8'h7f;
      8'h6c: listed = 8'h50;  8'h6d: listed = 8'h3c;  8'h6e: listed = 8'h9f;  8'h6f: listed = 8'ha8;
      8'h70: listed = 8'h51;  8'h71: listed = 8'ha3;  8'h72: listed = 8'h40;  8'h73: listed = 8'h8f;
      8'h74: listed = 8'h92;  8'h75: listed = 8'h9d;  8'h76: listed = 8'h38;  8'h77: listed = 8'hf5;
      8'h78: listed = 8'hbc;  8'h79: listed = 8'hb6;  8'h7a: listed = 8'hda;  8'h7b: listed = 8'h21;
      8'h7c: listed = 8'h10;  8'h7d: listed = 8'hff;  8'h7e: listed = 8'hf3;  8'h7f: listed = 8'hd2;
      8'h80: listed = 8'hcd;  8'h81: listed = 8'h0c;  8'h82: listed = 8'h13;  8'h83: listed = 8'hec;
      8'h84: listed = 8'h5f;  8'h85: listed = 8'h97;  8'h86: listed = 8'h44;  8'h87: listed = 8'h17;
      8'h88: listed = 8'hc4;  8'h89: listed = 8'ha7;  8'h8a: listed = 8'h7e;  8'h8b: listed = 8'h3d;
      8'h8c: listed = 8'h64;  8'h8d: listed = 8'h5d;  8'h8e: listed = 8'h19;  8'h8f: listed = 8'h73;
      8'h90: listed = 8'h60;  8'h91: listed = 8'h81;  8'h92: listed = 8'h4f;  8'h93: listed = 8'hdc;
      8'h94: listed = 8'h22;  8'h95: listed = 8'h2a;  8'h96: listed = 8'h90;  8'h97: listed = 8'h88;
      8'h98: listed = 8'h46;  8'h99: listed = 8'hee;  8'h9a: listed = 8'hb8;  8'h9b: listed = 8'h14;
      8'h9c: listed = 8'hde;  8'h9d: listed = 8'h5e;  8'h9e: listed = 8'h0b;  8'h9f: listed = 8'hdb;
      8'ha0: listed = 8'he0;  8'ha1: listed = 8'h32;  8'ha2: listed = 8'h3a;  8'ha3: listed = 8'h0a;
      8'ha4: listed = 8'h49;  8'ha5: listed = 8'h06;  8'ha6: listed = 8'h24;  8'ha7: listed = 8'h5c;
      8'ha8: listed = 8'hc2;  8'ha9: listed = 8'hd3;  8'haa: listed = 8'hac;  8'hab: listed = 8'h62;
      8'hac: listed = 8'h91;  8'had: listed = 8'h95;  8'hae: listed = 8'he4;  8'haf: listed = 8'h79;
      8'hb0: listed = 8'he7;  8'hb1: listed = 8'hc8;  8'hb2: listed = 8'h37;  8'hb3: listed = 8'h6d;
      8'hb4: listed = 8'h8d;  8'hb5: listed = 8'hd5;  8'hb6: listed = 8'h4e;  8'hb7: listed = 8'ha9;
      8'hb8: listed = 8'h6c;  8'hb9: listed = 8'h56;  8'hba: listed = 8'hf4;  8'hbb: listed = 8'hea;
      8'hbc: listed = 8'h65;  8'hbd: listed = 8'h7a;  8'hbe: listed = 8'hae;  8'hbf: listed = 8'h08;
      8'hc0: listed = 8'hba;  8'hc1: listed = 8'h78;  8'hc2: listed = 8'h25;  8'hc3: listed = 8'h2e;
      8'hc4: listed = 8'h1c;  8'hc5: listed = 8'ha6;  8'hc6: listed = 8'hb4;  8'hc7: listed = 8'hc6;
      8'hc8: listed = 8'he8;  8'hc9: listed = 8'hdd;  8'hca: listed = 8'h74;  8'hcb: listed = 8'h1f;
      8'hcc: listed = 8'h4b;  8'hcd: listed = 8'hbd;  8'hce: listed = 8'h8b;  8'hcf: listed = 8'h8a;
      8'hd0: listed = 8'h70;  8'hd1: listed = 8'h3e;  8'hd2: listed = 8'hb5;  8'hd3: listed = 8'h66;
      8'hd4: listed = 8'h48;  8'hd5: listed = 8'h03;  8'hd6: listed = 8'hf6;  8'hd7: listed = 8'h0e;
      8'hd8: listed = 8'h61;  8'hd9: listed = 8'h35;  8'hda: listed = 8'h57;  8'hdb: listed = 8'hb9;
      8'hdc: listed = 8'h86;  8'hdd: listed = 8'hc1;  8'hde: listed = 8'h1d;  8'hdf: listed = 8'h9e;
      8'he0: listed = 8'he1;  8'he1: listed = 8'hf8;  8'he2: listed = 8'h98;  8'he3: listed = 8'h11;
      8'he4: listed = 8'h69;  8'he5: listed = 8'hd9;  8'he6: listed = 8'h8e;  8'he7: listed = 8'h94;
      8'he8: listed = 8'h9b;  8'he9: listed = 8'h1e;  8'hea: listed = 8'h87;  8'heb: listed = 8'he9;
      8'hec: listed = 8'hce;  8'hed: listed = 8'h55;  8'hee: listed = 8'h28;  8'hef: listed = 8'hdf;
      8'hf0: listed = 8'h8c;  8'hf1: listed = 8'ha1;  8'hf2: listed = 8'h89;  8'hf3: listed = 8'h0d;
      8'hf4: listed = 8'hbf;  8'hf5: listed = 8'he6;  8'hf6: listed = 8'h42;  8'hf7: listed = 8'h68;
      8'hf8: listed = 8'h41;  8'hf9: listed = 8'h99;  8'hfa: listed = 8'h2d;  8'hfb: listed = 8'h0f;
      8'hfc: listed = 8'hb0;  8'hfd: listed = 8'h54;  8'hfe: listed = 8'hbb;  8'hff: listed = 8'h16;
    endcase
  endfunction
endmodule
