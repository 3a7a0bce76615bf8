$title
// One chunk of one tick. Each thread runs 32 lanes; values pass between chunks through Scratch.

$surfaces
PLANES(Following);
PLANES(Scratch);
uniform uint first_group;
uniform uint end_group;

#define SLOT(slot) (THREAD / ${tile}u * ${slots}u * ${tile}u + THREAD % ${tile}u + (slot) * ${tile}u)

$declarations

void main() {
    const uint tick = 0u;
    uint group = first_group + THREAD;
    if (group >= end_group) return;

    $body
}
