$common
writeonly SHEETS(Next);

// A work group takes one tile of one sheet: llvmpipe would cut a loop over both short.
void main() {
    int sheet = int(WORK_GROUP) / TILES, tile = int(WORK_GROUP) % TILES;
    int column = COLUMN_IN(tile), top = TOP_OF(tile);
    if (sheet >= $sheets || column >= COLUMNS) return;
    for (int y = top; y < min(top + ROWS, HEIGHT); y++) STORE(sheet, column, y, VECTOR(0u));
}
