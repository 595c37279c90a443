/* Squared Euclidean distances, from differences: |x|^2 - 2 x.c + |c|^2 cancels far from zero. */
#pragma once

#include "simd.h"

INLINE void distance_block(const vec *x, ptrdiff_t n_features, const real *centres, const real *constants,
                           real factor, int n_centres, vec *scores)
{
    vec squares[BLOCK][PANEL];
    EACH(k, n_centres) EACH(v, PANEL) squares[k][v] = splat(0);
    for (ptrdiff_t j = 0; j < n_features; j++)
        EACH(k, n_centres) EACH(v, PANEL) {
            vec difference = x[j * PANEL + v] - centres[k * n_features + j];
            squares[k][v] += difference * difference;
        }
    EACH(k, n_centres) EACH(v, PANEL) scores[k * PANEL + v] = factor * squares[k][v] + constants[k];
}

/* scores[k] = constants[k] + factor * |x - centres[k]|^2, with centres (n_centres, n_features) */
static void score_distances(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *centres,
                            const void *constants, double factor, ptrdiff_t n_centres, void *scores)
{
    enum { STEP = BLOCK == 4 ? 4 : 2 }; /* the differences need registers too */
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
        for (ptrdiff_t k = 0; k < n_centres; k += STEP)
            WITH_BLOCK_SIZE(smaller(STEP, n_centres - k),
                            distance_block((const vec *)tile + p * n_features * PANEL, n_features,
                                           (const real *)centres + k * n_features, (const real *)constants + k,
                                           (real)factor, SIZE, (vec *)scores + (p * n_centres + k) * PANEL))
}

/* For k-means++. `costs` is each row's weighted squared distance to its nearest centre, and
 * `scores` holds minus the squared distances to some candidates. Adds to totals[k] the cost that
 * would remain with candidate k; with `keep`, lowers `costs` to it. */
static void seeding_costs(const void *scores, ptrdiff_t n_rows, ptrdiff_t n_centres, const void *weights,
                          void *costs, bool keep, double *totals)
{
    for (ptrdiff_t k = 0; k < n_centres; k++) {
        vec total[PANEL] = {0};
        for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
            EACH(v, PANEL) {
                real *slot = (real *)costs + (p * PANEL + v) * LANES;
                vec score = ((const vec *)scores)[(p * n_centres + k) * PANEL + v];
                vec cost = vmin(-score * ((const vec *)weights)[p * PANEL + v], load(slot));
                total[v] += cost;
                if (keep)
                    store(slot, cost);
            }
        totals[k] += sum_lanes((total[0] + total[1]) + (total[2] + total[3]));
    }
}
