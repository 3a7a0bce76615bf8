// Adds up some values over all lanes. Each thread takes several, so that atomics are few.

layout(std430) readonly buffer State { uint state[]; };
layout(std430) buffer Totals { uint totals[]; };
uniform uint lanes;
uniform uint first_lane;
uniform uint threads;

void main() {
    if (THREAD >= threads) return;
    $before
    for (uint lane = THREAD; lane < lanes; lane += threads) {
        $body
    }
    $after
}
