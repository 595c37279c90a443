/* The Poisson distribution with mean mu. */
#pragma once

#include "family.h"

INLINE mask poisson_valid(vec mu, vec b) { return at_most(ZERO, mu) & less(mu, INFINITE); }
INLINE void poisson_prepare(vec mu, vec b, void *constants) { *(extended *)constants = exactly(mu); }

INLINE vec poisson_log_mass(point at, const void *constants)
{
    mask possible = is_count(at.z);
    vec k = only(possible, at.z);
    return or_impossible(possible, log_poisson_term(poisson_term_for(k, k + 1, 1), *(const extended *)constants));
}

/* At most k events fall before mu if event k + 1 falls after it. */
INLINE tail poisson_tail_at_count(vec k, shapes given)
{
    tail t = incomplete_gamma(k + 1, log_gamma_peak(k + 1), exactly(given.a)).tail;
    return (tail){t.log_scale, t.factor, ~t.upper};
}

INLINE tail poisson_tail(point at, vec mu, vec b)
{
    vec k = vfloor(at.z);
    mask inside = is_count(k);
    return pick_tail(inside, poisson_tail_at_count(only(inside, k), (shapes){mu, b, ZERO}), empty_tail(less(ZERO, k)));
}

INLINE vec poisson_quantile(vec p, mask upper, vec mu, vec b)
{
    vec guess = guess_count(p, upper, mu, mu, ONE);
    return search_counts(poisson_tail_at_count, (shapes){mu, b, ZERO}, p, upper, guess, INFINITE);
}

static const family poisson_family = {
    .discrete = true, .valid = poisson_valid, .support = half_line, .prepare = poisson_prepare,
    .log_density = poisson_log_mass, .tail = poisson_tail, .quantile = poisson_quantile,
};
