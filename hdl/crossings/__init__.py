"""The structural analysis of clocks and of the paths between them."""
