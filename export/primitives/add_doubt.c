INLINE int32_t add_doubt(int32_t doubt, int32_t value)
{
#if defined(THUMB2) || defined(THUMB1)
    __asm__ volatile(".syntax unified; orrs %0, %1" : "+l"(doubt) : "l"(value) : "cc");
    return doubt;
#else
    return doubt | value;
#endif
}
