#version 430
// The dispatches of a scan and a compaction. A thread takes a run of RUN items.
#define $stage
#define RUN ${run}u
#define ROW ${row}u
layout(local_size_x = $group_size) in;

uniform uint count;
uniform uint ceiling;  // 1 makes a scan count the items that are not 0
layout(std430) readonly buffer Values { uint values[]; };
layout(std430) readonly buffer Starts { uint starts[]; };
layout(std430) writeonly buffer Results { uint results[]; };
#ifdef SCATTER
uniform uint capacity;
layout(std430) writeonly buffer Status { uint groups[3], kept, wanted, overflowed; };
#endif

void main() {
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint thread = group * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
    if (thread > (count - 1u) / RUN) return;
    uint first = thread * RUN, end = min(first + RUN, count);
#ifdef SUM
    uint total = 0u;
#else
    uint total = count > RUN ? starts[thread] : 0u;
#endif
    for (uint index = first; index < end; index++) {
        uint value = min(values[index], ceiling);
#if defined(SPREAD)
        results[index] = total;
#elif defined(SCATTER)
        if (value != 0u && total < capacity) results[total] = index;
#endif
        total += value;
    }
#if defined(SUM)
    results[thread] = total;
#elif defined(SCATTER)
    if (end == count) {
        uint fitting = min(total, capacity), rows = (fitting + ROW - 1u) / ROW;
        groups = uint[3](rows == 0u ? 0u : (fitting + rows - 1u) / rows, rows, 1u);
        kept = fitting;
        wanted = total;
        overflowed = uint(total > capacity);
    }
#endif
}
