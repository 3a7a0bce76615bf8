$title
// Each thread runs 32 lanes, and keeps their registers in variables for many ticks.

$surfaces
uniform uint zero;  // which the compiler cannot know

$declarations

void main() {
    uint group = THREAD;
    if (group >= groups) return;

    $load

    uint tick = 0u;
    for (; tick < ticks; tick++) {
        $tick
    }
    if (tick != ticks) cut_short = 1u;
    // Else NVIDIA's compiler keeps the address of each load for its store, in registers.
    group += tick & zero;

    $store
}
