/* One attempt per lane at a standardised draw, from a few uniforms and valid shapes. It is NaN where it fails. */
#pragma once

#include "beta.h"
#include "binom.h"
#include "gamma.h"
#include "laplace.h"
#include "norm.h"
#include "poisson.h"
#include "t.h"
#include "uniform.h"

/* ---- Inversion, which never fails ---- */

#define BY_INVERSION(name)                                                          \
    INLINE vec name##_attempt(const vec *u, vec a, vec b)                           \
    {                                                                               \
        return name##_quantile(vmin(u[0], 1 - u[0]), less(splat(0.5), u[0]), a, b); \
    }

BY_INVERSION(bernoulli)
BY_INVERSION(bernoulli_logits)
BY_INVERSION(cauchy)
BY_INVERSION(laplace)
BY_INVERSION(lognorm)
BY_INVERSION(norm)

INLINE vec uniform_attempt(const vec *u, vec a, vec b) { return u[0]; }
INLINE vec expon_attempt(const vec *u, vec a, vec b) { return -vlog(1 - u[0]); }

/* ---- Gammas, and what is made of them ---- */

/* The draw is value * exp(log_uniform / a). For a < 1, the value is a gamma with shape a + 1. */
typedef struct {
    vec value, log_uniform;
} gamma_parts;

/* Marsaglia and Tsang's method. An accepted uniform, over its chance of acceptance, is a fresh one. */
INLINE gamma_parts gamma_parts_from(const vec *u, vec a)
{
    mask small = less(a, ONE);
    vec z = norm_attempt(u, a, a), d = add_where(small, a, ONE) - 1.0 / 3;
    vec t = z / vsqrt(9 * d), root = 1 + t, cube = root * root * root;
    /* The first term of that chance's series bounds it from below, and as a rule settles all lanes without a log. */
    if (all(~small & less(0.75 * d * (t * t) * (t * t), (1 - u[1]) * vmin(root, ONE))))
        return (gamma_parts){d * cube, ZERO};
    vec log_acceptance = 0.5 * z * z - d * log_near_one_normal(cube, t * (3 + t * (3 + t))).gap;
    vec log_uniform = vlog(u[1]) - log_acceptance;
    mask accepted = less(splat(REAL_MIN), cube) & less(log_uniform, ZERO);
    return (gamma_parts){pick(accepted, d * cube, splat(NAN)), only(small & accepted, log_uniform)};
}

INLINE vec gamma_attempt(const vec *u, vec a, vec b)
{
    gamma_parts g = gamma_parts_from(u, a);
    return any(less(a, ONE)) ? g.value * vexp(g.log_uniform / vmax(a, splat(DBL_TRUE_MIN))) : g.value;
}

INLINE vec chi2_attempt(const vec *u, vec df, vec b) { return 2 * gamma_attempt(u, 0.5 * df, b); }
INLINE vec invgamma_attempt(const vec *u, vec a, vec b) { return 1 / gamma_attempt(u, a, b); }

INLINE vec t_attempt(const vec *u, vec df, vec b)
{
    df = vmin(df, splat(1e100));
    return norm_attempt(u + 2, df, b) * vsqrt(df / chi2_attempt(u, df, b));
}

/* Both gammas may underflow, so their powers are compared first, in units that cannot overflow. */
INLINE vec beta_attempt(const vec *u, vec a, vec b)
{
    gamma_parts x = gamma_parts_from(u, a), y = gamma_parts_from(u + 2, b);
    vec least = vmin(a, b), mine = 0.5 * x.value, other = 0.5 * y.value;
    if (any(less(least, ONE))) {
        vec lead = (x.log_uniform * (least / a) - y.log_uniform * (least / b)) / least;
        vec ratio = vexp_nonpositive(-vabs(lead));
        mine *= pick(less(lead, ZERO), ratio, ONE), other *= pick(less(lead, ZERO), ONE, ratio);
    }
    return mine / (mine + other);
}

/* ---- Counts ---- */

#define LEAST_MEAN_TO_REJECT 12 /* Hoermann's hats hold from 10 */

/* Inversion, by walking up masses with p(k + 1) = p(k) (rise - fall k) / (k + 1). */
static vec walk_up(vec u, vec mass, vec rise, vec fall, mask pending)
{
    vec k = ZERO;
    for (int i = 1; any(pending &= at_most(mass, u) & less(splat(1e-30), mass)); i++) {
        k = add_where(pending, k, ONE);
        u = add_where(pending, u, -mass);
        mass = pick(pending, mass * (rise * (1.0 / i)), mass);
        rise -= fall;
    }
    return pick(less(u, mass), k, splat(NAN)); /* rounding can leave u beyond all the mass */
}

/* Hoermann's transformed rejection: a candidate, and the log of a uniform height under the hat there. */
typedef struct {
    point count;
    vec log_height;
} candidate;

INLINE candidate propose(const vec *random, vec a, vec b, vec centre, vec hat)
{
    vec u = random[0] - 0.5, inverse = 1 / (0.5 - vabs(u)), k = vfloor((2 * a * inverse + b) * u + centre);
    return (candidate){{k, k, ONE, ONE}, vlog(random[1] * hat / (a * inverse * inverse + b))};
}

/* Far above this, floats are coarser than the spread and no candidate might pass. The normal limit is exact there. */
INLINE vec or_normal(vec k, const vec *u, vec mean, vec variance)
{
    mask vast = less(splat(0x1p80), mean);
    return RARELY(any(vast)) ? pick(vast, mean + vsqrt(variance) * norm_attempt(u, ONE, ONE), k) : k;
}

INLINE vec poisson_attempt(const vec *u, vec mu, vec unused)
{
    mask small = less(mu, splat(LEAST_MEAN_TO_REJECT));
    vec k = any(small) ? walk_up(u[0], vexp_nonpositive(-mu), mu, ZERO, small) : ZERO;
    if (all(small))
        return k;
    extended mean = {vmax(mu, splat(LEAST_MEAN_TO_REJECT)), ZERO};
    vec b = 0.931 + 2.53 * vsqrt(mean.value);
    candidate c = propose(u, 0.02483 * b - 0.059, b, mean.value + 0.43, 1.1239 + 1.1328 / (b - 3.4));
    k = pick(small, k, pick(less(c.log_height, poisson_log_mass(c.count, &mean)), c.count.z, splat(NAN)));
    return or_normal(k, u, mu, mu);
}

/* For p <= 1/2. */
static vec count_rare_outcomes(const vec *u, vec n, vec p)
{
    mask small = less(n * p, splat(LEAST_MEAN_TO_REJECT));
    vec odds = p / (1 - p);
    vec k = any(small) ? walk_up(u[0], vexp_nonpositive(n * vlog1p(-p)), n * odds, odds, small) : ZERO;
    if (all(small))
        return k;
    binom_constants constants;
    binom_prepare(n, p, &constants);
    vec sd = vsqrt(n * p * (1 - p)), b = 1.15 + 2.53 * sd, mode = vfloor((n + 1) * p);
    candidate c = propose(u, 0.0248 * b - 0.0873 + 0.01 * p, b, n * p + 0.5, (2.83 + 5.1 / b) * sd);
    vec log_ratio = binom_log_mass(c.count, &constants) - binom_log_mass((point){mode, mode, ONE, ONE}, &constants);
    k = pick(small, k, pick(less(c.log_height, log_ratio), c.count.z, splat(NAN)));
    return or_normal(k, u, n * p, sd * sd);
}

INLINE vec count_successes(const vec *u, vec n, share chance)
{
    vec k = count_rare_outcomes(u, n, vmin(chance.x.value, chance.y.value));
    return pick(less(chance.y.value, chance.x.value), n - k, k);
}

INLINE vec binom_attempt(const vec *u, vec n, vec p) { return count_successes(u, n, share_of_probability(p)); }
INLINE vec binom_logits_attempt(const vec *u, vec n, vec logit) { return count_successes(u, n, share_of_logit(logit)); }
