/* Quantiles from tails. The target is a tail of mass p <= 1/2 or so, on the side that `upper` names. */
#pragma once

#include "incomplete.h"

#define MOST_STEPS 100
#define LEAST_TRIED 1e-300

/* The shapes of a distribution, and what does not change from step to step. */
typedef struct {
    vec a, b, constant;
} shapes;

/* Halley's method on the log of the tail, as a function of log r, for a variable r in (0, inf).
 *
 * For the gamma, the beta's odds and |t|, the density of log r is log-concave. So the tails are too, and
 * Newton's step never overshoots from outside. From inside it can, so there it is held to a growing reach.
 * Past the range tried, the tail is a power of r, and one last step is exact.
 */
INLINE vec invert_tail(sloped_tail (*tail_at)(vec, shapes), shapes given, vec p, mask upper, vec r)
{
    vec log_p = vlog(p), reach = splat(2);
    mask pending = ALL_LANES;
    for (int i = 0; i < MOST_STEPS && any(pending); i++, reach *= 2) {
        vec tried = clamp(r, LEAST_TRIED, 1 / LEAST_TRIED);
        sloped_tail at = tail_at(tried, given);
        mask other = at.tail.upper ^ upper;
        vec log_rest = log_remainder(at.tail, upper);
        log_rest = pick(other, vmax(log_rest, splat(-37)), log_rest); /* a complement may round to zero */
        vec miss = only(~other, at.tail.log_scale) - log_p + log_rest;
        vec rate = negated_where(upper, vexp(at.log_density + only(other, at.tail.log_scale) - log_rest));

        vec newton = -miss / rate, step = newton / clamp(1 + 0.5 * newton * (at.slope - rate), 0.5, 2);
        mask leaving = (equal(tried, splat(LEAST_TRIED)) & less(step, ZERO)) |
                       (equal(tried, splat(1 / LEAST_TRIED)) & less(ZERO, step));
        step = pick(less(ZERO, miss) & ~leaving, vmin(reach, vmax(-reach, step)), step);
        mask by_complement = leaving & (less(ZERO, step) ^ upper); /* the power law is the other tail's */
        if (RARELY(any(by_complement))) {
            vec excess = p * vexpm1(miss), mass = p + excess, rest = 1 - mass;
            step = pick(by_complement, -vlog1p(excess / rest) * rest / (rate * mass), step);
        }
        vec growth = vexpm1(step);
        r = pick(pending, pick(less(step, -ONE), tried * slow_exp(step), tried + tried * growth), r);

        /* Go on while the cubic error of that step, and the miss, are both above rounding. */
        vec bend = step * (1 + vabs(at.slope) + vabs(rate));
        pending &= ~leaving & less(splat(5e-17), vabs(step) * vmin(splat(0.1), bend * bend)) &
                   less(4e-16 * (1 - log_p), vabs(miss));
    }
    return r;
}

/* The least count whose cdf reaches the target, or whose sf falls to it: gallop from a guess, then bisect.
 * `last` is the end of the support. */
INLINE vec search_counts(tail (*tail_at)(vec, shapes), shapes given, vec p, mask upper, vec guess, vec last)
{
    /* A tie, such as the median of one coin, must not hang on the rounding of the tail. */
    vec target = p * (1 + negated_where(~upper, splat(64 * REAL_EPSILON)));
    vec below = -ONE, reached = last, k = vmin(last - 1, vmax(guess, ZERO)), stride = 1 + vfloor(k * REAL_EPSILON);
    mask pending = less(below, k), has_below = NO_LANES, has_reached = NO_LANES;
    for (int i = 0; i < 22 * MOST_STEPS && any(pending); i++, stride *= 2) {
        vec mass = probability(tail_at(vmax(k, ZERO), given), upper);
        mask enough = (upper & at_most(mass, target)) | (~upper & at_most(target, mass));
        reached = pick(pending & enough, k, reached), below = pick(pending & ~enough, k, below);
        has_reached |= enough, has_below |= ~enough;
        vec gallop = vmin(reached - 1, vmax(below + 1, k + negated_where(enough, stride)));
        vec next = pick(has_below & has_reached, below + vfloor(0.5 * (reached - below)), gallop);
        pending &= less(below, next) & less(next, reached);
        k = pick(pending, next, k);
    }
    return reached;
}

/* A first guess at a count's quantile, from its first three cumulants (Cornish-Fisher). */
INLINE vec guess_count(vec p, mask upper, vec mean, vec variance, vec third_over_variance)
{
    vec z = negated_where(~upper, normal_deviate(p));
    return vfloor(mean + vsqrt(variance) * z + third_over_variance * (z * z - 1) / 6 + 0.5);
}
