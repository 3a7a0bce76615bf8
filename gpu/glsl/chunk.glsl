$title
// One chunk of one tick. Each thread runs 32 lanes; values pass between chunks through Scratch.

$surfaces
layout(std430) restrict readonly buffer Current { uint current[]; };
layout(std430) restrict writeonly buffer Following { uint following[]; };
layout(std430) restrict buffer Scratch { uint scratch[]; };
uniform uint first_group;
uniform uint end_group;

#define CURRENT(plane) PLANE(current, plane)
#define FOLLOWING(plane) PLANE(following, plane)
#define SCRATCH(slot) scratch[(THREAD / ${tile}u * ${slots}u + (slot)) * ${tile}u + THREAD % ${tile}u]

$declarations

void main() {
    const uint tick = 0u;
    uint group = first_group + THREAD;
    if (group >= end_group) return;

    $body
}
