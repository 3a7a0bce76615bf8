// Sets the registers whose first value depends on the lane's number and the seed.

layout(std430) writeonly buffer State { uint state[]; };
uniform uint lanes;
uniform uint first_lane;
uniform uvec2 seed;

$declarations

void main() {
    uint lane = THREAD;
    if (lane >= lanes) return;
    $body
}
