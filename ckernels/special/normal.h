/* The tails and quantiles of the standard normal. */
#pragma once

#include "tail.h"

/* exp(z^2 / 2) P(Z > z), for z >= 0 */
INLINE vec mills(vec z)
{
    /* Far out it is a constant over z, and the polynomials would overflow. */
    vec near = vmin(splat(1e9), z), ratio = RATIONAL(MILLS, near);
    return RARELY(any(less(near, z))) ? pick(less(near, z), ratio * near / z, ratio) : ratio;
}

INLINE tail normal_tail(vec z) { return (tail){-0.5 * z * z, mills(vabs(z)), less(ZERO, z)}; }

/* The z >= 0 with P(Z > z) = p, for 0 < p <= 1/2. */
INLINE vec normal_deviate(vec p)
{
    vec q = 0.5 - p, r = 0.1875 - q * q;
    vec top = q * POLYNOMIAL(NORMAL_CENTRE_TOP, r), bottom = POLYNOMIAL(NORMAL_CENTRE_BOTTOM, r);
    mask far = less(r, ZERO);
    if (any(far)) {
        r = vsqrt(-vlog(p)) - 1.5;
        top = pick(far, POLYNOMIAL(NORMAL_TAIL_TOP, r), top);
        bottom = pick(far, POLYNOMIAL(NORMAL_TAIL_BOTTOM, r), bottom);
    }
    return top / bottom;
}
