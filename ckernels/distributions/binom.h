/* The binomial distribution with n trials, and the Bernoulli. Each takes a probability or its logit. */
#pragma once

#include "family.h"

INLINE mask is_probability(vec p) { return at_most(ZERO, p) & at_most(p, ONE); }
INLINE mask is_logit(vec logit) { return equal(logit, logit); }
INLINE share share_of_probability(vec p) { return share_of(exactly(p)); }

typedef struct {
    vec n, stirling_error;
    share chance;
} binom_constants;

INLINE ends binom_support(vec n, vec b) { return (ends){ZERO, n}; }

INLINE void binom_prepare_share(vec n, share chance, void *constants)
{
    *(binom_constants *)constants = (binom_constants){n, stirling_error(1 / vmax(n, ONE)), chance};
}

INLINE vec binom_log_mass(point at, const void *constants)
{
    const binom_constants *c = constants;
    mask possible = is_count(at.z) & at_most(at.z, c->n), none = equal(at.z, ZERO), end = none | equal(at.z, c->n);
    vec k = pick(possible & ~end, at.z, ONE), rest = vmax(c->n - k, ONE), inverse_k = 1 / k, inverse_rest = 1 / rest;
    vec log_mass = 0.5 * vlog(inverse_k + inverse_rest) - LOG_SQRT_2PI +
                   (c->stirling_error - stirling_error(inverse_k) - stirling_error(inverse_rest)) -
                   pair_deviance(k, inverse_k, rest, inverse_rest, c->chance, shortfall(k, rest, c->chance));
    if (any(end))
        log_mass = pick(end, times_log(c->n, log_x(swapped_where(none, c->chance))), log_mass);
    return or_impossible(possible, log_mass);
}

/* More than k trials succeed if the (k + 1)th least of n uniforms is below p. Needs 0 <= k < n. */
INLINE tail binom_tail_at_count(vec k, vec n, share chance)
{
    vec rest = vmax(n - k, ONE);
    tail t = incomplete_beta(k + 1, rest, log_beta_peak(k + 1, rest), chance).tail;
    return (tail){t.log_scale, t.factor, ~t.upper};
}

INLINE tail binom_tail_share(point at, vec n, share chance)
{
    vec k = vfloor(at.z);
    mask inside = at_most(ZERO, k) & less(k, n);
    return pick_tail(inside, binom_tail_at_count(only(inside, k), n, chance), empty_tail(at_most(ZERO, k)));
}

INLINE vec binom_guess(vec p, mask upper, vec n, share chance)
{
    vec x = chance.x.value, y = chance.y.value;
    return guess_count(p, upper, n * x, n * x * y, y - x);
}

/* ---- One trial ---- */

typedef struct {
    vec p, q, log_p, log_q;
} bernoulli_constants;

INLINE void bernoulli_prepare_share(share chance, void *constants)
{
    bernoulli_constants *c = constants;
    *c = (bernoulli_constants){chance.x.value, chance.y.value, log_x(chance), log_y(chance)};
}

INLINE vec bernoulli_log_mass(point at, const void *constants)
{
    const bernoulli_constants *c = constants;
    return pick(equal(at.z, ONE), c->log_p, or_impossible(equal(at.z, ZERO), c->log_q));
}

INLINE vec bernoulli_mass(point at, const void *constants)
{
    const bernoulli_constants *c = constants;
    return pick(equal(at.z, ONE), c->p, only(equal(at.z, ZERO), c->q));
}

INLINE tail bernoulli_tail_share(point at, share chance)
{
    mask started = at_most(ZERO, at.z), upper = less(chance.x.value, chance.y.value);
    tail smaller = tail_of(swapped_where(~upper, chance).x, upper);
    return pick_tail(started & less(at.z, ONE), smaller, (tail){ZERO, ZERO, started});
}

INLINE vec bernoulli_quantile_share(vec p, mask upper, share chance)
{
    return only((upper & less(p, chance.x.value)) | (~upper & less(chance.y.value, p)), ONE);
}

/* Both families, for one way to state the chance of success. */
#define TRIALS(binom, bernoulli, is_valid, share_from)                                                              \
    INLINE mask binom##_valid(vec n, vec b) { return is_count(n) & is_valid(b); }                                   \
    INLINE void binom##_prepare(vec n, vec b, void *c) { binom_prepare_share(n, share_from(b), c); }                \
    INLINE tail binom##_tail(point at, vec n, vec b) { return binom_tail_share(at, n, share_from(b)); }             \
    INLINE tail binom##_at(vec k, shapes given) { return binom_tail_at_count(k, given.a, share_from(given.b)); }    \
    INLINE vec binom##_quantile(vec p, mask upper, vec n, vec b)                                                    \
    {                                                                                                               \
        return search_counts(binom##_at, (shapes){n, b, ZERO}, p, upper, binom_guess(p, upper, n, share_from(b)), n); \
    }                                                                                                               \
    static const family binom##_family = {                                                                          \
        .discrete = true, .valid = binom##_valid, .support = binom_support, .prepare = binom##_prepare,             \
        .log_density = binom_log_mass, .tail = binom##_tail, .quantile = binom##_quantile,                          \
    };                                                                                                              \
    INLINE mask bernoulli##_valid(vec a, vec b) { return is_valid(a); }                                             \
    INLINE void bernoulli##_prepare(vec a, vec b, void *c) { bernoulli_prepare_share(share_from(a), c); }           \
    INLINE tail bernoulli##_tail(point at, vec a, vec b) { return bernoulli_tail_share(at, share_from(a)); }        \
    INLINE vec bernoulli##_quantile(vec p, mask upper, vec a, vec b)                                                \
    {                                                                                                               \
        return bernoulli_quantile_share(p, upper, share_from(a));                                                   \
    }                                                                                                               \
    static const family bernoulli##_family = {                                                                      \
        .discrete = true, .valid = bernoulli##_valid, .support = unit_interval, .prepare = bernoulli##_prepare,     \
        .log_density = bernoulli_log_mass, .density = bernoulli_mass,                                               \
        .tail = bernoulli##_tail, .quantile = bernoulli##_quantile,                                                 \
    };

TRIALS(binom, bernoulli, is_probability, share_of_probability)
TRIALS(binom_logits, bernoulli_logits, is_logit, share_of_logit)
