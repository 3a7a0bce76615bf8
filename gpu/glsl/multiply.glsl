// The low $count words of a product, by long multiplication.
uint[$count] multiply$count(uint a[$count], uint b[$count]) {
    uint total[$count] = uint[$count]($zeros);
    for (int row = 0; row < $count; row++) {
        uint carry = 0u, high, low, first, second;
#define STEP(i) \
        umulExtended(a[i], b[0], high, low); \
        low = uaddCarry(low, carry, first); \
        total[i] = uaddCarry(total[i], low, second); \
        carry = high + first + second;
        $steps
#undef STEP
        a = uint[$count]($a_up);
        b = uint[$count]($b_down);
    }
    return total;
}
