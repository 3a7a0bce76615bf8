$common
$tile
$functions

// Where an offset leads. Offsets that wrap are given from 0 to one less than the side.
int landed(int place, int side) {
#ifdef WRAP
    return place < side ? place : place - side;
#else
    return clamp(place, 0, side - 1);
#endif
}

uint neighbour(int state_buffer, int x, int y) {
    ivec2 place = ivec2(landed(x, WIDTH), landed(y, HEIGHT));
    uint word = CURRENT(state_buffer, place.x, place.y);
#ifdef ZERO
    if (place != ivec2(x, y)) word = 0u;
#endif
    return word;
}

void main() {
    int tile = TILE, x = COLUMN_IN(tile), top = TOP_OF(tile);
    if (tile >= TILES || x >= WIDTH) return;
    uint differences = 0u;
    for (int y = top; y < min(top + ROWS, HEIGHT); y++) {
        $body
    }
    NOTE(tile, differences);
}
