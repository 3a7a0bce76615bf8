layout(std430) restrict buffer State { uint state[]; };
layout(std430) restrict readonly buffer Rom { uint rom[]; };
layout(std430) restrict writeonly buffer Status { uint cut_short; };

uniform uint lanes;
uniform uint ticks;
uniform uint first_tick;  // in Inputs and Record

// The surfaces. A lane owns its column of the state, so it can update that in place.
#define IN_EXT_REQ(row) state[(row) * lanes + lane]
#define IN_CONST(row) rom[row]
#define IN_CODE_ROM(row) rom[row]
#define IN_CODE_RAM(row) state[(row) * lanes + lane]
#define IN_DATA(row) state[(row) * lanes + lane]
#define IN_VISIBLE(row) state[(row) * lanes + lane]
#define OUT_CODE_RAM(row) state[(row) * lanes + lane]
#define OUT_DATA(row) state[(row) * lanes + lane]
#define OUT_VISIBLE(row) state[(row) * lanes + lane]
