$common
$tile

// A thread holds a window of WORDS words on each row: its own cells, a bit each, between HALO cells
// of the columns beside it. Rows flow through one stage for each step. Every stage spoils a little
// more of the halo, and of the rows above and below the tile.
const int WORDS = $words, HALO = $halo, SPAN = $span, LONGER = $longer;
const int ABOVE = $above, BELOW = $below;  // the rows that the stages look beyond the tile

int end_of(int column) { return HALO + SPAN + int(column < LONGER); }

uint below(int bits) { return bits < 32 ? (1u << max(bits, 0)) - 1u : ~0u; }

uint between(int word, int first, int end) {
    return below(end - 32 * word) & ~below(first - 32 * word);
}

int wrapped(int place, int side) { return int(uint(place + 256 * side) % uint(side)); }

uint everywhere(uint number, int bit) { return 0u - (number >> bit & 1u); }

// One bit of the x of the 32 cells from `first`.
uint x_bits(int first, int bit) {
    uint bits = 0u;
    for (int at = 0; at < 32; at++) bits |= uint(wrapped(first + at, WIDTH) >> bit & 1) << at;
    return bits;
}

#define LENT_LEFT(sheet) (CURRENT((sheet) + WORDS - 1, left, row) >> left_shift)
#define LENT_RIGHT(sheet) (CURRENT(sheet, right, row) >> HALO << end)
#if defined(WRAP)
#define LEFT(sheet, first) LENT_LEFT(sheet)
#define RIGHT(sheet, last) LENT_RIGHT(sheet)
#elif defined(ZERO)
#define LEFT(sheet, first) (LENT_LEFT(sheet) & has_left)
#define RIGHT(sheet, last) (LENT_RIGHT(sheet) & has_right)
#else
#define LEFT(sheet, first) (LENT_LEFT(sheet) & has_left | everywhere(first, HALO) & below(HALO) & ~has_left)
#define RIGHT(sheet, last) (LENT_RIGHT(sheet) & has_right | everywhere(last, end - 1) << end & ~has_right)
#endif

#ifdef WRAP
#define ROW_AT(y) wrapped(y, HEIGHT)
#define ROW_AFTER(y) (row == HEIGHT - 1 ? 0 : row + 1)
#else
#define ROW_AT(y) clamp(y, 0, HEIGHT - 1)
#define ROW_AFTER(y) ROW_AT((y) + 1)
#endif

#ifdef ZERO
#define KEPT(bits, word, y) \
    ((bits) & between(word, -origin, WIDTH - origin) & (uint(y) < uint(HEIGHT) ? ~0u : 0u))
#else
#define KEPT(bits, word, y) (bits)
#endif

void main() {
    int tile = TILE, column = COLUMN_IN(tile), top = TOP_OF(tile);
    if (tile >= TILES || column >= COLUMNS) return;
    int left = (column + COLUMNS - 1) % COLUMNS, right = (column + 1) % COLUMNS;
    uint has_left = column > 0 ? ~0u : 0u, has_right = column < COLUMNS - 1 ? ~0u : 0u;
    int origin = column * SPAN + min(column, LONGER) - HALO;  // the x of the window's first bit
    int end = end_of(column) - 32 * (WORDS - 1), left_shift = end_of(left) - 32 * (WORDS - 1) - HALO;
    int rows = min(ROWS, HEIGHT - top), row = ROW_AT(top - ABOVE);
    $before
    for (int y = top - ABOVE; y < top + rows + BELOW; y += $unroll) {
        $body
    }
    NOTE(tile, $differences);
}
