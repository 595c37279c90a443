/* A small matrix times each row of a tile. */
#pragma once

#include "simd.h"

/* sums[k] = constants[k] + matrix[k] . x, for `size` rows of the matrix and one panel. */
INLINE void linear_block(const vec *x, ptrdiff_t n_features, const real *matrix, const real *constants, int size,
                         ptrdiff_t ahead, vec sums[BLOCK][PANEL])
{
    EACH(k, size) EACH(v, PANEL) sums[k][v] = splat(constants[k]);
    for (ptrdiff_t j = 0; j < n_features; j++, x += PANEL) {
        if (ahead)
            prefetch_vectors(x, PANEL, ahead);
        EACH(v, PANEL) {
            vec column = in_register(x[v]);
            EACH(k, size) sums[k][v] += column * matrix[k * n_features + j];
        }
    }
}

/* out[k] = constants[k] + matrix[k] . x, with matrix (n_outputs, n_features) */
static void apply_linear(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *matrix,
                         const void *constants, ptrdiff_t n_outputs, void *out, ptrdiff_t ahead)
{
    vec sums[BLOCK][PANEL], *y = out;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
        for (ptrdiff_t k = 0; k < n_outputs; k += BLOCK)
            WITH_BLOCK_SIZE(smaller(BLOCK, n_outputs - k), {
                linear_block((const vec *)tile + p * n_features * PANEL, n_features,
                             (const real *)matrix + k * n_features, (const real *)constants + k, SIZE,
                             k == 0 ? ahead : 0, sums);
                EACH(i, SIZE) EACH(v, PANEL) *y++ = sums[i][v];
            })
}
