PLANES(Current);
PLANES(Next);
layout(std430) restrict readonly buffer Constants { uint constants[]; };

#if $sleeps
layout(std430) restrict readonly buffer Listed { uint listed[]; };
layout(std430) restrict readonly buffer Status { uint groups[3], awake; };
layout(std430) restrict writeonly buffer Changed { uint changed[]; };
uniform bool last_step;  // of a round: its changes decide which tiles wake for the next
#define TILE (WORK_GROUP < awake ? int(listed[WORK_GROUP]) : TILES)
#define NOTE(tile, differences) if (last_step && (differences) != 0u) changed[(tile) * LOCAL] = 1u
#else
#define TILE int(WORK_GROUP)
#define NOTE(tile, differences)
#endif
