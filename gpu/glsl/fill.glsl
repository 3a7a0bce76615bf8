// Gives every lane the same first state.

layout(std430) readonly buffer Image { uint image[]; };
layout(std430) writeonly buffer State { uint state[]; };
uniform uint lanes;
uniform uint size;

void main() {
    if (THREAD < size) state[THREAD] = image[THREAD / lanes];
}
