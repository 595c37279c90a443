/* Multivariate t components, from the Gaussian terms -|w|^2 / 2 in the tile `distances`.
 * `n_observed` is a column of each row's number of cells, or NULL if all rows are whole.
 */
#pragma once

#include "vmath.h"

INLINE vec by_dimension(const void *tables, const ck_students *t, ptrdiff_t k, const vec *n_observed)
{
    const real *table = (const real *)tables + k * (t->n_features + 1);
    return n_observed ? entry_at(table, t->n_features + 1, *n_observed) : splat(table[t->n_features]);
}

/* With `n_observed`, `scores` already holds the log peaks of the marginal Gaussians. */
static void score_students(const void *distances, ptrdiff_t n_rows, const ck_students *t, const void *n_observed,
                           void *scores)
{
    const vec *distance = distances;
    vec *score = scores;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
        for (ptrdiff_t k = 0; k < t->n_components; k++, distance += PANEL, score += PANEL) {
            real df = ((const real *)t->dfs)[k], scale = -2 / df;
            EACH(v, PANEL) {
                const vec *count = n_observed ? (const vec *)n_observed + p * PANEL + v : NULL;
                vec peak = count ? score[v] : splat(((const real *)t->gaussian_peaks)[k]);
                vec power = (real)-0.5 * (df + (count ? *count : splat((real)t->n_features)));
                score[v] = peak + by_dimension(t->peak_gains, t, k, count) + power * vlog1p(distance[v] * scale);
            }
        }
}

/* A row is normal given a latent precision u. Replaces each distance by weight * E u, and adds to
 * sums[k] the total weight and the weighted E (u - 1 - log u). */
static void weigh_students(void *distances, ptrdiff_t n_rows, const ck_students *t, const void *n_observed,
                           const void *weights, double *sums)
{
    for (ptrdiff_t k = 0; k < t->n_components; k++) {
        real df = ((const real *)t->dfs)[k];
        vec total = splat(0), spread = splat(0);
        for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
            EACH(v, PANEL) {
                ptrdiff_t at = (p * t->n_components + k) * PANEL + v;
                const vec *count = n_observed ? (const vec *)n_observed + p * PANEL + v : NULL;
                vec weight = ((const vec *)weights)[at], *distance = (vec *)distances + at;
                vec u = (df + (count ? *count : splat((real)t->n_features))) / (df - 2 * *distance);
                u = vmax(u, splat(REAL_MIN));
                total += weight;
                spread += weight * (u - 1 - vlog(u) + by_dimension(t->digamma_gaps, t, k, count));
                *distance = weight * u;
            }
        sums[2 * k] += sum_lanes(total);
        sums[2 * k + 1] += sum_lanes(spread);
    }
}
