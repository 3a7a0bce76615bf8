$storage
// A word holds one bit of a group of 32 lanes. The planes of $tile groups make a tile.
uniform uint groups;
uniform uint skipped;  // the lanes of the first group that come before this run's

#define TILES ((groups - 1u) / ${tile}u + 1u)
#define AT(plane, planes, page) \
    (((page) * TILES + group / ${tile}u) * (planes) * ${tile}u + group % ${tile}u + (plane) * ${tile}u)
#define STATE(plane) GET(Planes, AT(plane, ${planes}u, 0u))
#define STORE(plane, value) PUT($following, AT(plane, ${planes}u, 0u), value)
#define INPUT(plane) GET(Inputs, AT(plane, ${input_planes}u, first_tick + tick))
#define RECORD(plane, value) PUT(Record, AT(plane, ${record_planes}u, first_tick + tick), value)
PLANES(Planes);
PLANES(Inputs);
PLANES(Record);

// Runs a block for each lane whose bit is set, with its place `j` and its column `lane`.
#define FOR_EACH_LANE_IN(mask) \
    for (uint rest = (mask), j, lane; rest != 0u; rest &= rest - 1u) \
        if ((lane = group * 32u + (j = findLSB(rest)) - skipped) < lanes)
