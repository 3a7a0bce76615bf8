#define uaddCarry add_with_carry
uint add_with_carry(uint a, uint b, out uint carry) {
    carry = uint(a + b < a);
    return a + b;
}

#define usubBorrow subtract_with_borrow
uint subtract_with_borrow(uint a, uint b, out uint borrow) {
    borrow = uint(a < b);
    return a - b;
}

#define umulExtended multiply_in_full
void multiply_in_full(uint a, uint b, out uint high, out uint low) {
    uint a0 = a & 0xffffu, a1 = a >> 16, b0 = b & 0xffffu, b1 = b >> 16;
    uint first = a1 * b0 + (a0 * b0 >> 16), second = a0 * b1 + (first & 0xffffu);
    high = a1 * b1 + (first >> 16) + (second >> 16);
    low = a * b;
}
