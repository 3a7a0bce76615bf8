$common
layout(std430) restrict readonly buffer Changed { uint changed[]; };
layout(std430) restrict writeonly buffer Cleared { uint cleared[]; };
layout(std430) restrict buffer Awake { uint awake[]; };
uniform bool disturbed;  // the host has changed something

const ivec2 COUNT = ivec2(ACROSS, TILES / ACROSS);

bool near_a_change(int tile) {
#if LOCAL
    ivec2 own = ivec2(tile % ACROSS, tile / ACROSS);
#ifdef WRAP
    // The last tile of a row or column may be thin, and then a change can jump it.
    ivec2 first = own - 1 - ivec2(equal(own, ivec2(0)));
    ivec2 last = own + 1 + ivec2(equal(own, COUNT - 2));
#else
    ivec2 first = max(own - 1, 0), last = min(own + 1, COUNT - 1);
#endif
    uint found = 0u;
    for (int y = first.y; y <= last.y; y++)
        for (int x = first.x; x <= last.x; x++)
            found |= changed[(y + 2 * COUNT.y) % COUNT.y * ACROSS + (x + 2 * ACROSS) % ACROSS];
    return found != 0u;
#else
    return changed[0] != 0u;
#endif
}

void main() {
    int tile = int(THREAD);
    if (tile >= TILES) return;
    // A tile stays awake for one more round, which makes both copies of its state equal.
    awake[tile] = disturbed ? 1u : awake[tile] << 1 & 2u | uint(near_a_change(tile));
    cleared[tile] = 0u;
}
