/* Matrix products with a tile: a small matrix times each row, and sums over the rows. */
#pragma once

#include "simd.h"

/* sums[k] = constants[k] + matrix[k] . x, for `size` rows of the matrix, their first n_terms, and one panel. */
INLINE void linear_block(const vec *x, ptrdiff_t n_features, ptrdiff_t n_terms, const real *matrix,
                         const real *constants, int size, ptrdiff_t ahead, vec sums[BLOCK][PANEL])
{
    EACH(k, size) EACH(v, PANEL) sums[k][v] = splat(constants[k]);
    for (ptrdiff_t j = 0; j < n_terms; j++, x += PANEL) {
        if (ahead)
            prefetch_vectors(x, PANEL, ahead);
        EACH(v, PANEL) {
            vec column = in_register(x[v]);
            EACH(k, size) sums[k][v] += column * matrix[k * n_features + j];
        }
    }
}

/* out[k] = constants[k] + matrix[k] . x, with matrix (n_outputs, n_features), or a square that `is_lower` */
static void apply_linear(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *matrix, bool is_lower,
                         const void *constants, ptrdiff_t n_outputs, void *out, ptrdiff_t ahead)
{
    vec sums[BLOCK][PANEL], *y = out;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
        for (ptrdiff_t k = 0; k < n_outputs; k += BLOCK)
            WITH_BLOCK_SIZE(smaller(BLOCK, n_outputs - k), {
                linear_block((const vec *)tile + p * n_features * PANEL, n_features, is_lower ? k + SIZE : n_features,
                             (const real *)matrix + k * n_features, (const real *)constants + k, SIZE,
                             k == 0 ? ahead : 0, sums);
                EACH(i, SIZE) EACH(v, PANEL) *y++ = sums[i][v];
            })
}

INLINE void add_product_block(const vec *x, ptrdiff_t n_features, int n_columns, const vec *weights,
                              ptrdiff_t n_components, int size, ptrdiff_t n_panels, double *corner)
{
    vec products[BLOCK * BLOCK];
    real sums[BLOCK * BLOCK];
    EACH(i, size * n_columns) products[i] = splat(0);
    for (ptrdiff_t p = 0; p < n_panels; p++, x += n_features * PANEL, weights += n_components * PANEL)
        for (int v = 0; v < PANEL; v++) {
            vec columns[BLOCK];
            EACH(j, n_columns) columns[j] = in_register(x[j * PANEL + v]);
            EACH(k, size) {
                vec weight = in_register(weights[k * PANEL + v]);
                EACH(j, n_columns) products[k * n_columns + j] += weight * columns[j];
            }
        }
    sum_lanes_of(products, size * n_columns, sums);
    EACH(k, size) EACH(j, n_columns) corner[k * (1 + n_features) + j] += sums[k * n_columns + j];
}

INLINE void add_product_rows(const vec *x, ptrdiff_t n_features, const vec *weights, ptrdiff_t n_components, int size,
                             ptrdiff_t n_panels, double *sums)
{
    EACH(k, size) {
        vec total[PANEL] = {0};
        for (ptrdiff_t p = 0; p < n_panels; p++)
            EACH(v, PANEL) total[v] += weights[(p * n_components + k) * PANEL + v];
        sums[k * (1 + n_features)] += sum_lanes((total[0] + total[1]) + (total[2] + total[3]));
    }
    for (ptrdiff_t j = 0; j < n_features; j += BLOCK)
        WITH_BLOCK_SIZE(smaller(BLOCK, n_features - j), add_product_block(x + j * PANEL, n_features, SIZE, weights,
                                                                         n_components, size, n_panels, sums + 1 + j))
}

/* Adds to sums[k] the total of column k of `weights`, and then the n_features sums of weight * x. */
static void add_weighted_sums(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *weights,
                              ptrdiff_t n_components, double *sums)
{
    for (ptrdiff_t k = 0; k < n_components; k += BLOCK)
        WITH_BLOCK_SIZE(smaller(BLOCK, n_components - k),
                        add_product_rows(tile, n_features, (const vec *)weights + k * PANEL, n_components, SIZE,
                                         count_panels(n_rows), sums + k * (1 + n_features)))
}
