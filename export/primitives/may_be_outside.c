/* True outside the band, and perhaps just inside. A Thumb-1 instruction holds a constant of 8 bits only. */
INLINE int32_t may_be_outside(int32_t value, int32_t low, int32_t high)
{
    const int32_t width = high - low;
    const int32_t shift = (width > 255) + (width > 511) + (width > 1023) + (width > 2047);
    const int32_t first = (low + (1 << shift) - 1) >> shift;
    const int32_t last = ((high + 1) >> shift) - 1;
    return (uint32_t)((value >> shift) - first) > (uint32_t)(last - first);
}
