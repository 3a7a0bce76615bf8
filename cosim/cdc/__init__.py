"""Signs off the crossings of a design, with no testbench."""
