/* How far a float's top nine bits lie below an exponent. */
INLINE int32_t places_to_shift(int32_t bits, int32_t exponent)
{
#if defined(THUMB2)
    int32_t shift;
    __asm__ volatile("sub %0, %1, %2, lsr #23" : "=&l"(shift) : "h"(exponent), "l"(bits));
    return shift;
#elif defined(THUMB1)
    int32_t shift;
    __asm__ volatile(".syntax unified; lsrs %0, %2, #23; subs %0, %1; negs %0, %0"
                     : "=&l"(shift) : "lI"(exponent), "l"(bits) : "cc");
    return shift;
#else
    return exponent - (int32_t)((uint32_t)bits >> 23);
#endif
}
