/* One tail of a distribution, in a form that gives all of cdf, sf, logcdf and logsf in full. */
#pragma once

#include "elementary.h"

/* exp(log_scale) * factor. It must be the smaller tail or nearly, so that 1 - tail does not cancel. */
typedef struct {
    vec log_scale, factor;
    mask upper;
} tail;

INLINE tail pick_tail(mask m, tail a, tail b)
{
    return (tail){pick(m, a.log_scale, b.log_scale), pick(m, a.factor, b.factor), (m & a.upper) | (~m & b.upper)};
}

INLINE tail empty_tail(mask upper) { return (tail){-INFINITE, ONE, upper}; }

/* At the ends of the support, the factor may be anything. */
INLINE tail tidy_tail(tail t) { return pick_tail(equal(t.log_scale, -INFINITE), empty_tail(t.upper), t); }

/* The smaller tail, given the log of the lower one to full relative accuracy. */
INLINE tail tail_from_log_cdf(vec log_cdf)
{
    mask upper = less(splat(-LOG_2), log_cdf);
    return (tail){only(~upper, log_cdf), pick(upper, -vexpm1(log_cdf), ONE), upper};
}

INLINE tail tail_of(extended mass, mask upper)
{
    mask unusual = is_not_normal_positive(mass.value);
    return (tail){only(unusual, mass.log), pick(unusual, ONE, mass.value), upper};
}

INLINE vec tail_mass(tail t) { return all(equal(t.log_scale, ZERO)) ? t.factor : vexp(t.log_scale) * t.factor; }

INLINE vec probability(tail t, mask upper)
{
    vec mass = tail_mass(t);
    return pick(t.upper ^ upper, 1 - mass, mass);
}

/* The log probability, less `log_scale` where the tail is on the side asked for. */
INLINE vec log_remainder(tail t, mask upper)
{
    mask other = t.upper ^ upper;
    vec mass = tail_mass((tail){only(other, t.log_scale), t.factor, t.upper});
    return log_near_one(pick(other, 1 - mass, t.factor), pick(other, -mass, t.factor - 1));
}

INLINE vec log_probability(tail t, mask upper)
{
    return only(~(t.upper ^ upper), t.log_scale) + log_remainder(t, upper);
}
