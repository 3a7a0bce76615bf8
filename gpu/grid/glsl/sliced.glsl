$common
$tile

// A thread holds a window on each row: the cells of its own column, between those that the columns
// beside it lend. Cell i of a window is bit i / WORDS of word i % WORDS. Rows flow through one
// stage for each step. Every stage spoils a little more of what was lent, and of the rows above
// and below the tile.
const int WORDS = $words, HALO = $halo, SPAN = $span, LONGER = $longer;  // the last three in bits
const int LAST_CELLS = $last_cells;  // in the last column, the only one that may end inside a bit
const int ABOVE = $above, BELOW = $below;  // the rows that the stages look beyond the tile

int span_of(int column) { return SPAN + int(column < LONGER); }

// The bits of one word whose cells come before cell `end` of the window.
uint before(int word, int end) {
    int bits = (max(end, 0) + WORDS - 1 - word) / WORDS;
    return bits < 32 ? (1u << bits) - 1u : ~0u;
}

uint between(int word, int first, int end) { return before(word, end) & ~before(word, first); }

int wrapped(int place, int side) { return int(uint(place + 1024 * side) % uint(side)); }

uint everywhere(uint number, int bit) { return 0u - (number >> bit & 1u); }

// One bit of the x of the cells in a word, whose lowest is at `first`.
uint x_bits(int first, int bit) {
    uint bits = 0u;
    for (int at = 0; at < 32; at++)
        bits |= uint(wrapped(first + at * WORDS, WIDTH) >> bit & 1) << at;
    return bits;
}

// What the columns beside this one lend to a word. `near` is their word of the same number. Where
// the grid wraps, the cells are in the word `far`, and where it clamps, the edge is in `edge`.
#if defined(WRAP) && $last_cells % $words == 0
#define LEFT(word, near, far, edge) (near >> left_span)
#define RIGHT(word, near, far, edge) (near << span)
#elif defined(WRAP)
#define LEFT(word, near, far, edge) \
    (is_first ? far >> (LAST_CELLS + word) / WORDS : near >> left_span)
#define RIGHT(word, near, far, edge) \
    (is_last ? far << (LAST_CELLS + WORDS - 1 - word) / WORDS : near << span)
#elif defined(ZERO)
#define LEFT(word, near, far, edge) (is_first ? 0u : near >> left_span)
#define RIGHT(word, near, far, edge) (is_last ? 0u : near << span)
#else
#define LEFT(word, near, far, edge) \
    (is_first ? everywhere(edge, HALO) & before(word, HALO * WORDS) : near >> left_span)
#define RIGHT(word, near, far, edge) \
    (is_last ? everywhere(edge, HALO + SPAN - 1) & ~before(word, HALO * WORDS + LAST_CELLS) \
             : near << span)
#endif

#ifdef WRAP
#define ROW_AT(y) wrapped(y, HEIGHT)
#define ROW_AFTER(y) (row == HEIGHT - 1 ? 0 : row + 1)
#else
#define ROW_AT(y) clamp(y, 0, HEIGHT - 1)
#define ROW_AFTER(y) ROW_AT((y) + 1)
#endif

#ifdef ZERO
#define KEPT(bits, inside, y) ((bits) & inside & (uint(y) < uint(HEIGHT) ? ~0u : 0u))
#else
#define KEPT(bits, inside, y) (bits)
#endif

void main() {
    int tile = TILE, column = COLUMN_IN(tile), top = TOP_OF(tile);
    if (tile >= TILES || column >= COLUMNS) return;
    bool is_first = column == 0, is_last = column == COLUMNS - 1;
    int left = is_first ? COLUMNS - 1 : column - 1, right = is_last ? 0 : column + 1;
    int span = span_of(column), left_span = span_of(left);
    int origin = (column * SPAN + min(column, LONGER) - HALO) * WORDS;  // the x of the window
    int end = HALO * WORDS + (is_last ? LAST_CELLS : span * WORDS);  // of its own cells
    int rows = min(ROWS, HEIGHT - top), row = ROW_AT(top - ABOVE);
    $before
    for (int y = top - ABOVE; y < top + rows + BELOW; y += $unroll) {
        $body
    }
    NOTE(tile, $differences);
}
