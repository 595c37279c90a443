/* Columns of bits, counts and categories. NaN marks a missing cell. */
#pragma once

#include "tile.h"

/* Doubles the columns: first x, then 1 - slope * x, and with `missing_ok`, 0 in both where x is missing. */
static void split_observed(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, double slope, bool missing_ok,
                           void *out)
{
    const vec *x = tile;
    vec *y = out;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++, y += n_features * PANEL)
        for (ptrdiff_t j = 0; j < n_features * PANEL; j++, x++, y++) {
            mask observed = missing_ok ? equal(*x, *x) : ALL_LANES;
            y[0] = only(observed, *x);
            y[n_features * PANEL] = only(observed, 1 - (real)slope * *x);
        }
}

/* The column `marks` is 0 for a row of zeros, ones and missing cells, and NaN for any other. */
static void mark_non_binary(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, void *marks)
{
    const vec *x = tile;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++) {
        vec worst[PANEL] = {0};
        for (ptrdiff_t j = 0; j < n_features; j++, x += PANEL)
            EACH(v, PANEL) worst[v] = vmax(vabs(x[v] * (1 - x[v])), worst[v]);
        EACH(v, PANEL) ((vec *)marks)[p * PANEL + v] = only(less(splat(0), worst[v]), splat(NAN));
    }
}

/* The column `sums` gets each row's sum of table[x], or NaN unless all its cells are counts below 32. */
static void sum_small_counts(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *table, void *sums)
{
    const vec *x = tile;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++) {
        vec sum[PANEL] = {0};
        for (ptrdiff_t j = 0; j < n_features; j++, x += PANEL)
            EACH(v, PANEL) {
                mask is_small = equal(vmin(vfloor(vabs(x[v])), splat(31)), x[v]);
                sum[v] += pick(is_small, entry_at(table, 32, x[v]), splat(NAN));
            }
        EACH(v, PANEL) ((vec *)sums)[p * PANEL + v] = sum[v];
    }
}

/* Adds a column to each score, and makes -inf of the scores below `least`. */
static void add_to_scores(const void *column, ptrdiff_t n_rows, ptrdiff_t n_components, double least, void *scores)
{
    vec *score = scores;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
        for (ptrdiff_t k = 0; k < n_components; k++, score += PANEL)
            EACH(v, PANEL)
                score[v] = pick(less(score[v], splat((real)least)), splat(-INFINITY), score[v]) +
                           ((const vec *)column)[p * PANEL + v];
}

/* A cell's row in a table. `column` is the least value, the number of values, and the row of the least.
 * Row 0 is for missing cells, row 1 for fractions and values out of range, and every row of X has row 2. */
INLINE vec locate_cell(vec x, const real *column, real first)
{
    vec code = x - column[0];
    mask known = equal(vfloor(x), x) & at_most(splat(0), code) & less(code, splat(column[1]));
    return pick(known, code + first, only(equal(x, x), splat(1)));
}

static void locate_cells(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *columns, int32_t *cells,
                         ptrdiff_t ahead)
{
    const vec *x = tile;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
        for (ptrdiff_t j = 0; j < n_features; j++, x += PANEL, cells += PANEL_ROWS) {
            const real *column = (const real *)columns + 3 * j;
            prefetch_vectors(x, PANEL, ahead);
            EACH(v, PANEL) store_int32(cells + v * LANES, locate_cell(x[v], column, column[2]));
        }
}

INLINE void sum_small_block(const vec *places, ptrdiff_t n_features, const real *tables, const real *constants,
                            int size, vec *scores)
{
    vec sums[BLOCK][PANEL];
    EACH(k, size) EACH(v, PANEL) sums[k][v] = splat(constants[k]);
    for (ptrdiff_t j = 0; j < n_features; j++, places += PANEL)
        EACH(k, size) EACH(v, PANEL)
            sums[k][v] += lookup(tables + ((k * n_features + j) << TABLE_BITS), to_bits(places[v]));
    EACH(k, size) EACH(v, PANEL) scores[k * PANEL + v] = sums[k][v];
}

/* Scores from tables (n_components, n_features, register_table) that start with the rows 0 and 1. */
static void sum_small_tables(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *columns,
                             const void *tables, const void *constants, ptrdiff_t n_components, void *work,
                             void *scores, ptrdiff_t ahead)
{
    const vec *x = tile;
    vec *places = work;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++) {
        for (ptrdiff_t j = 0; j < n_features; j++, x += PANEL) {
            prefetch_vectors(x, PANEL, ahead);
            EACH(v, PANEL) places[j * PANEL + v] = in_low_bits(locate_cell(x[v], (const real *)columns + 3 * j, 2));
        }
        for (ptrdiff_t k = 0; k < n_components; k += BLOCK)
            WITH_BLOCK_SIZE(smaller(BLOCK, n_components - k),
                            sum_small_block(places, n_features, (const real *)tables + (k * n_features << TABLE_BITS),
                                            (const real *)constants + k, SIZE,
                                            (vec *)scores + (p * n_components + k) * PANEL))
    }
}

/* The two kernels below run their lanes along a row of the table, so their cost does not grow with the number of
 * categories. A table's `width` is a multiple of LANES. `rows` is (n_rows, n_components), with a vector to spare. */

static void sum_cells(const int32_t *cells, ptrdiff_t n_rows, ptrdiff_t n_features, const void *table, ptrdiff_t width,
                      ptrdiff_t n_components, void *rows)
{
    enum { ROWS = PANEL_ROWS < 8 ? PANEL_ROWS : 8 };
    /* Each row's last vector runs over into the next row, so that vector comes first. */
    for (ptrdiff_t r = 0; r < n_rows; r += ROWS)
        for (ptrdiff_t k = (n_components - 1) / LANES * LANES; k >= 0; k -= LANES) {
            const int32_t *cell = cells + tile_offset(r, n_features);
            vec sums[ROWS];
            EACH(i, ROWS) sums[i] = load((const real *)table + 2 * width + k);
            for (ptrdiff_t j = 0; j < n_features; j++, cell += PANEL_ROWS)
                EACH(i, ROWS) sums[i] += load((const real *)table + cell[i] * width + k);
            EACH(i, ROWS) store((real *)rows + (r + i) * n_components + k, sums[i]);
        }
}

/* What runs over from the next row lands in the table's padding. */
static void add_to_cells(const int32_t *cells, ptrdiff_t n_rows, ptrdiff_t n_features, const void *rows,
                         ptrdiff_t n_components, ptrdiff_t width, void *table)
{
    for (ptrdiff_t k = 0; k < n_components; k += LANES) {
        vec total = load((real *)table + 2 * width + k);
        for (ptrdiff_t r = 0; r < n_rows; r++) {
            const int32_t *cell = cells + tile_offset(r, n_features);
            vec weights = load((const real *)rows + r * n_components + k);
            for (ptrdiff_t j = 0; j < n_features; j++) {
                real *sums = (real *)table + cell[j * PANEL_ROWS] * width + k;
                store(sums, load(sums) + weights);
            }
            total += weights;
        }
        store((real *)table + 2 * width + k, total);
    }
}
