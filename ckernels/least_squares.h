/* The R factor of a QR decomposition, updated tile by tile with Householder reflections.
 *
 * Reflection j mixes row j of the triangle with the tile's rows so that the tile's column j
 * vanishes. Its vector is that column itself, under a head that stands in row j. Columns are taken
 * BLOCK at a time and held as [block][vector][BLOCK], so that every loop reads plain streams.
 */
#pragma once

#include "gaussian.h"

/* A sum of squares below this has lost digits to underflow, so its reflection would not be orthogonal. */
#define LEAST_SQUARE (REAL_MIN / REAL_EPSILON)

/* Reflection k adds gain[k] * (u . c) * u to each later column c, where u is its vector. */
typedef struct {
    double head[BLOCK], gain[BLOCK];
    double overlap[BLOCK][BLOCK]; /* the products of the block's columns, each with the earlier ones */
} reflections;

/* One block of roots * (x - offsets) * scales. */
INLINE void gather_block(const vec *x, ptrdiff_t n_panels, ptrdiff_t n_columns, const real *offsets,
                         const real *scales, const vec *roots, int size, vec *block)
{
    vec offset[BLOCK], scale[BLOCK];
    EACH(c, size) offset[c] = splat(offsets[c]), scale[c] = splat(scales[c]);
    for (ptrdiff_t p = 0; p < n_panels; p++, x += n_columns * PANEL)
        EACH(v, PANEL) {
            vec root = *roots++;
            EACH(c, size) *block++ = (x[c * PANEL + v] - offset[c]) * scale[c] * root;
        }
}

/* Finishes reflection j - 1 within its block and, in the same sweep, multiplies column j by every column. */
INLINE void sweep_block(vec *block, ptrdiff_t n_vectors, int size, int j, const vec *steps, const vec *tile,
                        ptrdiff_t ahead, double *products)
{
    vec sums[2][BLOCK];
    EACH(half, 2) EACH(c, size) sums[half][c] = splat(0);
    for (ptrdiff_t i = 0; i < n_vectors; i += 2) {
        prefetch_vectors(tile + i, 2, ahead);
        EACH(half, 2) {
            vec x[BLOCK];
            EACH(c, size) x[c] = block[c];
            EACH(c, size) if (j > 0 && c >= j) block[c] = x[c] += steps[c] * x[j - 1];
            EACH(c, size) sums[half][c] += x[j] * x[c];
            block += size;
        }
    }
    EACH(c, size) products[c] = sum_lanes(sums[0][c] + sums[1][c]);
}

/* Reflects a block's own columns away. `corner` is the triangle's first diagonal entry for them. */
INLINE void factor_block(vec *block, ptrdiff_t n_vectors, int size, double *corner, ptrdiff_t n_columns,
                         const vec *tile, ptrdiff_t ahead, reflections *h)
{
    vec steps[BLOCK] = {0};
    EACH(j, size) {
        double *row = corner + j * n_columns, *products = h->overlap[j];
        sweep_block(block, n_vectors, size, j, steps, tile + j * n_vectors, ahead, products);
        h->head[j] = h->gain[j] = 0;
        if (!RARELY(products[j] < LEAST_SQUARE)) {
            double pivot = -copysign(sqrt(row[j] * row[j] + products[j]), row[j]);
            h->head[j] = row[j] - pivot;
            h->gain[j] = 1 / (pivot * h->head[j]);
            row[j] = pivot;
        }
        EACH(c, size) if (c > j) {
            double step = h->gain[j] * (h->head[j] * row[c] + products[c]);
            row[c] += step * h->head[j];
            steps[c] = splat((real)step);
        }
    }
}

/* Applies all of a block's reflections to a later block, in one sweep for the products and one for
 * the update. The overlaps tell what each reflection would have done to the next one's products. */
INLINE void reflect_block(const vec *block, int size, const reflections *h, ptrdiff_t n_vectors, vec *later,
                          double *corner, ptrdiff_t n_columns)
{
    vec sums[BLOCK * BLOCK], x[BLOCK];
    real products[BLOCK * BLOCK];
    EACH(i, size * BLOCK) sums[i] = splat(0);
    for (ptrdiff_t i = 0; i < n_vectors; i++) {
        EACH(k, size) x[k] = in_register(block[i * size + k]);
        EACH(c, BLOCK) {
            vec column = in_register(later[i * BLOCK + c]);
            EACH(k, size) sums[k * BLOCK + c] += x[k] * column;
        }
    }
    sum_lanes_of(sums, size * BLOCK, products);

    double steps[BLOCK][BLOCK];
    vec factors[BLOCK][BLOCK];
    EACH(k, size) EACH(c, BLOCK) {
        double *entry = corner + k * n_columns + c, product = h->head[k] * *entry + products[k * BLOCK + c];
        EACH(earlier, k) product += h->overlap[k][earlier] * steps[earlier][c];
        steps[k][c] = h->gain[k] * product;
        *entry += steps[k][c] * h->head[k];
        factors[k][c] = splat((real)steps[k][c]);
    }

    for (ptrdiff_t i = 0; i < n_vectors; i++) {
        EACH(k, size) x[k] = in_register(block[i * size + k]);
        EACH(c, BLOCK) {
            vec column = later[i * BLOCK + c];
            EACH(k, size) column += factors[k][c] * x[k];
            later[i * BLOCK + c] = column;
        }
    }
}

/* Each column's sweep prefetches an equal share of the next tile, which spreads that over the whole call. */
INLINE void eliminate_block(vec *blocks, ptrdiff_t n_vectors, ptrdiff_t n_columns, ptrdiff_t start, int size,
                            double *triangle, const vec *tile, ptrdiff_t ahead)
{
    reflections h;
    vec *block = blocks + start * n_vectors;
    double *rows = triangle + start * n_columns;
    factor_block(block, n_vectors, size, rows + start, n_columns, tile + start * n_vectors, ahead, &h);
    for (ptrdiff_t c = start + size; c < n_columns; c += BLOCK)
        reflect_block(block, size, &h, n_vectors, blocks + c * n_vectors, rows + c, n_columns);
}

/* Adds the rows sqrt(weight) * (x - offsets) * scales to `triangle`, a row-major upper triangle
 * (n_columns, n_columns) whose rows may have either sign. The scales should bring each column near 1.
 * The tile is only read, and its padding must weigh nothing. `work` holds a tile of n_columns + 1 columns. */
static void absorb_rows(void *tile, ptrdiff_t n_rows, ptrdiff_t n_columns, const void *offsets, const void *scales,
                        const void *weights, void *work, double *triangle, ptrdiff_t ahead)
{
    ptrdiff_t d = n_columns, n_panels = count_panels(n_rows), n_vectors = n_panels * PANEL;
    const vec *x = tile, *weight = weights;
    vec *roots = work, *blocks = roots + n_vectors;
    for (ptrdiff_t i = 0; i < n_vectors; i++)
        roots[i] = all(equal(weight[i], splat(1))) ? weight[i] : vsqrt(weight[i]);

    /* The odd-sized block comes first, so that every later one is whole. */
    int first = first_block_size(d);
    WITH_BLOCK_SIZE(first, gather_block(x, n_panels, d, offsets, scales, roots, SIZE, blocks))
    for (ptrdiff_t c = first; c < d; c += BLOCK)
        gather_block(x + c * PANEL, n_panels, d, (const real *)offsets + c, (const real *)scales + c, roots, BLOCK,
                     blocks + c * n_vectors);
    WITH_BLOCK_SIZE(first, eliminate_block(blocks, n_vectors, d, 0, SIZE, triangle, x, ahead))
    for (ptrdiff_t c = first; c < d; c += BLOCK)
        eliminate_block(blocks, n_vectors, d, c, BLOCK, triangle, x, ahead);
}
