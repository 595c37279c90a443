/* The gamma function, in the forms whose large parts have been cancelled on paper.
 *
 * A density such as x^a e^-x / gamma(a) is its peak, a function of a alone, times e^-deviance. Both
 * are small where the density matters, however large a is.
 */
#pragma once

#include "elementary.h"

/* log gamma(a) - ((a - 1/2) log a - a + log sqrt(2 pi)), given 1 / a <= 1. */
INLINE vec stirling_error(vec inverse) { return inverse * RATIONAL(STIRLING_ERROR, inverse); }

/* log gamma(a) for 0 < a <= 5/2, accurate near both its zeros. `a_less_1` may hold digits that a lacks. */
static vec small_log_gamma(vec a, vec a_less_1)
{
    mask near_0 = less(a, splat(0.5)), near_2 = less(splat(1.5), a);
    vec t = pick(near_0, a, pick(near_2, a_less_1 - 1, a_less_1));
    /* gamma(2 + t) is gamma(a) times 1, 1 + t or t (1 + t). */
    vec steps = pick(near_0, t * t + t, 1 + t);
    return t * RATIONAL(LOG_GAMMA, t) - only(~near_2, log_near_one(steps, pick(near_0, steps - 1, t)));
}

/* log(a^a e^-a / gamma(a)), for a > 0 */
static vec log_gamma_peak(vec a)
{
    vec log = vlog(a), peak = 0.5 * log - LOG_SQRT_2PI - stirling_error(1 / a);
    mask small = less(a, ONE);
    return any(small) ? pick(small, a * log - a - small_log_gamma(a, a - 1), peak) : peak;
}

/* log(a) - digamma(a), for a > 0: the slope of Stirling's series, after ten steps up where a is too small for it. */
static vec digamma_gap(vec a)
{
    mask small = less(a, splat(10));
    vec inverse = 1 / add_where(small, a, splat(10)), slope = ZERO, steps = ZERO;
    for (int i = LENGTH(STIRLING_SERIES) - 1; i > 0; i -= 2)
        slope = slope * (inverse * inverse) + (real)i * STIRLING_SERIES[i];
    if (any(small)) {
        for (int step = 9; step >= 0; step--)
            steps += 1 / (a + (real)step);
        steps = only(small, steps - vlog(1 + 10 / vmax(a, splat(1e-300))));
    }
    return inverse * (0.5 + inverse * slope) + steps;
}

/* log gamma(1 + a), for a > 0 */
static vec log_factorial(vec a)
{
    mask small = less(a, splat(1.5));
    vec near = any(small) ? small_log_gamma(1 + a, a) : ZERO;
    return all(small) ? near : pick(small, near, (a + 1) * vlog(a) - a - log_gamma_peak(a));
}

/* a log(a / mean) + mean - a, for a > 0 and mean = n * x. The caller knows `excess`, mean - a, more accurately. */
INLINE vec deviance_of(vec a, vec inverse_a, vec n, extended x, vec excess)
{
    vec ratio = n * x.value * inverse_a, deviance = a * log_near_one_normal(ratio, excess * inverse_a).gap;
    mask unusual = is_not_normal_positive(ratio) | is_not_normal_positive(x.value);
    if (!RARELY(any(unusual)))
        return deviance;
    vec log_ratio = slow_log_of(x) + (slow_log(n) - slow_log(a));
    return pick(unusual, excess - a * vmin(splat(1e4), log_ratio), deviance);
}

/* ---- log(x^k e^-x / k!) for real k > -1: the Poisson mass, and the gamma density ---- */

typedef struct {
    vec k, inverse_k, constant;
    mask plain; /* where the plain formula serves */
} poisson_term;

/* The plain formula is quicker, but loses about k log k rounding errors. It is used below `least_large` >= 1. */
INLINE poisson_term poisson_term_for(vec k, vec k_plus_1, real least_large)
{
    mask small = less(k, ONE), fractional = small & ~equal(k, ZERO), plain = less(k, splat(least_large));
    vec centre = vmax(ONE, k), inverse = 1 / centre, log = vlog(centre);
    vec constant = -0.5 * log - LOG_SQRT_2PI - stirling_error(inverse);
    constant = only(~small, least_large > 1 ? add_where(plain, constant, k - k * log) : constant);
    if (any(fractional))
        constant = pick(fractional, -small_log_gamma(k_plus_1, k), constant);
    return (poisson_term){k, inverse, constant, plain};
}

INLINE vec log_poisson_term(poisson_term p, extended x)
{
    vec plain = ZERO;
    if (any(p.plain)) {
        plain = p.k * vlog(x.value) + (p.constant - x.value);
        mask unusual = is_not_normal_positive(x.value);
        if (RARELY(any(unusual)))
            plain = pick(unusual, times_log(p.k, vmin(splat(1e4), x.log)) + (p.constant - x.value), plain);
        if (all(p.plain))
            return plain;
    }
    vec k = vmax(ONE, p.k);
    return pick(p.plain, plain, p.constant - deviance_of(k, p.inverse_k, ONE, x, x.value - k));
}

/* ---- The same for two counts a and b with shares x and y: the binomial and the beta ---- */

/* a - (a + b) x. Near the mean its two terms cancel, so neither may be rounded. */
INLINE vec shortfall(vec a, vec b, share s)
{
    vec n = a + b, lost = vmin(a, b) - (n - vmax(a, b));
    mask by_y = less(s.y.value, s.x.value);
    vec part = vmin(s.x.value, s.y.value);
    return negated_where(by_y, fused(-n, part, pick(by_y, b, a)) - lost * part);
}

/* log(peak / (x^a y^b)), where the peak is at x = a / (a + b), and d is the shortfall. */
INLINE vec pair_deviance(vec a, vec inverse_a, vec b, vec inverse_b, share s, vec d)
{
    return deviance_of(a, inverse_a, a + b, s.x, -d) + deviance_of(b, inverse_b, a + b, s.y, d);
}

/* log(x^a y^b / B(a, b)) at that peak */
static vec log_beta_peak(vec a, vec b)
{
    vec inverse_n = 1 / (a + b);
    vec errors = stirling_error(inverse_n) - stirling_error(1 / a) - stirling_error(1 / b);
    vec peak = 0.5 * vlog(vmax(a, b) * inverse_n * vmin(a, b)) - LOG_SQRT_2PI + errors;
    mask small = less(vmin(a, b), ONE);
    return any(small) ? pick(small, log_gamma_peak(a) + log_gamma_peak(b) - log_gamma_peak(a + b), peak) : peak;
}

static vec log_beta(vec a, vec b)
{
    vec low = vmin(a, b), high = vmax(a, b);
    extended ratio = quotient(low, high);
    vec log_ratio = log_of(ratio), log_growth = vlog1p(ratio.value);
    vec general = low * log_ratio - (low + high) * log_growth - log_beta_peak(a, b);
    /* B(1, b) = 1 / b, so that the uniform density has a log of exactly zero. */
    return pick(equal(low, ONE), log_ratio, pick(equal(high, ONE), -log_ratio, general));
}

/* log(gamma(b + a) / gamma(b)) for a < 1, to full relative accuracy even as a vanishes. */
static vec log_gamma_ratio(vec b, vec a)
{
    vec growth = ZERO; /* the product of (b + a) / b over the steps, less 1 */
    for (int step = 0; step < 10; step++, b += 1)
        growth += (1 + growth) * (a / b);
    /* The divided difference of Stirling's series, by Horner's rule at both points at once. */
    vec from = 1 / b, to = 1 / (b + a), value = ZERO, slope = ZERO;
    for (int i = LENGTH(STIRLING_SERIES) - 1; i >= 0; i--) {
        slope = slope * to + value;
        value = value * from + STIRLING_SERIES[i];
    }
    log_and_gap logs = log_near_one_normal(1 + a * from, a * from);
    return a * vlog(b + a) - b * logs.gap - 0.5 * logs.log - a * from * to * slope - vlog1p(growth);
}
