/* The gamma distribution with shape a, and its kin: exponential, chi-squared and inverse gamma. */
#pragma once

#include "family.h"

#define LEAST_LARGE_POWER 20

INLINE void gamma_prepare(vec a, vec b, void *constants) 
{
    *(poisson_term *)constants = poisson_term_for(a - 1, a, LEAST_LARGE_POWER);
}

INLINE vec gamma_log_density(point at, const void *constants)
{
    const poisson_term *term = constants;
    if (RARELY(any(is_not_normal_positive(at.z))))
        return or_impossible(at_most(ZERO, at.offset), log_poisson_term(*term, positive_part(at)));
    return log_poisson_term(*term, (extended){at.z, ZERO});
}

INLINE tail gamma_tail(point at, vec a, vec b)
{
    return incomplete_gamma(a, log_gamma_peak(a), positive_part(at)).tail;
}

static vec guess_gamma_quantile(vec p, mask upper, vec a)
{
    /* The leading power of the lower tail bounds the quantile from below, and is exact near zero. */
    vec log_norm = log_factorial(a), log_cdf = log_near_one(pick(upper, 1 - p, p), pick(upper, -p, p - 1));
    vec bound = vexp(vmin((log_cdf + log_norm) / a, splat(700)));
    /* Wilson and Hilferty: the cube root is nearly normal. */
    vec variance = 1 / (9 * a), root = 1 - variance + negated_where(~upper, normal_deviate(p)) * vsqrt(variance);
    vec guess = a * root * root * root;
    mask small = less(a, splat(0.5));
    if (any(small)) { /* then the upper tail is about x^(a - 1) e^-x / gamma(a) */
        vec depth = vlog(a / p) - log_norm;
        guess = pick(small, only(upper & less(ONE, depth), depth - (1 - a) * vlog(depth)), guess);
    }
    return vmax(guess, bound);
}

INLINE sloped_tail gamma_tail_for_search(vec x, shapes given)
{
    return incomplete_gamma(given.a, given.constant, (extended){x, ZERO});
}

static vec gamma_quantile(vec p, mask upper, vec a, vec b)
{
    vec guess = guess_gamma_quantile(p, upper, a);
    return invert_tail(gamma_tail_for_search, (shapes){a, b, log_gamma_peak(a)}, p, upper, guess);
}

static const family gamma_family = {
    .valid = positive_a, .support = half_line, .prepare = gamma_prepare,
    .log_density = gamma_log_density, .tail = gamma_tail, .quantile = gamma_quantile,
};

/* ---- a = 1, in closed form ---- */

INLINE vec expon_log_density(point at, const void *none) { return or_impossible(at_most(ZERO, at.offset), -at.z); }

INLINE tail expon_tail(point at, vec a, vec b)
{
    extended z = positive_part(at);
    tail lower = tail_of((extended){-small_expm1(-z.value), z.log}, NO_LANES);
    return pick_tail(less(z.value, splat(0.5)), lower, (tail){-z.value, ONE, ALL_LANES});
}

INLINE vec expon_quantile(vec p, mask upper, vec a, vec b)
{
    return -log_near_one(pick(upper, p, 1 - p), pick(upper, p - 1, -p));
}

static const family expon_family = {
    .valid = always_valid, .support = half_line,
    .log_density = expon_log_density, .tail = expon_tail, .quantile = expon_quantile,
};

/* ---- Twice a gamma with a = df / 2 ---- */

INLINE point halved(point at) { return (point){0.5 * at.z, at.offset, 2 * at.scale, 0.5 * at.inverse_scale}; }

INLINE void chi2_prepare(vec df, vec b, void *constants)
{
    gamma_prepare(0.5 * df, b, constants);
    ((poisson_term *)constants)->constant -= LOG_2;
}

INLINE vec chi2_log_density(point at, const void *constants) { return gamma_log_density(halved(at), constants); }
INLINE tail chi2_tail(point at, vec df, vec b) { return gamma_tail(halved(at), 0.5 * df, b); }
INLINE vec chi2_quantile(vec p, mask upper, vec df, vec b) { return 2 * gamma_quantile(p, upper, 0.5 * df, b); }

static const family chi2_family = {
    .valid = positive_a, .support = half_line, .prepare = chi2_prepare,
    .log_density = chi2_log_density, .tail = chi2_tail, .quantile = chi2_quantile,
};

/* ---- One over a gamma. With w = 1 / z, its density is a (a + 1) w^(a + 1) e^-w / (a + 1)!. ---- */

INLINE void invgamma_prepare(vec a, vec b, void *constants)
{
    poisson_term term = poisson_term_for(a + 1, a + 2, LEAST_LARGE_POWER);
    term.constant += vlog(a) + vlog1p(a);
    *(poisson_term *)constants = term;
}

INLINE vec invgamma_log_density(point at, const void *constants)
{
    return log_poisson_term(*(const poisson_term *)constants, inverse_part(at));
}

INLINE tail invgamma_tail(point at, vec a, vec b)
{
    tail t = incomplete_gamma(a, log_gamma_peak(a), inverse_part(at)).tail;
    return (tail){t.log_scale, t.factor, ~t.upper};
}

INLINE vec invgamma_quantile(vec p, mask upper, vec a, vec b) { return 1 / gamma_quantile(p, ~upper, a, b); }

static const family invgamma_family = {
    .valid = positive_a, .support = half_line, .prepare = invgamma_prepare,
    .log_density = invgamma_log_density, .tail = invgamma_tail, .quantile = invgamma_quantile,
};
