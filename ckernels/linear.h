/* Matrix products with a tile: a small matrix times each row, and sums over the rows. */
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

/* out = constant + vector . (x - centre), straight from the rows: one product does not pay for a transposition.
 * Returns whether all results are finite. */
static bool dot_rows(ck_block rows, ptrdiff_t n_rows, ptrdiff_t n_features, const void *centre, const void *vector,
                     double constant, void *out)
{
    const real *x = rows.data, *c = centre, *w = vector;
    ptrdiff_t whole = (n_features - 1) / LANES * LANES, rest = n_features - whole;
    vec last_c = load_first(c + whole, rest, 0), last_w = load_first(w + whole, rest, 0), zero = splat(0);
    for (ptrdiff_t r = 0; r < n_rows; r++, x += rows.stride) {
        vec sum = (load_first(x + whole, rest, 0) - last_c) * last_w;
        prefetch(x + whole, 4096);
        for (ptrdiff_t j = 0; j < whole; j += LANES) {
            prefetch(x + j, 4096);
            sum += (load(x + j) - load(c + j)) * load(w + j);
        }
        real result = ((real *)out)[r] = sum_lanes(sum) + (real)constant;
        zero += result * 0;
    }
    return all(equal(zero, splat(0)));
}

INLINE bool add_column_group(const real *const *columns, int size, ptrdiff_t n_rows, const real *centre,
                             const real *vector, real *out)
{
    mask faults = NO_LANES;
    for (ptrdiff_t r = 0; r < n_rows; r += LANES) {
        vec sum = load_first(out + r, n_rows - r, 0);
        EACH(j, size) {
            prefetch(columns[j] + r, 1024);
            sum += (load_first(columns[j] + r, n_rows - r, centre[j]) - centre[j]) * vector[j];
        }
        faults |= is_not_finite(sum);
        store_first(out + r, n_rows - r, sum);
    }
    return !any(faults);
}

/* As dot_rows, for up to CK_COLUMN_GROUP of the columns, whose terms it adds to `out`. */
static bool dot_columns(const void *const *columns, int n_columns, ptrdiff_t n_rows, const void *centre,
                        const void *vector, void *out)
{
    EACH(last, CK_COLUMN_GROUP)
        if (last + 1 == n_columns)
            return add_column_group((const real *const *)columns, last + 1, n_rows, centre, vector, out);
    return true;
}

INLINE void add_combination_part(const real *factors, ptrdiff_t n_rows, const real *rows, ptrdiff_t stride,
                                 ptrdiff_t width, int n_vectors, real *out)
{
    vec sums[2][PANEL];
    EACH(v, n_vectors) sums[0][v] = load_first(out + v * LANES, width - v * LANES, 0), sums[1][v] = splat(0);
    for (ptrdiff_t k = 0; k < n_rows; k += 2)
        EACH(turn, 2) if (turn == 0 || k + 1 < n_rows)
            EACH(v, n_vectors) {
                const real *row = rows + (k + turn) * stride + v * LANES;
                vec values = v + 1 < n_vectors ? load(row) : load_first(row, width - v * LANES, 0);
                sums[turn][v] += factors[k + turn] * values;
            }
    EACH(v, n_vectors) store_first(out + v * LANES, width - v * LANES, sums[0][v] + sums[1][v]);
}

/* out += factors @ rows, for one vector. It is quicker than the BLAS while the rows are few and short. */
static void add_combination(const void *factors, ptrdiff_t n_rows, ck_block rows, ptrdiff_t width, void *out)
{
    const real *from = rows.data;
    real *to = out;
    for (; width >= PANEL_ROWS; width -= PANEL_ROWS, from += PANEL_ROWS, to += PANEL_ROWS)
        add_combination_part(factors, n_rows, from, rows.stride, PANEL_ROWS, PANEL, to);
    EACH(last, PANEL)
        if (width > last * LANES && width <= (last + 1) * LANES)
            add_combination_part(factors, n_rows, from, rows.stride, width, last + 1, to);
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
