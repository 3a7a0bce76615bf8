readonly SHEETS(Current);
writeonly SHEETS(Next);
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
#define NOTE(tile, differences) if (last_step && (differences) != 0u) changed[(tile) * LOCAL] = 1u
#else
#define TILE int(TURN)
#define NOTE(tile, differences)
#endif
