/* Left to itself, GCC takes two instructions and a spare register over many of these constants. */
INLINE int32_t minus(int32_t value, int32_t amount)
{
#if defined(THUMB2) && defined(__OPTIMIZE__)
    if (__builtin_constant_p(amount) && (amount > 255) && (amount < 4096)) {
        __asm__ volatile("subw %0, %0, %1" : "+l"(value) : "n"(amount));
        return value;
    }
    if (__builtin_constant_p(amount) && (amount < -255) && (amount > -4096)) {
        __asm__ volatile("addw %0, %0, %1" : "+l"(value) : "n"(-amount));
        return value;
    }
#elif defined(THUMB1)
    if (amount != 0) {
        __asm__ volatile(".syntax unified; subs %0, %1" : "+l"(value) : "lI"(amount) : "cc");
        return value;
    }
#endif
    return value - amount;
}
