$common
layout(std430) restrict readonly buffer Changed { uint changed[]; };
layout(std430) restrict writeonly buffer Cleared { uint cleared[]; };
layout(std430) restrict buffer Awake { uint awake[]; };
uniform bool disturbed;  // the host has changed something

const int DOWN = TILES / ACROSS;

bool near_a_change(int tile) {
#if LOCAL
    int own = tile / ACROSS;
#ifdef WRAP
    // The last row of tiles may be thin, and then a change can jump it.
    int first = own - 1 - int(own == 0), last = own + 1 + int(own == DOWN - 2);
#else
    int first = max(own - 1, 0), last = min(own + 1, DOWN - 1);
#endif
    uint found = 0u;
    for (int y = first; y <= last; y++)
        found |= changed[(y + 2 * DOWN) % DOWN * ACROSS + tile % ACROSS];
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
