/* The Laplace distribution. */
#pragma once

#include "family.h"

INLINE vec laplace_log_density(point at, const void *none) { return -vabs(at.z) - LOG_2; }
INLINE tail laplace_tail(point at, vec a, vec b) { return (tail){-vabs(at.z), splat(0.5), less(ZERO, at.z)}; }
INLINE vec laplace_quantile(vec p, mask upper, vec a, vec b) { return negated_where(upper, vlog(2 * p)); }

static const family laplace_family = {
    .valid = always_valid, .support = whole_line,
    .log_density = laplace_log_density, .tail = laplace_tail, .quantile = laplace_quantile,
};
