/* A float's mantissa with its leading 1, shifted right. It leaves the low registers free for other work. */
INLINE int32_t mantissa_in_place(int32_t bits, int32_t shift)
{
#if defined(THUMB2)
    __asm__ volatile("bfi %0, %2, #23, #9; lsrs %0, %1" : "+&l"(bits) : "l"(shift), "r"(1) : "cc");
    return bits;
#elif defined(THUMB1)
    __asm__ volatile(".syntax unified; lsls %0, #9; lsrs %0, #9; add %0, %2; lsrs %0, %1"
                     : "+&l"(bits) : "l"(shift), "h"(0x800000) : "cc");
    return bits;
#else
    return ((uint32_t)shift < 24u) ? (((bits & 0x7FFFFF) | 0x800000) >> shift) : 0;
#endif
}
