// Turns rows of words, a lane each, into planes of 32 lanes, or back. A thread does 32 by 32 bits.

$storage
layout(std430) restrict buffer Words { uint words[]; };
PLANES(Planes);
// Those that have planes. If the planes are in an order of their own, the place of each follows.
layout(std430) restrict readonly buffer Rows { uint rows[]; };
uniform uint lanes;
uniform uint groups;
uniform uint skipped;  // the lanes of the first group that come before this run's
uniform uint pages;  // one for state; a stream has one for each tick
uniform uint row_count;
uniform uint shared_rows;  // these are equal throughout a group, and need only their first plane

#if $has_places
#define PLACE(i) rows[row_count + position * 32u + uint(i)]
#else
#define PLACE(i) (position * 32u + uint(i))
#endif
#define AT(i) (first_word + PLACE(i) / ${width}u * ${width}u * ${tile}u + PLACE(i) % ${width}u)

#define FOUR(F, i) F(i) F(i + 1) F(i + 2) F(i + 3)
#define SIXTEEN(F, i) FOUR(F, i) FOUR(F, i + 4) FOUR(F, i + 8) FOUR(F, i + 12)
#define EACH(F) SIXTEEN(F, 0) SIXTEEN(F, 16)

void main() {
    uint tiles = (groups - 1u) / ${tile}u + 1u;
    uint position = THREAD / ${tile}u % row_count, tile = THREAD / ${tile}u / row_count;
    uint page = tile / tiles, group = tile % tiles * ${tile}u + THREAD % ${tile}u;
    if (page >= pages || group >= groups) return;
    uint row = (page * row_count + rows[position]) * lanes, lane = group * 32u - skipped;
    uint first_word = tile * row_count * 32u * ${tile}u + THREAD % ${tile}u * ${width}u;
    bool is_shared = position < shared_rows;
    uint x[32];

#if $to_planes
    if (is_shared) {
        PUT(Planes, AT(0), words[row + (group == 0u ? 0u : lane)]);
        return;
    }
#define LOAD(i) x[i] = words[row + min(lane + uint(i), lanes - 1u)];
#else
#define LOAD(i) x[i] = GET(Planes, AT(i));
#endif
    EACH(LOAD)

    uint first = x[0], swapped;
#define LOW(i) ((i) + ((i) & -SIZE))
#define SWAP(i) \
    swapped = (x[LOW(i)] >> SIZE ^ x[LOW(i) + SIZE]) & ~0u / ((1u << SIZE) + 1u); \
    x[LOW(i)] ^= swapped << SIZE; \
    x[LOW(i) + SIZE] ^= swapped;
#define LEVEL(size) { const int SIZE = size; SIXTEEN(SWAP, 0) }
    LEVEL(16) LEVEL(8) LEVEL(4) LEVEL(2) LEVEL(1)

#if $to_planes
#define STORE(i) PUT(Planes, AT(i), x[i]);
#else
#define STORE(i) if (lane + uint(i) < lanes) words[row + lane + uint(i)] = is_shared ? first : x[i];
#endif
    EACH(STORE)
}
