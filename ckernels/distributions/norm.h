/* The normal distribution, and the lognormal with shape s. */
#pragma once

#include "family.h"

INLINE vec norm_log_density(point at, const void *none) { return -0.5 * at.z * at.z - LOG_SQRT_2PI; }
INLINE tail norm_tail(point at, vec a, vec b) { return normal_tail(at.z); }
INLINE vec norm_quantile(vec p, mask upper, vec a, vec b) { return negated_where(~upper, normal_deviate(p)); }

static const family norm_family = {
    .valid = always_valid, .support = whole_line,
    .log_density = norm_log_density, .tail = norm_tail, .quantile = norm_quantile,
};

typedef struct {
    vec inverse_s, constant;
} lognorm_constants;

INLINE void lognorm_prepare(vec s, vec b, void *constants)
{
    *(lognorm_constants *)constants = (lognorm_constants){1 / s, -vlog(s) - LOG_SQRT_2PI};
}

INLINE vec lognorm_log_density(point at, const void *constants)
{
    const lognorm_constants *c = constants;
    vec log = log_of(positive_part(at)), w = log * c->inverse_s;
    return or_impossible(less(ZERO, at.offset), c->constant - log - 0.5 * w * w);
}

INLINE tail lognorm_tail(point at, vec s, vec b) { return normal_tail(log_of(positive_part(at)) / s); }
INLINE vec lognorm_quantile(vec p, mask upper, vec s, vec b) { return vexp(s * norm_quantile(p, upper, s, b)); }

static const family lognorm_family = {
    .valid = positive_a, .support = half_line, .prepare = lognorm_prepare,
    .log_density = lognorm_log_density, .tail = lognorm_tail, .quantile = lognorm_quantile,
};
