// Integer arithmetic that touches no memory, by which the speed of a device is measured.

layout(std430) writeonly buffer Sink { uint sink[]; };
uniform uint rounds;

void main() {
    uvec4 a = uvec4(THREAD) + uvec4(1u, 2u, 3u, 4u), b = ~a;
    for (uint i = 0u; i < rounds; i++) {
        a += b ^ (a >> 3);
        b ^= a.yzwx + (b << 5);
    }
    // The store keeps the compiler from dropping the loop.
    if (a == b) sink[0] = a.x;
}
