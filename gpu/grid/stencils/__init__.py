"""Lowers a grid's passes to gates on rows of cells, for both kinds of shader."""
