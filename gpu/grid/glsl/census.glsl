$common
readonly STATE_BUFFERS(Current);
layout(std430) restrict writeonly buffer Counts { uint counts[]; };

void main() {
    int tile = int(WORK_GROUP), column = COLUMN_IN(tile), top = TOP_OF(tile), count = 0;
    if (tile >= TILES) return;
    int end = column < COLUMNS ? min(top + ROWS, HEIGHT) : top;
    for (int y = top; y < end; y++) count += $count;
    counts[THREAD] = uint(count);
}
