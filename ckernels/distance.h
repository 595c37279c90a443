/* Squared Euclidean distances, from differences: |x|^2 - 2 x.c + |c|^2 cancels far from zero. */
#pragma once

#include "simd.h"

enum { CENTRES_AT_ONCE = BLOCK == 4 ? 4 : 2 }; /* the differences need registers too */

/* Left to itself, GCC gives AVX2's few registers to the caller's best so far, and adds up the squares in memory. */
INLINE void distance_block(const vec *x, ptrdiff_t n_features, const real *centres, int n_centres, int n_vectors,
                           ptrdiff_t ahead, vec squares[BLOCK][PANEL])
{
    EACH(k, n_centres) EACH(v, n_vectors) squares[k][v] = splat(-0.0);
    for (ptrdiff_t j = 0; j < n_features; j++, x += PANEL) {
        if (ahead)
            prefetch_vectors(x, PANEL, ahead);
        EACH(v, n_vectors) {
            vec column = in_register(x[v]);
            EACH(k, n_centres) {
                vec difference = column - centres[k * n_features + j];
                squares[k][v] = in_register(squares[k][v] + difference * difference);
            }
        }
    }
}

/* scores[k] = constants[k] + factor * |x - centres[k]|^2, with centres (n_centres, n_features) */
static void score_distances(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *centres,
                            const void *constants, double factor, ptrdiff_t n_centres, void *scores, ptrdiff_t ahead)
{
    vec squares[BLOCK][PANEL], *score = scores;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
        for (ptrdiff_t k = 0; k < n_centres; k += CENTRES_AT_ONCE)
            WITH_BLOCK_SIZE(smaller(CENTRES_AT_ONCE, n_centres - k), {
                distance_block((const vec *)tile + p * n_features * PANEL, n_features,
                               (const real *)centres + k * n_features, SIZE, PANEL, k == 0 ? ahead : 0, squares);
                EACH(i, SIZE) EACH(v, PANEL) *score++ = (real)factor * squares[i][v] + ((const real *)constants)[k + i];
            })
}

/* `n_vectors` is PANEL, or 1 where that holds all the rows. */
INLINE void nearest_in_panel(const vec *x, ptrdiff_t n_features, const real *centres, ptrdiff_t n_centres, int at_once,
                             int n_vectors, vec *best, vec *second, int32_t *labels, ptrdiff_t ahead)
{
    vec squares[BLOCK][PANEL], least[PANEL], next[PANEL], label[PANEL], index = splat(0);
    EACH(v, PANEL) least[v] = next[v] = splat(INFINITY), label[v] = splat(-1);
    for (ptrdiff_t k = 0; k < n_centres; k += at_once)
        WITH_BLOCK_SIZE(at_once == 1 ? 1 : smaller(at_once, n_centres - k), {
            distance_block(x, n_features, centres + k * n_features, SIZE, n_vectors, k == 0 ? ahead : 0, squares);
            EACH(i, SIZE) {
                EACH(v, n_vectors) {
                    label[v] = pick(less(squares[i][v], least[v]), index, label[v]);
                    if (second)
                        next[v] = vmin(vmax(least[v], squares[i][v]), next[v]);
                    least[v] = vmin(squares[i][v], least[v]);
                }
                index += 1;
            }
        })
    EACH(v, PANEL) {
        best[v] = -least[v % n_vectors];
        if (second)
            second[v] = -next[v % n_vectors];
        store_int32(labels + v * LANES, label[v % n_vectors]);
    }
}

INLINE void nearest_in_tile(const vec *x, ptrdiff_t n_rows, ptrdiff_t n_features, const real *centres,
                            ptrdiff_t n_centres, int at_once, vec *best, vec *second, int32_t *labels, ptrdiff_t ahead)
{
    for (ptrdiff_t at = 0; at < count_panels(n_rows) * PANEL; at += PANEL, x += n_features * PANEL)
        if (second)
            nearest_in_panel(x, n_features, centres, n_centres, at_once, PANEL, best + at, second + at,
                             labels + at * LANES, ahead);
        else
            nearest_in_panel(x, n_features, centres, n_centres, at_once, PANEL, best + at, NULL, labels + at * LANES,
                             ahead);
}

/* As best_scores on minus the squared distances, without storing those. `second`, unless NULL, gets the runners-up. */
static void nearest_centres(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *centres,
                            ptrdiff_t n_centres, void *best, void *second, int32_t *labels, ptrdiff_t ahead)
{
    if (n_features > BLOCK && n_rows <= LANES)
        nearest_in_panel(tile, n_features, centres, n_centres, BLOCK, 1, best, second, labels, 0);
    else if (n_features > BLOCK)
        nearest_in_tile(tile, n_rows, n_features, centres, n_centres, CENTRES_AT_ONCE, best, second, labels, ahead);
    EACH(d, BLOCK) /* such rows stay in registers */
        if (d + 1 == n_features)
            nearest_in_tile(tile, n_rows, d + 1, centres, n_centres, 1, best, second, labels, ahead);
}

/* Turns the runners-up into how much farther they lie than the nearest centres, less a margin for rounding. */
static void find_leads(const void *best, ptrdiff_t n_rows, void *second)
{
    vec *lead = second;
    for (ptrdiff_t v = 0; v < count_panels(n_rows) * PANEL; v++)
        lead[v] = vsqrt(-lead[v]) * (1 - 64 * REAL_EPSILON) - vsqrt(-((const vec *)best)[v]);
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
