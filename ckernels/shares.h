/* The Dirichlet's log density, at points whose shares are all positive. */
#pragma once

#include "vmath.h"

/* constant + powers . log(x * scales), or NaN where x does not sum to 1 within the tolerance. */
static void score_shares(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_shares, const double *powers,
                         const double *scales, double constant, double tolerance, void *scores, ptrdiff_t ahead)
{
    const vec *x = tile;
    vec *score = scores;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++) {
        vec logs[PANEL], excess[PANEL];
        EACH(v, PANEL) logs[v] = splat(constant), excess[v] = splat(-1);
        for (ptrdiff_t j = 0; j < n_shares; j++, x += PANEL) {
            if (ahead)
                prefetch_vectors(x, PANEL, ahead);
            EACH(v, PANEL) excess[v] += x[v], logs[v] += powers[j] * vlog(x[v] * scales[j]);
        }
        EACH(v, PANEL) *score++ = pick(at_most(vabs(excess[v]), splat(tolerance)), logs[v], splat(NAN));
    }
}
