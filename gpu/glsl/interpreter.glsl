$title
// A work group runs 32 lanes. In each round, each of its threads evaluates one gate of a program.

$surfaces
// A gate: the slots of three inputs, then that of its output above its truth table.
// A move: a slot and a plane.
layout(std430) restrict readonly buffer Program { uvec4 program[]; };
uniform uint first_group;

#if $fits_shared
shared uint values[$slots];
#define V(slot) values[slot]
#define SYNC barrier()
#else
layout(std430) coherent buffer Scratch { uint values[]; };
#define V(slot) values[WORK_GROUP * ${slots}u + (slot)]
#define SYNC memoryBarrierBuffer(); barrier()
#endif

#define FOR_EACH_MOVE(span) for (uint i = span.x + local; i < span.y; i += gl_WorkGroupSize.x)
const uvec2 LOADS = $loads, STORES = $stores, INPUTS = $inputs, RECORDS = $records;
const uint STAGE_ENDS[] = uint[]($stage_ends);

$declarations

uint pick(uint select, uint one, uint zero) { return zero ^ (one ^ zero) & select; }

uint evaluate(uvec4 gate) {
    uint a = V(gate.x), b = V(gate.y), c = V(gate.z);
#define ROW(k) uint(int(gate.w << 31 - k) >> 31)
    return pick(c, pick(b, pick(a, ROW(7), ROW(6)), pick(a, ROW(5), ROW(4))),
                   pick(b, pick(a, ROW(3), ROW(2)), pick(a, ROW(1), ROW(0))));
}

void main() {
    uint group = first_group + WORK_GROUP, local = gl_LocalInvocationID.x;

    $load
    FOR_EACH_MOVE(LOADS) V(program[i].x) = STATE(program[i].y);

    uint tick = 0u;
    for (; tick < ticks; tick++) {
        FOR_EACH_MOVE(INPUTS) V(program[i].x) = INPUT(program[i].y);
        if (local == 0u) {
            $shared
        }
        uint round_ = 0u;
        for (uint stage = 0u; stage < STAGE_ENDS.length(); stage++) {
            SYNC;
            for (; round_ < STAGE_ENDS[stage]; round_++) {
                uvec4 gate = program[round_ * gl_WorkGroupSize.x + local];
                V(gate.w >> 8) = evaluate(gate);
                SYNC;
            }
            // Between stages comes what is no gate.
            if (stage + 2u == STAGE_ENDS.length())
                FOR_EACH_MOVE(RECORDS) RECORD(program[i].y, V(program[i].x));
            $memories
        }
    }
    if (tick != ticks) cut_short = 1u;

    FOR_EACH_MOVE(STORES) STORE(program[i].y, V(program[i].x));
    if (local == 0u) {
        $store
    }
}
