"""Circuit to Amaranth, and from there to RTLIL and Verilog."""

from twoflop.hdl.rtl.convert import to_amaranth, to_component, to_rtlil, to_verilog

__all__ = ["to_amaranth", "to_component", "to_rtlil", "to_verilog"]
