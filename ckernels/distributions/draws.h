/* One try of a rejection sampler per lane; NaN where it fails. These are terms like those of terms.h,
 * whose point carries two random numbers: one as its offset, and a uniform as its scale.
 */
#pragma once

#include "binom.h"
#include "poisson.h"

#define LEAST_MEAN_TO_REJECT 12 /* Hoermann's hats hold from 10 */

/* Marsaglia and Tsang's method, from a normal. It always fails for a < 1. */
INLINE vec term_gamma_draw(point random, vec a, vec b)
{
    vec z = random.offset, d = a - 1.0 / 3, t = z / vsqrt(9 * d), root = 1 + t, cube = root * root * root;
    vec log_acceptance = 0.5 * z * z - d * log_near_one_normal(cube, t * (3 + t * (3 + t))).gap;
    mask accepted = at_most(ONE, a) & less(splat(REAL_MIN), cube) & less(vlog(random.scale), log_acceptance);
    return pick(accepted, d * cube, splat(NAN));
}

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

INLINE candidate propose(point random, vec a, vec b, vec centre, vec hat)
{
    vec u = random.offset - 0.5, inverse = 1 / (0.5 - vabs(u)), k = vfloor((2 * a * inverse + b) * u + centre);
    return (candidate){{k, k, ONE, ONE}, vlog(random.scale * hat / (a * inverse * inverse + b))};
}

INLINE vec term_poisson_draw(point random, vec mu, vec unused)
{
    mask small = less(mu, splat(LEAST_MEAN_TO_REJECT));
    vec k = any(small) ? walk_up(random.offset, vexp_nonpositive(-mu), mu, ZERO, small) : ZERO;
    if (all(small))
        return k;
    extended mean = {vmax(mu, splat(LEAST_MEAN_TO_REJECT)), ZERO};
    vec b = 0.931 + 2.53 * vsqrt(mean.value);
    candidate c = propose(random, 0.02483 * b - 0.059, b, mean.value + 0.43, 1.1239 + 1.1328 / (b - 3.4));
    return pick(small, k, pick(less(c.log_height, poisson_log_mass(c.count, &mean)), c.count.z, splat(NAN)));
}

/* Counts the rarer outcome, so p <= 1/2. */
INLINE vec term_binom_draw(point random, vec n, vec p)
{
    mask small = less(n * p, splat(LEAST_MEAN_TO_REJECT));
    vec odds = p / (1 - p);
    vec k = any(small) ? walk_up(random.offset, vexp_nonpositive(n * vlog1p(-p)), n * odds, odds, small) : ZERO;
    if (all(small))
        return k;
    binom_constants constants;
    binom_prepare(n, p, &constants);
    vec sd = vsqrt(n * p * (1 - p)), b = 1.15 + 2.53 * sd, mode = vfloor((n + 1) * p);
    candidate c = propose(random, 0.0248 * b - 0.0873 + 0.01 * p, b, n * p + 0.5, (2.83 + 5.1 / b) * sd);
    vec log_ratio = binom_log_mass(c.count, &constants) - binom_log_mass((point){mode, mode, ONE, ONE}, &constants);
    return pick(small, k, pick(less(c.log_height, log_ratio), c.count.z, splat(NAN)));
}
