#include "ckernels.h"

#define OFFER(isa)                                                                          \
    do {                                                                                    \
        extern const ck_kernels ck_##isa##_f32, ck_##isa##_f64;                             \
        extern const ck_formulas ck_##isa##_formulas;                                       \
        isas[n++] = (ck_isa){#isa, &ck_##isa##_f32, &ck_##isa##_f64, &ck_##isa##_formulas}; \
    } while (0)

int ck_usable_isas(ck_isa isas[CK_MAX_ISAS])
{
    int n = 0;
#if defined(CK_HAS_AVX) /* set by the build, where it compiles those kernels */
    /* The builtin also asks whether the operating system saves the wide registers. */
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        OFFER(avx512);
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        OFFER(avx2);
#endif
#if defined(__GNUC__)
    OFFER(baseline);
#endif
    OFFER(scalar);
    return n;
}
