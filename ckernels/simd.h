/* The one header that knows the instruction sets.
 *
 * VECTOR_BYTES is 64 (AVX-512), 32 (AVX2 and FMA), 16 (SSE2 or NEON) or 0 (one lane, plain C).
 * REAL_BITS is 32 or 64. Arithmetic on `vec` and `bits`, and & | ~ on `mask`, use C's operators.
 */
#pragma once

#include <float.h>
#include <math.h>
#include <string.h>

#include "ckernels.h"

#if REAL_BITS == 64
typedef double real;
typedef uint64_t word;
#define BY_TYPE(f32, f64) f64
#else
typedef float real;
typedef uint32_t word;
#define BY_TYPE(f32, f64) f32
#endif

#define MANTISSA_BITS BY_TYPE(23, 52)
#define EXPONENT_BIAS BY_TYPE(127, 1023)
#define REAL_MIN BY_TYPE(FLT_MIN, DBL_MIN)
#define REAL_EPSILON BY_TYPE(FLT_EPSILON, DBL_EPSILON)
#define SIGN_BIT ((word)1 << (REAL_BITS - 1))

#define AVX512 (VECTOR_BYTES == 64)
#define AVX2 (VECTOR_BYTES == 32)
#define ONE_LANE (VECTOR_BYTES == 0)

#if !ONE_LANE && defined(__x86_64__)
#include <immintrin.h>
#define PASTE_(a, b, c) a##b##c
#define PASTE(a, b, c) PASTE_(a, b, c)
#if AVX512
#define X86(op) PASTE(_mm512_, op, BY_TYPE(_ps, _pd))
#elif AVX2
#define X86(op) PASTE(_mm256_, op, BY_TYPE(_ps, _pd))
#else
#define X86(op) PASTE(_mm_, op, BY_TYPE(_ps, _pd))
#endif
#endif

/* ---- Compiler hints. Callers pass constants to INLINE functions to have them specialised. ---- */

#if defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#define UNROLLED_BY_8 _Pragma("unroll 8")
#elif defined(__GNUC__)
#define UNROLLED _Pragma("GCC unroll 32")
#define UNROLLED_BY_8 _Pragma("GCC unroll 8")
#else
#define UNROLLED
#define UNROLLED_BY_8
#endif

#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#define APART static __attribute__((noinline)) /* so that a quick way through its caller needs no large frame */
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define prefetch(p, ahead) __builtin_prefetch((const void *)((uintptr_t)(p) + (uintptr_t)(ahead)), 0, 3)
#else
#define INLINE static inline
#define APART static
#define RARELY(condition) (condition)
#define prefetch(p, ahead) ((void)(p), (void)(ahead))
#endif

/* A short loop whose length is known once it is inlined, so that its arrays live in registers. */
#define EACH(i, n) UNROLLED for (int i = 0; i < (n); i++)

/* ---- Types ---- */

#if ONE_LANE
#define LANES 1
typedef real vec;
typedef word bits;
#else
#define LANES (VECTOR_BYTES * 8 / REAL_BITS)
typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef word bits __attribute__((vector_size(VECTOR_BYTES)));
#endif

#if AVX512
typedef BY_TYPE(__mmask16, __mmask8) mask;
#else
typedef bits mask;
#endif

/* A panel is PANEL vectors of rows. Products keep BLOCK x PANEL sums in registers. */
#define PANEL 4
#define PANEL_ROWS (PANEL * LANES)
#if AVX512 || defined(__aarch64__)
#define BLOCK 4
#else
#define BLOCK 3
#endif

INLINE ptrdiff_t count_panels(ptrdiff_t n_rows) { return (n_rows + PANEL_ROWS - 1) / PANEL_ROWS; }
INLINE ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

/* Runs `statement` with the constant SIZE equal to n, for n from 1 to BLOCK. */
#define WITH_BLOCK_SIZE(n, statement)                          \
    switch (n) {                                               \
    case 1: { enum { SIZE = 1 }; statement; } break;           \
    case 2: { enum { SIZE = 2 }; statement; } break;           \
    case BLOCK: { enum { SIZE = BLOCK }; statement; } break;   \
    default: { enum { SIZE = 3 }; statement; } break;          \
    }

INLINE vec splat(real x) { return x - (vec){0}; }

INLINE bits to_bits(vec x)
{
    bits b;
    memcpy(&b, &x, sizeof b);
    return b;
}

INLINE vec from_bits(bits b)
{
    vec x;
    memcpy(&x, &b, sizeof x);
    return x;
}

/* ---- Comparisons, all false for NaN ---- */

#if AVX512
#define COMPARE(a, op, b, predicate) PASTE(X86(cmp), _, mask)(a, b, predicate)
#elif ONE_LANE
#define COMPARE(a, op, b, predicate) ((word)0 - (a op b))
#else
#define COMPARE(a, op, b, predicate) ((mask)(a op b))
#endif

INLINE mask less(vec a, vec b) { return COMPARE(a, <, b, _CMP_LT_OQ); }
INLINE mask at_most(vec a, vec b) { return COMPARE(a, <=, b, _CMP_LE_OQ); }
INLINE mask equal(vec a, vec b) { return COMPARE(a, ==, b, _CMP_EQ_OQ); }

/* Zero, subnormal, negative, infinite or NaN. */
INLINE mask is_not_normal_positive(vec x)
{
#if AVX512
    return PASTE(X86(fpclass), _, mask)(x, 0xff);
#else
    return ~(at_most(splat(REAL_MIN), x) & less(x, splat(INFINITY)));
#endif
}

INLINE mask is_not_finite(vec x)
{
#if AVX512
    return PASTE(X86(fpclass), _, mask)(x, 0x99);
#else
    return ~equal(x - x, splat(0));
#endif
}

#define ALL_LANES ((mask)~NO_LANES)
#define NO_LANES ((mask){0})

/* m ? a : b */
INLINE vec pick(mask m, vec a, vec b)
{
#if AVX512
    return X86(mask_blend)(m, b, a);
#elif AVX2
    return X86(blendv)(b, a, from_bits(m));
#else
    return from_bits((m & to_bits(a)) | (~m & to_bits(b)));
#endif
}

/* m ? a : 0 */
INLINE vec only(mask m, vec a)
{
#if AVX512
    return X86(maskz_mov)(m, a);
#else
    return from_bits(m & to_bits(a));
#endif
}

/* m ? sum + a : sum */
INLINE vec add_where(mask m, vec sum, vec a)
{
#if AVX512
    return X86(mask_add)(sum, m, sum, a);
#else
    return sum + only(m, a);
#endif
}

/* Bit i is set where lane i is true. */
INLINE unsigned lane_flags(mask m)
{
#if AVX512
    return m;
#elif defined(X86)
    return (unsigned)X86(movemask)(from_bits(m));
#elif ONE_LANE
    return m & 1;
#else
    unsigned flags = 0;
    EACH(i, LANES) flags |= (unsigned)(m[i] & 1) << i;
    return flags;
#endif
}

INLINE bool any(mask m) { return lane_flags(m) != 0; }
INLINE bool all(mask m) { return lane_flags(m) == (1u << LANES) - 1; }

#if defined(__GNUC__)
INLINE int count_set_bits(uint64_t flags) { return __builtin_popcountll(flags); }
#else
INLINE int count_set_bits(uint64_t flags) { return flags ? 1 + count_set_bits(flags & (flags - 1)) : 0; }
#endif
INLINE int lowest_set_bit(uint64_t flags) { return count_set_bits(~flags & (flags - 1)); }

/* Both return b where either argument is NaN. */
#if defined(X86)
INLINE vec vmax(vec a, vec b) { return X86(max)(a, b); }
INLINE vec vmin(vec a, vec b) { return X86(min)(a, b); }
#else
INLINE vec vmax(vec a, vec b) { return pick(less(b, a), a, b); }
INLINE vec vmin(vec a, vec b) { return pick(less(a, b), a, b); }
#endif

INLINE vec vabs(vec x) { return from_bits(to_bits(x) & ~SIGN_BIT); }

/* Applies a function of <math.h> lane by lane, where there is no instruction for it. */
#if ONE_LANE
#define BY_LANE(result, expression) do { enum { lane }; *(real *)&result = expression; } while (0)
#define LANE(x) (&x)[lane]
#else
#define BY_LANE(result, expression) EACH(lane, LANES) result[lane] = expression
#define LANE(x) x[lane]
#endif

INLINE vec vsqrt(vec x)
{
#if defined(X86)
    return X86(sqrt)(x);
#else
    BY_LANE(x, BY_TYPE(sqrtf, sqrt)(LANE(x)));
    return x;
#endif
}

INLINE vec vfloor(vec x)
{
#if AVX512 || AVX2
    return X86(floor)(x);
#else
    /* Adding and removing this rounds to a whole number, and anything larger is one already. */
    const real whole = (real)((word)1 << MANTISSA_BITS);
    vec rounder = pick(less(x, splat(0)), splat(-whole), splat(whole)), nearest = x + rounder - rounder;
    return pick(less(vabs(x), splat(whole)), nearest - only(less(x, nearest), splat(1)), x);
#endif
}

/* a * b + c, rounded once on every instruction set. */
INLINE vec fused(vec a, vec b, vec c)
{
#if AVX512 || AVX2
    return X86(fmadd)(a, b, c);
#else
    BY_LANE(a, BY_TYPE(fmaf, fma)(LANE(a), LANE(b), LANE(c)));
    return a;
#endif
}

/* ---- Memory, at any alignment ---- */

INLINE vec load(const real *p)
{
    vec x;
    memcpy(&x, p, sizeof x);
    return x;
}

INLINE void store(real *p, vec x) { memcpy(p, &x, sizeof x); }

/* Stores whole numbers. */
INLINE void store_int32(int32_t *p, vec x)
{
#if ONE_LANE
    *p = (int32_t)x;
#else
    typedef int32_t integers __attribute__((vector_size(4 * LANES)));
    integers converted = __builtin_convertvector(x, integers);
    memcpy(p, &converted, sizeof converted);
#endif
}

INLINE void store_uint16(uint16_t *p, vec x)
{
#if ONE_LANE
    *p = (uint16_t)x;
#else
    typedef int32_t integers __attribute__((vector_size(4 * LANES)));
    typedef uint16_t shorts __attribute__((vector_size(2 * LANES)));
    shorts converted = __builtin_convertvector(__builtin_convertvector(x, integers), shorts);
    memcpy(p, &converted, sizeof converted);
#endif
}

#if REAL_BITS == 64
/* The value of 64-bit integers that were loaded as if they were floats. */
INLINE vec from_integer_bits(vec x)
{
#if ONE_LANE
    return (real)(int64_t)to_bits(x);
#elif defined(X86) && !AVX512
    /* There is no instruction for it. Each half goes under an exponent that gives it its place, and is exact there. */
    vec high = from_bits(to_bits(x) >> 32 ^ to_bits(splat(0x1p84 + 0x1p63)));
    vec low = from_bits((to_bits(x) & 0xffffffff) | to_bits(splat(0x1p52)));
    return high - (0x1p84 + 0x1p63 + 0x1p52) + low;
#else
    typedef int64_t integers __attribute__((vector_size(VECTOR_BYTES)));
    return __builtin_convertvector((integers)x, vec);
#endif
}
#endif

/* x itself. Keeps the compiler from loading or multiplying it anew for each use. */
INLINE vec in_register(vec x)
{
#if defined(X86)
    __asm__("" : "+v"(x));
#endif
    return x;
}

INLINE mask first_lanes(ptrdiff_t n)
{
    static const real index[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return less(load(index), splat((real)n));
}

/* The first n values, then `fill`. Touches no memory past them. */
INLINE vec load_first(const real *p, ptrdiff_t n, real fill)
{
    if (n >= LANES)
        return load(p);
#if AVX512
    return X86(mask_loadu)(splat(fill), (mask)((1u << n) - 1), p);
#elif AVX2
    return pick(first_lanes(n), X86(maskload)(p, (__m256i)first_lanes(n)), splat(fill));
#else
    real lanes[LANES];
    EACH(i, LANES) lanes[i] = i < n ? p[i] : fill;
    return load(lanes);
#endif
}

INLINE void store_first(real *p, ptrdiff_t n, vec x)
{
    if (n >= LANES) {
        store(p, x);
        return;
    }
#if AVX512
    X86(mask_storeu)(p, (mask)((1u << n) - 1), x);
#elif AVX2
    X86(maskstore)(p, (__m256i)first_lanes(n), x);
#else
    real lanes[LANES];
    store(lanes, x);
    EACH(i, LANES) if (i < n) p[i] = lanes[i];
#endif
}

/* Prefetches the cache lines that lie `ahead` bytes past n adjacent vectors. */
INLINE void prefetch_vectors(const void *p, int n, ptrdiff_t ahead)
{
    EACH(v, n) if (v * sizeof(vec) % 64 == 0) prefetch(p, ahead + v * (ptrdiff_t)sizeof(vec));
}

/* ---- Shuffles ----
 * They stay inside groups of GROUP lanes: crossing the halves of an AVX2 register is slow, and 16
 * lanes would need one more round. A register has one group or two. */

#if AVX2 || LANES == 16
#define GROUP (LANES / 2)
#else
#define GROUP LANES
#endif

#if ONE_LANE
#define SHUFFLE(a, b, f, p, q) ((void)(b), (a))
#else
#define LIST_2(f, i, p, q) f(i, p, q), f(i + 1, p, q)
#define LIST_4(f, i, p, q) LIST_2(f, i, p, q), LIST_2(f, i + 2, p, q)
#define LIST_8(f, i, p, q) LIST_4(f, i, p, q), LIST_4(f, i + 4, p, q)
#if LANES == 2
#define LANE_LIST(f, p, q) LIST_2(f, 0, p, q)
#elif LANES == 4
#define LANE_LIST(f, p, q) LIST_4(f, 0, p, q)
#elif LANES == 8
#define LANE_LIST(f, p, q) LIST_8(f, 0, p, q)
#else
#define LANE_LIST(f, p, q) LIST_8(f, 0, p, q), LIST_8(f, 8, p, q)
#endif
/* Lane i of the result is lane f(i, p, q) of a and b laid end to end. */
#if defined(__clang__)
#define SHUFFLE(a, b, f, p, q) __builtin_shufflevector(a, b, LANE_LIST(f, p, q))
#else
#define SHUFFLE(a, b, f, p, q) __builtin_shuffle(a, b, (bits){LANE_LIST(f, p, q)})
#endif
#endif

#define SHUFFLE_BY_FLAGS(a, b, f, p, q)                              \
    (p ? (q ? SHUFFLE(a, b, f, 1, 1) : SHUFFLE(a, b, f, 1, 0))       \
       : (q ? SHUFFLE(a, b, f, 0, 1) : SHUFFLE(a, b, f, 0, 0)))
#define GROUP_START(i) ((i) / GROUP * GROUP)
#define ZIP_LANE(i, p, q) (GROUP_START(i) + (i) % GROUP / 2 + ((i) % 2 ? LANES + q * GROUP / 2 : p * GROUP / 2))
#define UNZIP_LANE(i, p, q) (GROUP_START(i) + 2 * (i) % GROUP + ((i) % GROUP < GROUP / 2 ? p : LANES + q))
#define PARTNER_LANE(i, distance, unused) (((i) ^ distance) % LANES)

/* Alternates the lanes of one half of a (0 low, 1 high) with those of one half of b. */
INLINE vec zip(vec a, int a_half, vec b, int b_half) { return SHUFFLE_BY_FLAGS(a, b, ZIP_LANE, a_half, b_half); }

/* Every other lane of a (0 even, 1 odd), then every other lane of b. */
INLINE vec unzip(vec a, int a_odd, vec b, int b_odd) { return SHUFFLE_BY_FLAGS(a, b, UNZIP_LANE, a_odd, b_odd); }

/* Group g comes from, or goes to, p + g * gap. */
INLINE vec load_groups(const real *p, ptrdiff_t gap)
{
#if GROUP == LANES
    return load(p + 0 * gap);
#elif AVX512
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(p)), _mm256_loadu_ps(p + gap), 1);
#else
    return BY_TYPE(_mm256_loadu2_m128, _mm256_loadu2_m128d)(p + gap, p);
#endif
}

INLINE void store_groups(real *p, ptrdiff_t gap, vec x)
{
#if GROUP == LANES
    store(p + 0 * gap, x);
#elif AVX512
    _mm256_storeu_ps(p, _mm512_castps512_ps256(x));
    _mm256_storeu_ps(p + gap, _mm512_extractf32x8_ps(x, 1));
#else
    BY_TYPE(_mm256_storeu2_m128, _mm256_storeu2_m128d)(p + gap, p, x);
#endif
}

INLINE vec vadd(vec a, vec b) { return a + b; }

#define FOLD_LANES(op, x)                                          \
    if (LANES > 8) x = op(x, SHUFFLE(x, x, PARTNER_LANE, 8, 0));   \
    if (LANES > 4) x = op(x, SHUFFLE(x, x, PARTNER_LANE, 4, 0));   \
    if (LANES > 2) x = op(x, SHUFFLE(x, x, PARTNER_LANE, 2, 0));   \
    if (LANES > 1) x = op(x, SHUFFLE(x, x, PARTNER_LANE, 1, 0))

INLINE real first_lane(vec x)
{
    real lane;
    memcpy(&lane, &x, sizeof lane);
    return lane;
}

/* Lane i, a constant, in all lanes. */
INLINE vec lane_of(vec x, int i)
{
#if ONE_LANE
    return x;
#elif defined(__clang__)
    return splat(x[i]);
#else
    return __builtin_shuffle(x, (bits){0} + (word)i);
#endif
}

INLINE real sum_lanes(vec x)
{
    FOLD_LANES(vadd, x);
    return first_lane(x);
}

/* sums[i] = sum_lanes(x[i]), for a constant n. Each shuffle serves two vectors, which halves the work. */
INLINE void sum_lanes_of(const vec *x, int n, real *sums)
{
    EACH(batch, (n + GROUP - 1) / GROUP) {
        vec parts[GROUP];
        EACH(i, GROUP) parts[i] = batch * GROUP + i < n ? x[batch * GROUP + i] : splat(0);
        EACH(round, (GROUP > 1) + (GROUP > 2) + (GROUP > 4))
            EACH(i, GROUP >> (round + 1))
                parts[i] = unzip(parts[2 * i], 0, parts[2 * i + 1], 0) + unzip(parts[2 * i], 1, parts[2 * i + 1], 1);
        if (GROUP < LANES)
            parts[0] += SHUFFLE(parts[0], parts[0], PARTNER_LANE, GROUP, 0);
        memcpy(sums + batch * GROUP, parts, (size_t)smaller(GROUP, n - batch * GROUP) * sizeof(real));
    }
}

INLINE real max_lane(vec x)
{
    FOLD_LANES(vmax, x);
    return first_lane(x);
}

/* ---- Exponents and tables ---- */

/* A table of 2^TABLE_BITS entries can be indexed without leaving the registers. */
#if AVX512
#define TABLE_BITS BY_TYPE(5, 4)
#elif AVX2
#define TABLE_BITS BY_TYPE(3, 2)
#else
#define TABLE_BITS 0
#endif

/* table[index mod 2^TABLE_BITS] */
INLINE vec lookup(const real *table, bits index)
{
#if AVX512
    return X86(permutex2var)(load(table), (__m512i)index, load(table + LANES));
#elif AVX2 && REAL_BITS == 32
    return _mm256_permutevar8x32_ps(load(table), (__m256i)index);
#elif AVX2
    /* AVX2 permutes 32-bit lanes only, so entry j is fetched as the pair 2j, 2j + 1. */
    __m256i twice = _mm256_shuffle_epi32((__m256i)(index + index), 0xa0);
    return (vec)_mm256_permutevar8x32_ps((__m256)load(table), twice | _mm256_set1_epi64x(1LL << 32));
#else
    (void)index;
    return splat(table[0]);
#endif
}

/* A float whose low bits are this whole number. */
INLINE vec in_low_bits(vec index) { return index + (real)((word)1 << MANTISSA_BITS); }

/* table[index], for whole numbers below `length`. Reads up to CK_TABLE_PADDING values past the table. */
INLINE vec entry_at(const real *table, ptrdiff_t length, vec index)
{
    bits low = to_bits(in_low_bits(index));
    vec entry = lookup(table, low);
    for (size_t start = 1 << TABLE_BITS; start < (size_t)length; start += 1 << TABLE_BITS)
        entry = pick(at_most(splat((real)start), index), lookup(table + start, low), entry);
    return entry;
}

#if AVX512
/* x * 2^floor(n), rounded once, over the whole range */
#define NATIVE_LDEXP X86(scalef)
/* x = 2^n m with m in [3/4, 3/2), subnormals too. n is infinite for 0 and inf, and m is NaN below 0. */
#define NATIVE_MANTISSA(x) X86(getmant)(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan)
#define NATIVE_EXPONENT(x, m) (X86(getexp)(x) - X86(getexp)(m))
#endif
