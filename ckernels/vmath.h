/* exp and log on vectors. tests/core/test_vector_math.py holds each to its stated error. */
#pragma once

#include "coefficients.h"
#include "simd.h"

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define POLYNOMIAL(coefficients, x) polynomial(coefficients, LENGTH(coefficients), x)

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

/* e^x = fraction * 2^floor(n), with the fraction near [1, 2). */
typedef struct {
    vec fraction, n;
    bits exponent; /* floor(n), in its lowest bits */
} split_exp;

INLINE split_exp exp_split(vec x)
{
    /* Adding this rounds to a multiple of 2^-TABLE_BITS, and leaves that multiple in the low bits. */
    const real rounder = (real)1.5 * (real)((word)1 << (MANTISSA_BITS - TABLE_BITS));
    vec shifted = x * LOG2_E + rounder, n = shifted - rounder;
    vec r = x - n * LN2_HIGH - n * LN2_LOW;
    vec power = lookup(EXP2_TABLE, to_bits(shifted));
    vec expm1 = r * r * POLYNOMIAL(EXP_SERIES, r) + r;
    return (split_exp){power * expm1 + power, n, to_bits(shifted) >> TABLE_BITS};
}

/* x * 2^exponent, where both x and the result are normal */
INLINE vec add_exponent(vec x, bits exponent) { return from_bits(to_bits(x) + (exponent << MANTISSA_BITS)); }

#define EXP_UNDERFLOW BY_TYPE(-105.0f, -747.0)
#define EXP_OVERFLOW BY_TYPE(89.0f, 710.0)
#define EXP_LEAST_NORMAL BY_TYPE(-87.3f, -708.3)

/* The fraction scaled in two steps, through the normal range, so that it is rounded once. */
INLINE vec exp_join(split_exp e, mask negative)
{
#ifdef NATIVE_LDEXP
    (void)negative;
    return NATIVE_LDEXP(e.fraction, e.n);
#else
    vec detour = pick(negative, splat((real)0x1p-64), splat((real)0x1p64));
    /* In bits, 2^(k - j) is 2^k - 2^j + 2^0. */
    vec power = from_bits(((e.exponent + 2 * EXPONENT_BIAS) << MANTISSA_BITS) - to_bits(detour));
    return e.fraction * power * detour;
#endif
}

/* e^x for any x, within 1.5 ULP. */
INLINE vec vexp(vec x)
{
    x = vmin(splat(EXP_OVERFLOW), vmax(splat(EXP_UNDERFLOW), x));
    return exp_join(exp_split(x), less(x, splat(0)));
}

/* The same for x <= 0 or NaN. */
INLINE vec vexp_nonpositive(vec x)
{
    return exp_join(exp_split(vmax(splat(EXP_UNDERFLOW), x)), equal(splat(0), splat(0)));
}

/* e^x for floor < x <= 0, and zero for anything below and for NaN; floor >= EXP_LEAST_NORMAL.
 * No subnormal arises, which on some processors would cost a hundred cycles. */
INLINE vec vexp_above(vec x, vec floor)
{
    split_exp e = exp_split(x);
#ifdef NATIVE_LDEXP
    return only(less(floor, x), NATIVE_LDEXP(e.fraction, e.n));
#else
    return only(less(floor, x), add_exponent(e.fraction, e.exponent));
#endif
}

/* ---- log ---- */

/* log(x 2^shift) + addend, for normal x > 0 and an addend of the order of one rounding error. */
INLINE vec log_normal(vec x, vec shift, vec addend)
{
    /* x = 2^n (1 + f), with 1 + f in [sqrt(1/2), sqrt(2)). */
    const real two_to_mantissa = (real)((word)1 << MANTISSA_BITS);
    bits biased = (to_bits(x) + (to_bits(splat(1)) - to_bits(splat(SQRT_HALF)))) >> MANTISSA_BITS;
    vec n = from_bits(biased | to_bits(splat(two_to_mantissa))) - (two_to_mantissa + EXPONENT_BIAS - shift);
    vec f = add_exponent(x, EXPONENT_BIAS - biased) - 1;

    /* log(1 + f) = 2 atanh(s) = f - s (f - s^2 P(s^2)), so the division rounds only a correction. */
    vec s = f / (2 + f), square = s * s;
    vec correction = s * (square * POLYNOMIAL(LOG_SERIES, square) - f) + (n * LN2_LOW + addend);
    return n * LN2_HIGH + (f + correction);
}

/* log(x) + addend for any x. Where the log is not finite, the addend is ignored. */
INLINE vec log_plus(vec x, vec addend)
{
    mask normal = at_most(splat(REAL_MIN), x), finite = less(x, splat(INFINITY));
    if (!RARELY(!all(normal & finite)))
        return log_normal(x, splat(0), addend);
    vec y = log_normal(pick(normal, x, x * (real)0x1p64), only(~normal, splat(-64)), addend);
    y = pick(less(splat(0), x), pick(finite, y, x), splat(NAN));
    return pick(equal(x, splat(0)), splat(-INFINITY), y);
}

/* log(x) for any x, within 1.5 ULP. */
INLINE vec vlog(vec x) { return log_plus(x, splat(-0.0)); }

/* log|a + b|, as if the sum were exact. */
INLINE vec vlog_of_sum(vec a, vec b)
{
    vec sum = a + b, b_part = sum - a;
    vec lost = (a - (sum - b_part)) + (b - b_part);
    return log_plus(vabs(sum), lost / sum);
}
