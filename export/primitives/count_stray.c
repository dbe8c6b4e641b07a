/* Adds 1 unless the offset is from 0 to just below the width, and 65535 for a negative shift.
 * On Thumb-2 that 1 is the carry flag. */
INLINE int32_t count_stray(int32_t strays, int32_t offset, int32_t width, int32_t shift)
{
#if defined(THUMB2)
    __asm__ volatile("cmp %1, %2; adc %0, %0, %3, lsr #16"
                     : "+r"(strays) : "l"(offset), "lI"(width), "r"(shift) : "cc");
    return strays;
#else
    return strays + (((uint32_t)offset >= (uint32_t)width) ? 1 : 0) + (int32_t)((uint32_t)shift >> 16);
#endif
}
