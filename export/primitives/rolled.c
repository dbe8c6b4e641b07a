/* At -O2 clang would write short loops out, which takes a quarter more flash and gains under 1%. */
#if defined(__clang__)
#define ROLLED _Pragma("nounroll")
#else
#define ROLLED
#endif
