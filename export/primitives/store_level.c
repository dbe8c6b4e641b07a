/* Returns the doubt, raised if the level does not fit 16 bits. */
INLINE int32_t store_level(int16_t *levels, int32_t tag, int32_t level, int32_t doubt)
{
#if defined(THUMB2)
    __asm__ volatile("ssat %0, #16, %0" : "+r"(level));
#elif defined(THUMB1)
    int32_t spare;
    __asm__ volatile(".syntax unified; sxth %1, %2; eors %1, %2; orrs %0, %1"
                     : "+l"(doubt), "=&l"(spare) : "l"(level) : "cc");
#else
    doubt |= (level + 32768) >> 1;
#endif
    levels[tag] = (int16_t)level;
    return doubt;
}
