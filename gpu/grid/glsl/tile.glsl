readonly STATE_BUFFERS(Current);
writeonly STATE_BUFFERS(Next);
layout(std430) restrict readonly buffer Constants { uint constants[]; };
uniform uint skipped;  // work groups, which other dispatches run
#define TURN (skipped + WORK_GROUP)

#if $sleeps
layout(std430) restrict readonly buffer Listed { uint listed[]; };
layout(std430) restrict readonly buffer Status { uint groups[3], awake; };
layout(std430) restrict writeonly buffer Changed { uint changed[]; };
uniform bool last_step;  // of a round: its changes decide which tiles wake for the next
uniform bool trial;  // a dispatch that is only timed, in which no tile sleeps
#define TILE (trial ? int(TURN) : TURN < awake ? int(listed[TURN]) : TILES)
#define NOTE(tile, differences) if (last_step && (differences) != 0u) note(tile)

// Flags the tiles of this row that a change in this thread's column can reach in one round.
void note(int tile) {
#if LOCAL
    int first = tile - tile % ACROSS, left = COLUMN_IN(tile) - $spread, right = left + 2 * $spread;
#ifdef WRAP
    // The last tile may be thin, and then a change can jump it.
    if (left < 0 || right >= COLUMNS) changed[first + ACROSS - 1] = 1u;
    if (left < 0) left += COLUMNS;
    if (right >= COLUMNS) right -= COLUMNS;
#endif
    changed[first + clamp(left, 0, COLUMNS - 1) / int(GROUP)] = 1u;
    changed[first + clamp(right, 0, COLUMNS - 1) / int(GROUP)] = 1u;
#endif
    changed[tile * LOCAL] = 1u;
}
#else
#define TILE int(TURN)
#define NOTE(tile, differences)
#endif
