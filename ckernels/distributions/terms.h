/* Terms that are summed: over data by `fit`, and over coordinates by the multivariate families. */
#pragma once

#include "poisson.h"
#include "t.h"

INLINE vec term_z(point at, vec a, vec b) { return at.z; }
INLINE vec term_abs(point at, vec a, vec b) { return vabs(at.z); }
INLINE vec term_inverse(point at, vec a, vec b) { return at.scale / at.offset; }

INLINE vec term_log(point at, vec a, vec b)
{
    return RARELY(any(is_not_normal_positive(at.z))) ? log_of(positive_part(at)) : vlog(at.z);
}

/* z - 1 - log z, whose mean sets the gamma's shape, and the same of 1 / z. */
INLINE vec term_deviance(point at, vec a, vec b)
{
    return deviance_of(ONE, ONE, ONE, positive_part(at), (at.offset - at.scale) * at.inverse_scale);
}

INLINE vec term_inverse_deviance(point at, vec a, vec b)
{
    return term_deviance((point){at.scale / at.offset, at.scale, at.offset, 1 / at.offset}, a, b);
}

/* log(1 - z) */
INLINE vec term_log_complement(point at, vec a, vec b)
{
    return log_near_one((at.scale - at.offset) * at.inverse_scale, -at.z);
}

/* a log(1 + z) + b */
INLINE vec term_log1p(point at, vec a, vec b) { return a * vlog1p(at.z) + b; }

INLINE vec term_log_gamma_peak(point at, vec a, vec b) { return log_gamma_peak(at.z); }
INLINE vec term_digamma_gap(point at, vec a, vec b) { return digamma_gap(at.z); }

INLINE vec term_gamma_entropy(point at, vec a, vec b)
{
    return (at.z - 1) * digamma_gap(at.z) + vlog(at.z) - log_gamma_peak(at.z);
}

/* Multinomial counts are Poisson with means n p, given their total. */
INLINE vec log_mass_of_cell(point at, vec n, extended p)
{
    extended mean = {n * p.value, ZERO};
    if (RARELY(any(is_not_normal_positive(p.value) | is_not_normal_positive(mean.value))))
        mean.log = slow_log(n) + slow_log_of(p);
    return pick(equal(at.z, at.z), poisson_log_mass(at, &mean), at.z);
}

INLINE vec term_cell(point at, vec n, vec p) { return log_mass_of_cell(at, n, exactly(p)); }
INLINE vec term_cell_logits(point at, vec n, vec log_p)
{
    return log_mass_of_cell(at, n, (extended){vexp(log_p), log_p});
}
