$common
writeonly STATE_BUFFERS(Next);

// A work group takes one tile of one buffer: llvmpipe would cut a loop over both short.
void main() {
    int state_buffer = int(WORK_GROUP) / TILES, tile = int(WORK_GROUP) % TILES;
    int column = COLUMN_IN(tile), top = TOP_OF(tile);
    if (state_buffer >= $buffers || column >= COLUMNS) return;
    for (int y = top; y < min(top + ROWS, HEIGHT); y++) STORE(state_buffer, column, y, VECTOR(0u));
}
