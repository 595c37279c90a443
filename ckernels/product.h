/* Products of row-major matrices. Small ones cost the BLAS more to pack than to multiply, and large ones a hold on its
 * threads. */
#pragma once

#include "simd.h"

enum { ROWS_AT_ONCE = BLOCK == 4 ? 6 : 3, TERMS_AT_ONCE = 96, ROWS_IN_CACHE = 240, LEAST_ROWS_TO_PACK = 72 };

typedef struct {
    const real *left, *right;
    real *out;
    ptrdiff_t left_stride, right_stride, out_stride, n_terms;
} product;

/* A single row would wait for its own sums, so there two sets of them take turns. */
INLINE void multiply_block(product p, int n_rows, int n_vectors, ptrdiff_t width)
{
    vec sums[ROWS_AT_ONCE][PANEL];
    int n_turns = n_rows == 1 ? 2 : 1;
    EACH(i, n_rows * n_turns) EACH(v, n_vectors) sums[i][v] = splat(0);
    for (ptrdiff_t k = 0; k < p.n_terms; k += n_turns)
        EACH(turn, n_turns) if (turn == 0 || k + 1 < p.n_terms) {
            vec factors[ROWS_AT_ONCE];
            EACH(i, n_rows) factors[i] = splat(p.left[i * p.left_stride + k + turn]);
            EACH(v, n_vectors) {
                const real *at = p.right + (k + turn) * p.right_stride + v * LANES;
                vec values = in_register(v + 1 < n_vectors ? load(at) : load_first(at, width - v * LANES, 0));
                EACH(i, n_rows) sums[i + turn][v] += factors[i] * values;
            }
        }
    EACH(i, n_rows) EACH(v, n_vectors) {
        real *at = p.out + i * p.out_stride + v * LANES;
        ptrdiff_t n = v + 1 < n_vectors ? LANES : width - v * LANES;
        store_first(at, n, load_first(at, n, 0) + (n_turns > 1 ? sums[0][v] + sums[1][v] : sums[i][v]));
    }
}

INLINE void multiply_strip(product p, ptrdiff_t n_rows, int n_vectors, ptrdiff_t width)
{
    vec packed[TERMS_AT_ONCE * PANEL]; /* in place, a strip may be unaligned, or all in a few sets of the cache */
    if (n_rows >= LEAST_ROWS_TO_PACK) {
        for (ptrdiff_t k = 0; k < p.n_terms; k++)
            EACH(v, n_vectors)
                packed[k * PANEL + v] = load_first(p.right + k * p.right_stride + v * LANES, width - v * LANES, 0);
        p.right = (const real *)packed, p.right_stride = PANEL_ROWS;
    }
    EACH(tier, 3) {
        int size = tier == 0 ? ROWS_AT_ONCE : 3 - tier;
        for (; n_rows >= size; n_rows -= size, p.left += size * p.left_stride, p.out += size * p.out_stride)
            multiply_block(p, size, n_vectors, width);
    }
}

INLINE void multiply_strips(product p, ptrdiff_t n_rows, ptrdiff_t width)
{
    for (; width >= PANEL_ROWS; width -= PANEL_ROWS, p.right += PANEL_ROWS, p.out += PANEL_ROWS)
        multiply_strip(p, n_rows, PANEL, PANEL_ROWS);
    EACH(last, PANEL)
        if (width > last * LANES && width <= (last + 1) * LANES)
            multiply_strip(p, n_rows, last + 1, width);
}

APART void multiply_in_blocks(ck_shape shape, ck_block left, ck_block right, ck_block out)
{
    /* With few rows, `right` is what streams, and the hardware follows only some of its rows at once. */
    ptrdiff_t depth = shape.outer < ROWS_AT_ONCE && shape.inner > 2 * PANEL_ROWS ? 16 : TERMS_AT_ONCE;
    for (ptrdiff_t k = 0; k < shape.length; k += depth)
        for (ptrdiff_t i = 0; i < shape.outer; i += ROWS_IN_CACHE) {
            product p = {(real *)left.data + i * left.stride + k, (real *)right.data + k * right.stride,
                         (real *)out.data + i * out.stride, left.stride, right.stride, out.stride,
                         smaller(depth, shape.length - k)};
            multiply_strips(p, smaller(ROWS_IN_CACHE, shape.outer - i), shape.inner);
        }
}

/* out += left @ right, with shapes (outer, inner), (outer, length) and (length, inner).
 * `out` may be `left` where that is no wider than a panel is long. */
static void add_matrix_product(ck_shape shape, ck_block left, ck_block right, ck_block out)
{
    if (shape.outer == 1 && shape.length <= TERMS_AT_ONCE && shape.inner <= 2 * PANEL_ROWS)
        multiply_strips((product){left.data, right.data, out.data, 0, right.stride, 0, shape.length}, 1, shape.inner);
    else
        multiply_in_blocks(shape, left, right, out);
}
