/* Left to itself on Thumb-1, GCC makes all of a sum's products first, and runs out of registers. */
INLINE int32_t add_product(int32_t total, int32_t weight, int32_t level)
{
#if defined(THUMB1) && defined(__OPTIMIZE__)
    const int32_t size = (weight < 0) ? -weight : weight;
    if (__builtin_constant_p(weight)) {
        int32_t product = size;
        if ((size & (size - 1)) == 0) {
            product *= level;
        } else if (size < 256) {
            __asm__ volatile(".syntax unified; movs %0, %2; muls %0, %1, %0"
                             : "=&l"(product) : "l"(level), "n"(size) : "cc");
        } else {
            __asm__ volatile(".syntax unified; muls %0, %1, %0" : "+l"(product) : "l"(level) : "cc");
        }
        total = (weight < 0) ? (total - product) : (total + product);
        __asm__ volatile("" : "+l"(total));
        return total;
    }
#endif
    return total + weight * level;
}
