// Restoring division of $count words. The bits of a leave at the top, as the quotient's come in.
void divide$count(uint a[$count], uint b[$count], out uint quotient[$count], out uint rest[$count]) {
    rest = uint[$count]($zeros);
    for (int step = 0; step < 32 * $count; step++) {
        uint less[$count], carry = 0u, borrow = 0u, top, first, second;
#define STEP(i) top = a[i] >> 31; a[i] = a[i] << 1 | carry; carry = top;
        $steps
#undef STEP
#define STEP(i) \
        top = rest[i] >> 31; rest[i] = rest[i] << 1 | carry; carry = top; \
        less[i] = usubBorrow(usubBorrow(rest[i], b[i], first), borrow, second); \
        borrow = first | second;
        $steps
#undef STEP
        bool fits = carry >= borrow;
        a[0] |= uint(fits);
#define STEP(i) rest[i] = fits ? less[i] : rest[i];
        $steps
#undef STEP
    }
    bool by_zero = ($any_b) == 0u;
#define STEP(i) quotient[i] = by_zero ? 0u : a[i]; rest[i] = by_zero ? 0u : rest[i];
    $steps
#undef STEP
}
