/* exp and log on vectors. tests/core/test_vector_math.py holds each to its stated error. */
#pragma once

#include "coefficients/exp_log.h"
#include "simd.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define POLYNOMIAL(coefficients, x) polynomial(coefficients, LENGTH(coefficients), x)
#define RATIONAL(name, x) (POLYNOMIAL(name##_TOP, x) / POLYNOMIAL(name##_BOTTOM, x))

/* c[0] + c[1] x + ..., as two Horner chains in x^2, which halves the latency. */
INLINE vec polynomial(const real *c, int n, vec x)
{
    if (n == 1)
        return splat(c[0]);
    vec square = x * x, chain[2];
    UNROLLED for (int i = n - 1; i >= 0; i--)
        chain[i % 2] = i >= n - 2 ? splat(c[i]) : chain[i % 2] * square + c[i];
    return chain[1] * x + chain[0];
}

/* ---- exp ---- */

#define EXP_UNDERFLOW BY_TYPE(-105.0f, -747.0)
#define EXP_OVERFLOW BY_TYPE(89.0f, 710.0)
#define EXP_LEAST_NORMAL BY_TYPE(-87.3f, -708.3)

/* x * 2^exponent, where both x and the result are normal */
INLINE vec add_exponent(vec x, bits exponent) { return from_bits(to_bits(x) + (exponent << MANTISSA_BITS)); }

/* e^x, from a table of powers of two and a short series. The result passes through `detour` times
 * itself, a power of two that keeps it normal, so that a subnormal or infinite one is rounded once.
 * It is left times 2^lift, where `lift` is a constant. */
INLINE vec exp_by_way_of(vec x, vec detour, int lift)
{
    /* Adding this rounds to a multiple of 2^-TABLE_BITS, and leaves that multiple in the low bits. */
    const real rounder = (real)1.5 * (real)((word)1 << (MANTISSA_BITS - TABLE_BITS));
    vec shifted = x * LOG2_E + rounder, n = shifted - rounder;
    vec r = x - n * LN2_HIGH - n * LN2_LOW;
    vec expm1 = r * r * POLYNOMIAL(EXP_SERIES, r) + r;
    vec power = lookup(EXP2_TABLE, to_bits(shifted));
#ifdef NATIVE_LDEXP
    (void)detour;
    return NATIVE_LDEXP(power * expm1 + power, lift ? n + (real)lift : n);
#else
    power = add_exponent(power, (to_bits(shifted) >> TABLE_BITS) + (word)lift);
    power = from_bits(to_bits(power) + (to_bits(detour) - to_bits(splat(1))));
    return (power * expm1 + power) * from_bits(2 * to_bits(splat(1)) - to_bits(detour));
#endif
}

/* e^x for any x, within 1.5 ULP. */
INLINE vec vexp(vec x)
{
    x = vmin(splat(EXP_OVERFLOW), vmax(splat(EXP_UNDERFLOW), x));
    return exp_by_way_of(x, pick(less(x, splat(0)), splat((real)0x1p64), splat((real)0x1p-64)), 0);
}

/* e^x * 2^LIFT for x <= 0 or NaN, which is never subnormal. What is cut off below, no sum would notice. */
#define LIFT BY_TYPE(64, 512)
#define UNLIFT BY_TYPE(0x1p-64f, 0x1p-512)
INLINE vec vexp_lifted(vec x) { return exp_by_way_of(vmax(splat(BY_TYPE(-130.0f, -1000.0)), x), splat(1), LIFT); }

/* e^x for x <= 0 or NaN. */
INLINE vec vexp_nonpositive(vec x)
{
#ifdef NATIVE_LDEXP
    return exp_by_way_of(vmax(splat(EXP_UNDERFLOW), x), splat(1), 0);
#else
    if (!RARELY(any(less(x, splat(EXP_LEAST_NORMAL)))))
        return exp_by_way_of(x, splat(1), 0);
    /* A product that underflows takes many times as long. Adding the least normal rounds just as it would. */
    vec lifted = vexp_lifted(x), least = splat(REAL_MIN / UNLIFT);
    vec subnormal = from_bits(to_bits(lifted + least) - to_bits(least));
    return pick(less(lifted, least), subnormal, vmax(least, lifted) * UNLIFT);
#endif
}

/* e^x for floor < x <= 0, and zero for anything below and for NaN; floor >= EXP_LEAST_NORMAL.
 * No subnormal is returned: on some processors, each later use would cost a hundred cycles. */
INLINE vec vexp_above(vec x, vec floor) { return only(less(floor, x), exp_by_way_of(x, splat(1), 0)); }

/* ---- log ---- */

/* x = 2^n (1 + f), with 1 + f in [sqrt(1/2), sqrt(2)) */
typedef struct {
    vec n, f;
} binary_split;

/* For normal x > 0. */
INLINE binary_split split_binary(vec x)
{
    const real two_to_mantissa = (real)((word)1 << MANTISSA_BITS);
    bits biased = (to_bits(x) + (to_bits(splat(1)) - to_bits(splat(SQRT_HALF)))) >> MANTISSA_BITS;
    vec n = from_bits(biased | to_bits(splat(two_to_mantissa))) - (two_to_mantissa + EXPONENT_BIAS);
    return (binary_split){n, add_exponent(x, EXPONENT_BIAS - biased) - 1};
}

/* f - log(1 + f), in that range. As log(1 + f) = 2 atanh(s), the division rounds only this remainder. */
INLINE vec log1p_remainder(vec f)
{
    vec s = f / (2 + f), square = s * s;
    return s * (f - square * POLYNOMIAL(LOG_SERIES, square));
}

/* log(x) + addend for any x, and a finite addend of the order of one rounding error. */
INLINE vec log_plus(vec x, vec addend);

#if defined(NATIVE_MANTISSA) && REAL_BITS == 64

/* With a table in registers there is no division, and the special cases take care of themselves. */
INLINE vec log_plus(vec x, vec addend)
{
    vec m = NATIVE_MANTISSA(x), n = NATIVE_EXPONENT(x, m);
    bits nearest = to_bits(m * 20 + 0x1.8p52);
    vec r = m * lookup(LOG_INVERSES, nearest) - 1;
    vec small = r * r * POLYNOMIAL(LOG1P_SERIES, r) + (n * LN2_LOW + addend);
    return (n * LN2_HIGH + lookup(LOG_TABLE, nearest)) + (r + small);
}

#else

INLINE vec log_shifted(vec x, vec shift, vec addend)
{
    binary_split parts = split_binary(x);
    vec n = parts.n + shift;
    return n * LN2_HIGH + (parts.f + (n * LN2_LOW + addend - log1p_remainder(parts.f)));
}

INLINE vec log_plus(vec x, vec addend)
{
    if (!RARELY(any(is_not_normal_positive(x))))
        return log_shifted(x, splat(-0.0), addend);
    mask normal = at_most(splat(REAL_MIN), x), finite = less(x, splat(INFINITY));
    vec y = log_shifted(pick(normal, x, x * (real)0x1p64), only(~normal, splat(-64)), addend);
    y = pick(less(splat(0), x), pick(finite, y, x), splat(NAN));
    return pick(equal(x, splat(0)), splat(-INFINITY), y);
}

#endif

/* log(x) for any x, within 1.5 ULP. */
INLINE vec vlog(vec x) { return log_plus(x, splat(-0.0)); }

/* log(1 + t) for any 1 + t, within 3 ULP. Near 1, what its rounding lost is added back. */
INLINE vec log_near_one(vec one_plus_t, vec t)
{
    return log_plus(one_plus_t, only(less(vabs(t), splat(0.5)), t - (one_plus_t - 1)));
}

INLINE vec vlog1p(vec t) { return log_near_one(1 + t, t); }

/* log|a + b|, as if the sum were exact. */
INLINE vec vlog_of_sum(vec a, vec b)
{
    vec sum = a + b, b_part = sum - a;
    vec lost = (a - (sum - b_part)) + (b - b_part);
    vec correction = lost / sum;
    return log_plus(vabs(sum), only(~is_not_finite(correction), correction));
}
