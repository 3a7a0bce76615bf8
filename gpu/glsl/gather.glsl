// Copies the two words of the verdict of each lane that is listed.

layout(std430) readonly buffer State { uint state[]; };
layout(std430) readonly buffer Places { uint places[]; };
layout(std430) writeonly buffer Found { uint found[]; };  // a row each of places, low and high words
uniform uint lanes;
uniform uint row;
uniform uint count;

void main() {
    if (THREAD >= count) return;
    uint lane = places[THREAD];
    found[THREAD] = lane;
    found[count + THREAD] = state[row * lanes + lane];
    found[2u * count + THREAD] = state[(row + 1u) * lanes + lane];
}
