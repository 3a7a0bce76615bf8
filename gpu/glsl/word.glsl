$title
// Each thread runs one lane, and keeps its registers in variables for many ticks.

$surfaces
uniform uint zero;  // which the compiler cannot know

layout(std430) restrict readonly buffer Inputs { uint inputs[]; };
layout(std430) restrict writeonly buffer Record { uint record[]; };
#define IN_EXT_DATA(row) inputs[((first_tick + tick) * ${input_rows}u + (row)) * lanes + lane]
#define RECORD(row) record[((first_tick + tick) * ${record_rows}u + (row)) * lanes + lane]

$declarations

void main() {
    uint lane = THREAD;
    uint local = gl_LocalInvocationID.x;
    $tables
    if (lane >= lanes) return;

    $load

    uint tick = 0u;
    for (; tick < ticks; tick++) {
        $tick
    }
    // llvmpipe ends loops without a word after 65,535 iterations.
    if (tick != ticks) cut_short = 1u;
    // Else NVIDIA's compiler keeps the address of each load for its store, in registers.
    lane += tick & zero;

    $store
}
