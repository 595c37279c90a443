/* Student's t with df degrees of freedom, and its closed forms at df = 1: the Cauchy distribution. */
#pragma once

#include "family.h"

/* log(1 + z^2 / df), also where the square overflows. */
INLINE vec log_spread(point at, vec df, vec inverse_df)
{
    vec square = at.z * inverse_df * at.z, log = vlog1p(square);
    mask overflowed = is_not_finite(square);
    return RARELY(any(overflowed)) ? pick(overflowed, 2 * slow_log_of(magnitude(at)) - slow_log(df), log) : log;
}

INLINE mask t_valid(vec df, vec b) { return less(ZERO, df); }

/* To rounding, this many degrees of freedom are infinitely many. */
INLINE vec finite_df(vec df) { return vmin(df, splat(1e300)); }

/* The log density at zero. Below df = 1, it comes from that at df + 2. */
INLINE vec t_log_peak(vec df)
{
    mask small = less(df, ONE);
    vec inverse = 1 / add_where(small, df, splat(2)), peak = inverse * RATIONAL(STUDENT, inverse) - LOG_SQRT_2PI;
    return any(small) ? add_where(small, peak, 0.5 * slow_log(df * (df + 2) / ((df + 1) * (df + 1)))) : peak;
}

typedef struct {
    vec df, inverse_df, exponent, log_peak;
} t_constants;

INLINE void t_prepare(vec df, vec b, void *constants)
{
    df = finite_df(df);
    *(t_constants *)constants = (t_constants){df, 1 / df, 0.5 * df + 0.5, t_log_peak(df)};
}

INLINE vec t_log_density(point at, const void *constants)
{
    const t_constants *c = constants;
    return c->log_peak - c->exponent * log_spread(at, c->df, c->inverse_df);
}

/* A tail of |T|, by the incomplete beta function with shapes df / 2 and 1 / 2. In place of the log
 * density, this gives half its exponential. */
static sloped_tail folded_tail(point at, vec df, vec log_peak)
{
    vec z = vabs(at.z), inverse_df = 1 / df, square = z * inverse_df * z, a = 0.5 * df, half = splat(0.5);
    mask far = less(ONE, square);
    vec x = 1 / (1 + square), y = pick(far, 1 - x, square * x);
    vec d = 0.5 * (pick(far, df * y, z * z * x) - x); /* y itself may underflow */
    vec root = pick(far, ONE, z) * vsqrt(pick(far, df * y, x));
    mask upper = less(x - y, d);
    vec fraction = beta_fraction(pick(upper, a, half), pick(upper, half, a), pick(upper, x, y),
                                 negated_where(~upper, d), ALL_LANES);
    return (sloped_tail){{log_peak - a * log_spread(at, df, inverse_df), root * fraction, upper}, root, -2 * d};
}

INLINE tail t_tail(point at, vec df, vec b)
{
    df = finite_df(df);
    tail folded = folded_tail(at, df, t_log_peak(df)).tail;
    mask upper = less(ZERO, at.z);
    return pick_tail(folded.upper, (tail){folded.log_scale, 0.5 * folded.factor, upper},
                     (tail){ZERO, 0.5 - 0.5 * tail_mass(folded), upper});
}

INLINE sloped_tail t_tail_for_search(vec z, shapes given)
{
    sloped_tail at = folded_tail((point){z, z, ONE, ONE}, given.a, given.constant);
    at.log_density = vlog(2 * at.log_density);
    return at;
}

INLINE vec t_quantile(vec p, mask upper, vec df, vec b)
{
    df = finite_df(df);
    /* Near the centre, the mass between -t and t keeps digits that the tails lose. */
    mask outer = less(p, splat(0.25)), off_centre = less(p, splat(0.5));
    vec mass = pick(outer, 2 * p, pick(off_centre, 1 - 2 * p, p));
    vec z = normal_deviate(pick(off_centre, p, splat(0.25))) * (1 + 2 / (8 * df + 1)); /* Wallace's approximation */
    vec guess = vmax(z, vsqrt(df * vexpm1(z * z / df)));
    vec t = invert_tail(t_tail_for_search, (shapes){df, b, t_log_peak(df)}, mass, outer, guess);
    return only(off_centre, negated_where(~upper, t));
}

static const family t_family = {
    .valid = t_valid, .support = whole_line, .prepare = t_prepare,
    .log_density = t_log_density, .tail = t_tail, .quantile = t_quantile,
};

INLINE vec cauchy_log_density(point at, const void *none) { return -LOG_PI - log_spread(at, ONE, ONE); }

INLINE vec cauchy_density(point at, const void *none)
{
    vec spread = 1 + at.z * at.z, density = at.inverse_scale * (2 / TWO_PI) / spread;
    mask overflowed = is_not_finite(spread) | is_not_finite(density);
    if (RARELY(any(overflowed)))
        density = pick(overflowed, slow_exp(cauchy_log_density(at, none) - slow_log(at.scale)), density);
    return density;
}

INLINE tail cauchy_tail(point at, vec a, vec b)
{
    mask far = less(ONE, vabs(at.z));
    extended inverse = quotient(at.scale, vmax(vabs(at.offset), at.scale));
    vec w = vmin(vabs(at.z), inverse.value), angle = RATIONAL(ARCTAN, w * w);
    tail t = tail_of(inverse, less(ZERO, at.z));
    t.factor = pick(far, t.factor * angle, 0.5 - w * angle);
    return t;
}

INLINE vec cauchy_quantile(vec p, mask upper, vec a, vec b)
{
    mask far = less(p, splat(0.25));
    vec w = vmin(p, 0.5 - p), top = w * POLYNOMIAL(TAN_TOP, w * w), bottom = POLYNOMIAL(TAN_BOTTOM, w * w);
    return negated_where(~upper, pick(far, bottom, top) / pick(far, top, bottom));
}

static const family cauchy_family = {
    .valid = always_valid, .support = whole_line,
    .log_density = cauchy_log_density, .density = cauchy_density, .tail = cauchy_tail, .quantile = cauchy_quantile,
};
