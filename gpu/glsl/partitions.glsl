$title
// A work group runs $columns groups of 32 lanes, for many ticks. Each group has a thread for each
// partition of the logic, which keeps that partition's flip-flops in its variables `x`.

$surfaces
// For each partition: how many flip-flops it has, and the plane of each.
layout(std430) restrict readonly buffer Homes { uint homes[]; };
uniform uint first_group;

// The flip-flops that other partitions read. NVIDIA's code checks each access to a buffer, in four
// more instructions, so those that do not fit in shared memory go four at a time.
shared uint near[$near_slots * $columns];
layout(std430) coherent restrict buffer Exchange { uvec4 far[]; };
#define NEAR(slot) near[column + (slot) * ${columns}u]
#define FAR(slot) far[first_far + (slot) * ${columns}u]

$declarations

void main() {
    uint part = gl_LocalInvocationID.x / ${tile}u % ${parts}u;
    uint column = gl_LocalInvocationID.x / ${tile}u / ${parts}u * ${tile}u + THREAD % ${tile}u;
    uint first_far = WORK_GROUP * ${far_slots}u * ${columns}u + column;
    uint group = first_group + WORK_GROUP * ${columns}u + column;
    uint home = part * (${variables}u + 1u), count = homes[home];

    // The loops over this array spare the compiler a checked access for each variable.
    uint kept[$variables];
    // A thread waits for $batch loads at a time.
    for (uint first = 0u; first < count; first += ${batch}u) {
        uint words[$batch];
        for (uint i = 0u; i < ${batch}u; i++) words[i] = STATE(homes[home + 1u + first + i]);
        for (uint i = 0u; i < ${batch}u; i++) kept[first + i] = words[i];
    }
    $load

    uint tick = 0u;
    for (; tick < ticks; tick++) {
        $publish
#if $far_slots > 0
        groupMemoryBarrier();  // for Exchange; barrier() itself orders shared memory
#endif
        barrier();
        $tick
        barrier();
    }
    if (tick != ticks) cut_short = 1u;

    $store
    for (uint i = 0u; i < count; i++) STORE(homes[home + 1u + i], kept[i]);
    if (part == 0u) {
        $store_shared
    }
}
