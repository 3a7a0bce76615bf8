$storage
// A word holds one bit of a group of 32 lanes. The planes of $tile groups make a tile.
uniform uint groups;
uniform uint skipped;  // the lanes of the first group that come before this run's

#define TILES ((groups - 1u) / ${tile}u + 1u)
#define AT(plane, planes, page) \
    (((page) * TILES + group / ${tile}u) * (planes) * ${tile}u + group % ${tile}u + (plane) * ${tile}u)
#define STATE_AT(vector) AT(vector, ${vectors}u, 0u)
#if $width == 1
#define VECTOR uint
#define VECTORS(name) PLANES(name)
#define STATE(plane) GET(Planes, STATE_AT(plane))
#define STORE(plane, value) PUT($following, STATE_AT(plane), value)
#else
#define VECTOR uvec$width
#define VECTORS(name) layout(std430) restrict buffer name { VECTOR name##_words[]; }
#define STATE(plane) GET(Planes, STATE_AT(plane / ${width}u))[plane % ${width}u]
#define STORE(plane, value) GET($following, STATE_AT(plane / ${width}u))[plane % ${width}u] = value
#endif
#define INPUT(plane) GET(Inputs, AT(plane, ${input_planes}u, first_tick + tick))
#define RECORD(plane, value) PUT(Record, AT(plane, ${record_planes}u, first_tick + tick), value)
VECTORS(Planes);
PLANES(Inputs);
PLANES(Record);

// Runs a block for each lane whose bit is set, with its place `j` and its column `lane`.
#define FOR_EACH_LANE_IN(mask) \
    for (uint rest = (mask), j, lane; rest != 0u; rest &= rest - 1u) \
        if ((lane = group * 32u + (j = findLSB(rest)) - skipped) < lanes)
