"""Fragment shaders for grids, with their textures and draws."""
