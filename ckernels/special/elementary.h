/* Logs and exponentials that stay accurate where the plain ones cancel, overflow or underflow.
 * This folder and ../distributions are compiled for float64 only.
 */
#pragma once

#include "../coefficients/special.h"
#include "../vmath.h"

#define ZERO splat(0)
#define ONE splat(1)
#define INFINITE splat(INFINITY)

INLINE mask is_positive(vec x) { return less(ZERO, x) & less(x, INFINITE); }
INLINE mask is_count(vec x) { return at_most(ZERO, x) & less(x, INFINITE) & equal(vfloor(x), x); }
INLINE vec negated_where(mask m, vec x) { return pick(m, -x, x); }
INLINE vec clamp(vec x, real low, real high) { return vmin(splat(high), vmax(splat(low), x)); }

/* a * log, where a zero times an infinite log is zero. */
INLINE vec times_log(vec a, vec log) { return only(~equal(a, ZERO), a * log); }

/* For the rare paths, which need not be inlined. */
static vec slow_log(vec x) { return vlog(x); }
static vec slow_exp(vec x) { return vexp(x); }

typedef struct {
    vec log; /* log(1 + t) */
    vec gap; /* t - log(1 + t) */
} log_and_gap;

/* Takes 1 + t, a normal number, and t, and relies on each where it is the accurate one. */
INLINE log_and_gap log_near_one_normal(vec one_plus_t, vec t)
{
    binary_split parts = split_binary(one_plus_t);
    mask near = equal(parts.n, ZERO);
    vec n = parts.n, f = pick(near, t, parts.f), remainder = log1p_remainder(f);
    return (log_and_gap){n * LN2_HIGH + (f + (n * LN2_LOW - remainder)),
                         only(~near, one_plus_t - 1 - f - n * LN2_HIGH - n * LN2_LOW) + remainder};
}

/* For |x| <= 1/2. */
INLINE vec small_expm1(vec x) { return x * x * POLYNOMIAL(EXPM1_SERIES, x) + x; }

INLINE vec vexpm1(vec x) { return pick(less(vabs(x), splat(0.5)), small_expm1(x), vexp(x) - 1); }

/* A number >= 0 that may have overflowed or underflowed. Only then is `log` set. */
typedef struct {
    vec value, log;
} extended;

/* `value` is top / bottom, both >= 0. */
INLINE extended known_quotient(vec value, vec top, vec bottom)
{
    return (extended){value, RARELY(any(is_not_normal_positive(value))) ? slow_log(top) - slow_log(bottom) : ZERO};
}

INLINE extended quotient(vec top, vec bottom) { return known_quotient(top / bottom, top, bottom); }
INLINE extended exactly(vec x) { return (extended){x, RARELY(any(is_not_normal_positive(x))) ? slow_log(x) : ZERO}; }

INLINE vec log_of(extended x)
{
    vec log = vlog(x.value);
    mask unusual = is_not_normal_positive(x.value);
    return RARELY(any(unusual)) ? pick(unusual, x.log, log) : log;
}

static vec slow_log_of(extended x) { return log_of(x); }

/* x and y = 1 - x, each to full relative accuracy. The smaller is taken to be exact. */
typedef struct {
    extended x, y;
} share;

INLINE share share_of(extended x) { return (share){x, exactly(1 - x.value)}; }

INLINE share swapped_where(mask m, share s)
{
    return (share){{pick(m, s.y.value, s.x.value), pick(m, s.y.log, s.x.log)},
                   {pick(m, s.x.value, s.y.value), pick(m, s.x.log, s.y.log)}};
}

INLINE vec log_part(extended part, extended rest)
{
    return pick(is_not_normal_positive(part.value), part.log, log_near_one(part.value, -rest.value));
}

INLINE vec log_x(share s) { return log_part(s.x, s.y); }
INLINE vec log_y(share s) { return log_part(s.y, s.x); }

/* The share with x / y = e^logit. */
INLINE share share_of_logit(vec logit)
{
    vec log_odds = -vabs(logit), odds = vexp_nonpositive(log_odds), larger = 1 / (1 + odds);
    return swapped_where(less(ZERO, logit), (share){{odds * larger, log_odds}, {larger, ZERO}});
}

/* The share with x / y = odds, a normal number. */
INLINE share share_of_odds(vec odds)
{
    vec y = 1 / (1 + odds);
    return (share){{odds * y, ZERO}, {y, ZERO}};
}
