/* The R factor of a QR decomposition, updated tile by tile. */
#pragma once

#include "simd.h"

/* Adds the rows sqrt(weight) * (x - offsets) * scales to `triangle`, a row-major upper triangle
 * (n_columns, n_columns), by Householder reflections. Overwrites the tile, whose padding must weigh nothing. */
static void absorb_rows(void *tile, ptrdiff_t n_rows, ptrdiff_t n_columns, const void *offsets, const void *scales,
                        const void *weights, void *work, double *triangle, ptrdiff_t ahead)
{
    ptrdiff_t d = n_columns, n_panels = count_panels(n_rows);
    vec *x = tile;
    for (ptrdiff_t p = 0; p < n_panels; p++)
        for (ptrdiff_t j = 0; j < d; j++)
            EACH(v, PANEL) {
                vec *cell = x + (p * d + j) * PANEL + v, root = vsqrt(((const vec *)weights)[p * PANEL + v]);
                *cell = (*cell - ((const real *)offsets)[j]) * ((const real *)scales)[j] * root;
            }
    for (ptrdiff_t j = 0; j < d; j++) {
        double *row = triangle + j * d, pivot = 0, head = 0;
        for (ptrdiff_t c = j; c < d; c++) {
            vec sum = splat(0);
            for (ptrdiff_t p = 0; p < n_panels; p++)
                EACH(v, PANEL) sum += x[(p * d + j) * PANEL + v] * x[(p * d + c) * PANEL + v];
            double product = sum_lanes(sum);
            if (c == j) {
                if (product == 0)
                    break;
                pivot = -copysign(sqrt(row[j] * row[j] + product), row[j]);
                head = row[j] - pivot;
                row[j] = pivot;
                continue;
            }
            double step = (head * row[c] + product) / (pivot * head);
            row[c] += step * head;
            for (ptrdiff_t p = 0; p < n_panels; p++)
                EACH(v, PANEL) x[(p * d + c) * PANEL + v] += (real)step * x[(p * d + j) * PANEL + v];
        }
    }
}
