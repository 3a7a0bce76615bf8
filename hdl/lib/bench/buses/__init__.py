"""Drivers and checks for APB, Wishbone and AXI4-Lite, and the matching of their transfers."""
