/* The Dirichlet's log density, at points whose shares are all positive. */
#pragma once

#include "vmath.h"

INLINE bool score_share_panel(const real *x, ptrdiff_t stride, ptrdiff_t n_points, ptrdiff_t n_shares,
                              const double *powers, const double *scales, double constant, double tolerance,
                              double *scores)
{
    vec logs[PANEL], excess[PANEL];
    mask is_usual = ALL_LANES;
    EACH(v, PANEL) logs[v] = splat(constant), excess[v] = splat(-1);
    for (ptrdiff_t j = 0; j < n_shares; j++, x += stride) {
        prefetch_vectors(x, PANEL, n_shares < 8 ? 2048 : 512);
        EACH(v, PANEL) if (v * LANES < n_points) {
            vec share = load_first(x + v * LANES, n_points - v * LANES, x[0]);
            excess[v] += share, logs[v] += powers[j] * vlog(share * scales[j]);
        }
    }
    EACH(v, PANEL) if (v * LANES < n_points) {
        vec score = pick(at_most(vabs(excess[v]), splat(tolerance)), logs[v], splat(NAN));
        is_usual &= ~is_not_finite(score);
        store_first(scores + v * LANES, n_points - v * LANES, score);
    }
    return all(is_usual);
}

/* constant + powers . log(x * scales), or NaN where x does not sum to 1 within the tolerance. Each row of `shares`
 * holds one share of all the points. Returns whether all scores are finite. */
static bool score_shares(ck_block shares, ptrdiff_t n_points, ptrdiff_t n_shares, const double *powers,
                         const double *scales, double constant, double tolerance, double *scores)
{
    const real *x = shares.data;
    bool finite = true;
    for (; n_points >= PANEL_ROWS; n_points -= PANEL_ROWS, x += PANEL_ROWS, scores += PANEL_ROWS)
        finite &=
            score_share_panel(x, shares.stride, PANEL_ROWS, n_shares, powers, scales, constant, tolerance, scores);
    if (n_points > 0)
        finite &= score_share_panel(x, shares.stride, n_points, n_shares, powers, scales, constant, tolerance, scores);
    return finite;
}
