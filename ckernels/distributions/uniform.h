/* The uniform distribution. */
#pragma once

#include "family.h"

INLINE mask in_unit_interval(point at) { return at_most(ZERO, at.offset) & at_most(at.offset, at.scale); }

INLINE vec uniform_log_density(point at, const void *none) { return or_impossible(in_unit_interval(at), ZERO); }
INLINE vec uniform_density(point at, const void *none) { return only(in_unit_interval(at), at.inverse_scale); }

INLINE tail uniform_tail(point at, vec a, vec b)
{
    mask upper = less(splat(0.5), at.z);
    vec length = pick(upper, at.scale - at.offset, at.offset);
    mask inside = less(ZERO, length);
    tail t = tail_of(quotient(pick(inside, length, ONE), at.scale), upper);
    return pick_tail(inside, t, (tail){ZERO, ZERO, upper});
}

INLINE vec uniform_quantile(vec p, mask upper, vec a, vec b) { return pick(upper, 1 - p, p); }

static const family uniform_family = {
    .valid = always_valid, .support = unit_interval,
    .log_density = uniform_log_density, .density = uniform_density, .tail = uniform_tail, .quantile = uniform_quantile,
};
