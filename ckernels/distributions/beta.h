/* The beta distribution with shapes a and b. */
#pragma once

#include "gamma.h"
#include "uniform.h"

INLINE mask beta_valid(vec a, vec b) { return is_positive(a) & is_positive(b); }

INLINE share beta_share(point at)
{
    extended x = positive_part(at);
    vec y = clamp((at.scale - at.offset) * at.inverse_scale, 0, 1);
    return (share){{vmin(x.value, ONE), vmin(x.log, ZERO)}, exactly(y)};
}

typedef struct {
    vec j, k, inverse_j, inverse_k, constant; /* the powers a - 1 and b - 1 */
    mask large; /* both shapes: only then do the terms of the plain formula cancel */
} beta_constants;

INLINE void beta_prepare(vec a, vec b, void *constants)
{
    beta_constants c = {a - 1, b - 1, ONE, ONE, ZERO, less(splat(16), vmin(a, b))};
    if (!all(c.large))
        c.constant = -log_beta(a, b);
    if (any(c.large)) {
        vec j = pick(c.large, c.j, ONE), k = pick(c.large, c.k, ONE);
        c.inverse_j = 1 / j, c.inverse_k = 1 / k;
        vec ratio = (j + k + 1) * (c.inverse_j + c.inverse_k); /* B(j, k) / B(a, b) */
        c.constant = pick(c.large, log_beta_peak(j, k) + vlog(ratio), c.constant);
    }
    *(beta_constants *)constants = c;
}

INLINE vec beta_kernel(const beta_constants *c, share s, vec log_x_power, vec log_y_power)
{
    if (!any(c->large))
        return log_x_power + log_y_power;
    vec j = pick(c->large, c->j, ONE), k = pick(c->large, c->k, ONE);
    vec deviance = pair_deviance(j, c->inverse_j, k, c->inverse_k, s, shortfall(j, k, s));
    return all(c->large) ? -deviance : pick(c->large, -deviance, log_x_power + log_y_power);
}

INLINE vec beta_log_density(point at, const void *constants)
{
    const beta_constants *c = constants;
    vec y = (at.scale - at.offset) * at.inverse_scale;
    share s = {{at.z, ZERO}, {y, ZERO}};
    if (!RARELY(any(is_not_normal_positive(at.z) | is_not_normal_positive(y))))
        return c->constant + beta_kernel(c, s, c->j * log_near_one(at.z, -y), c->k * log_near_one(y, -at.z));
    s = beta_share(at);
    vec kernel = beta_kernel(c, s, times_log(c->j, log_x(s)), times_log(c->k, log_y(s)));
    return or_impossible(in_unit_interval(at), c->constant + kernel);
}

INLINE tail beta_tail(point at, vec a, vec b)
{
    return incomplete_beta(a, b, log_beta_peak(a, b), beta_share(at)).tail;
}

static vec guess_beta_odds(vec p, mask upper, vec a, vec b)
{
    vec low = vmin(a, b), high = vmax(a, b), z = negated_where(upper, normal_deviate(p));
    /* Within a few deviations, the log odds are nearly normal (Abramowitz and Stegun 26.5.22). */
    vec inverse_a = 1 / (2 * a - 1), inverse_b = 1 / (2 * b - 1);
    vec h = 2 / (inverse_a + inverse_b), skew = (z * z - 3) / 6;
    vec odds = a / b * vexp(2 * ((inverse_b - inverse_a) * (skew + 5.0 / 6 - 2 / (3 * h)) - z * vsqrt(h + skew) / h));
    mask skewed = less(low, ONE) | less(4 * low + 8, z * z), u_shaped = less(high, ONE);
    if (any(skewed)) { /* -log(1 - x) is nearly gamma, with x the share of the smaller shape */
        mask turned = less(b, a);
        vec near = vexpm1(guess_gamma_quantile(p, upper ^ turned, low) / (high + 0.5 * (low - 1)));
        odds = pick(skewed, pick(turned, 1 / near, near), odds);
    }
    if (any(u_shaped)) { /* each end is a power law, and the lower holds about b / (a + b) */
        vec lower_part = pick(upper, 1 - p, p) * (1 + a / b), upper_part = pick(upper, p, 1 - p) * (1 + b / a);
        odds = pick(u_shaped, vexp(pick(less(lower_part, ONE), vlog(lower_part) / a, -vlog(upper_part) / b)), odds);
    }
    return odds;
}

INLINE sloped_tail beta_tail_for_search(vec odds, shapes given)
{
    return incomplete_beta(given.a, given.b, given.constant, share_of_odds(odds));
}

INLINE vec beta_quantile(vec p, mask upper, vec a, vec b)
{
    vec guess = guess_beta_odds(p, upper, a, b);
    vec odds = invert_tail(beta_tail_for_search, (shapes){a, b, log_beta_peak(a, b)}, p, upper, guess);
    return pick(less(ONE, odds), 1 - 1 / (1 + odds), odds / (1 + odds));
}

static const family beta_family = {
    .valid = beta_valid, .support = unit_interval, .prepare = beta_prepare,
    .log_density = beta_log_density, .tail = beta_tail, .quantile = beta_quantile,
};
