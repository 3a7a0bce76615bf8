const bool WRAPS = $wraps == 1;
uniform ivec2 size, tiles;  // columns and rows; tiles across and down

// Tiles share the remainder out, as a change could jump a thin one.
ivec4 box_of(ivec2 tile) { return ivec4(tile * size / tiles, (tile + 1) * size / tiles); }
