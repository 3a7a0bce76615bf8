$title
// One chunk of one tick. Each thread runs 32 lanes; values pass between chunks through Scratch.
// Each group of lanes has a thread for each of the chunk's independent parts.

$surfaces
VECTORS(Following);
VECTORS(Scratch);
uniform uint first_group;
uniform uint end_group;

#define SLOT(slot) (column / ${tile}u * ${slots}u * ${tile}u + column % ${tile}u + (slot) * ${tile}u)

$declarations

void main() {
    const uint tick = 0u;
    uint part = THREAD / 32u % ${parts}u, column = THREAD / 32u / ${parts}u * 32u + THREAD % 32u;
    uint group = first_group + column;
    if (group >= end_group) return;

    $body
}
