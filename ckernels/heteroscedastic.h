/* The slopes of a normal's log likelihood, where the mean and the log scale are both linear in x. */
#pragma once

#include "vmath.h"

/* `planes` is (2, 1 + n_features): each a constant, and slopes on x - centre. They give m and -log s, and then
 * z = (y - centre[n_features] - m) / s. Adds to `sums`, of the same shape, the weighted sums of [1, x - centre] z / s
 * and [1, x - centre] z^2. Returns the largest -log s. `work` holds as many vectors as there are sums. */
static double add_slopes(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *targets,
                         const void *weights, const double *centre, const double *planes, void *work, double *sums,
                         ptrdiff_t ahead)
{
    ptrdiff_t d = n_features, width = 1 + d;
    const vec *x = tile, *y = targets, *w = weights;
    vec *totals = work, peak = splat(-INFINITY);
    for (ptrdiff_t j = 0; j < 2 * width; j++)
        totals[j] = splat(0);
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++, x += d * PANEL, y += PANEL, w += PANEL) {
        vec heights[2][PANEL], factors[2][PANEL];
        EACH(k, 2) EACH(v, PANEL) heights[k][v] = splat(planes[k * width]);
        for (ptrdiff_t j = 0; j < d; j++)
            EACH(v, PANEL) {
                vec offset = x[j * PANEL + v] - centre[j];
                EACH(k, 2) heights[k][v] += offset * planes[k * width + 1 + j];
            }
        EACH(v, PANEL) {
            vec inverse_scale = vexp(heights[1][v]), z = (y[v] - centre[d] - heights[0][v]) * inverse_scale;
            factors[0][v] = w[v] * z * inverse_scale, factors[1][v] = w[v] * z * z;
            peak = vmax(peak, heights[1][v]);
        }
        EACH(k, 2) totals[k * width] += (factors[k][0] + factors[k][1]) + (factors[k][2] + factors[k][3]);
        for (ptrdiff_t j = 0; j < d; j++) {
            vec pair[2] = {totals[1 + j], totals[width + 1 + j]};
            prefetch_vectors(x + j * PANEL, PANEL, ahead);
            EACH(v, PANEL) {
                vec offset = x[j * PANEL + v] - centre[j];
                EACH(k, 2) pair[k] += factors[k][v] * offset;
            }
            EACH(k, 2) totals[k * width + 1 + j] = pair[k];
        }
    }
    for (ptrdiff_t j = 0; j < 2 * width; j++)
        sums[j] += sum_lanes(totals[j]);
    return max_lane(peak);
}
