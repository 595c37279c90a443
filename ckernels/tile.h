/* Moving rows into and out of tiles. */
#pragma once

#include "simd.h"

/* Where column 0 of a row lies in a tile. Its other columns follow PANEL_ROWS apart. */
INLINE ptrdiff_t tile_offset(ptrdiff_t row, ptrdiff_t n_columns)
{
    size_t r = (size_t)row;
    return (ptrdiff_t)(r / PANEL_ROWS * PANEL_ROWS) * n_columns + (ptrdiff_t)(r % PANEL_ROWS);
}

/* Turns GROUP rows of n values into n columns, or back. A perfect shuffle doubles each position
 * modulo GROUP * n - 1, so log2(GROUP) of them take r * n + c to c * GROUP + r, whatever n is. */
INLINE void transpose(vec *v, int n, bool to_columns)
{
    EACH(round, (GROUP > 1) + (GROUP > 2) + (GROUP > 4)) {
        vec next[GROUP];
        EACH(i, n)
            next[i] = to_columns ? zip(v[i / 2], i % 2, v[(i + n) / 2], (i + n) % 2)
                                 : unzip(v[2 * i % n], 2 * i / n, v[(2 * i + 1) % n], (2 * i + 1) / n);
        EACH(i, n) v[i] = next[i];
    }
}

/* Moves `width` columns of LANES rows. Rows narrower than GROUP must be adjacent in memory. */
INLINE void move_block(real *rows, ptrdiff_t stride, int width, real *columns, bool to_tile)
{
    ptrdiff_t step = width < GROUP ? GROUP : stride;
    vec v[GROUP];
    EACH(i, width) v[i] = to_tile ? load_groups(rows + i * step, GROUP * stride) : load(columns + i * PANEL_ROWS);
    transpose(v, width, to_tile);
    EACH(i, width) {
        if (to_tile)
            store(columns + i * PANEL_ROWS, v[i]);
        else
            store_groups(rows + i * step, GROUP * stride, v[i]);
    }
}

/* Moves as many rows as fill whole vectors, and returns their number. */
INLINE ptrdiff_t move_vectors(real *rows, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t n_columns, real *tile,
                              bool to_tile)
{
    ptrdiff_t whole = n_rows / LANES * LANES;
    if (n_columns >= GROUP) {
        for (ptrdiff_t r = 0; r < whole; r += LANES)
            for (ptrdiff_t next = 0; next < n_columns; next += GROUP) {
                ptrdiff_t c = smaller(next, n_columns - GROUP); /* the last block overlaps its neighbour */
                real *columns = tile + tile_offset(r, n_columns) + c * PANEL_ROWS;
                move_block(rows + r * stride + c, stride, GROUP, columns, to_tile);
            }
        return whole;
    }
    if (stride != n_columns)
        return 0;
    EACH(width, GROUP)
        if (width > 0 && width == n_columns)
            for (ptrdiff_t r = 0; r < whole; r += LANES)
                move_block(rows + r * width, width, width, tile + tile_offset(r, width), to_tile);
    return whole;
}

/* Fills a column from row `first`, a multiple of LANES, to the end of the last panel. */
INLINE void finish_column(const real *values, ptrdiff_t stride, ptrdiff_t first, ptrdiff_t n_rows,
                          ptrdiff_t n_columns, real *column)
{
    vec last = splat(values[(n_rows - 1) * stride]);
    for (ptrdiff_t r = n_rows / LANES * LANES; r % PANEL_ROWS || r < n_rows; r += LANES)
        store(column + tile_offset(r, n_columns), last);
    for (ptrdiff_t r = first; r < n_rows - (n_rows % LANES != 0); r++)
        column[tile_offset(r, n_columns)] = values[r * stride];
}

static void load_rows(ck_block rows, ptrdiff_t n_rows, ptrdiff_t n_columns, void *tile)
{
    ptrdiff_t moved = move_vectors(rows.data, rows.stride, n_rows, n_columns, tile, true);
    if (moved < count_panels(n_rows) * PANEL_ROWS)
        for (ptrdiff_t c = 0; c < n_columns; c++)
            finish_column((real *)rows.data + c, rows.stride, moved, n_rows, n_columns,
                          (real *)tile + c * PANEL_ROWS);
}

static void store_rows(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_columns, void *rows)
{
    real *from = (real *)tile, *to = rows;
    for (ptrdiff_t r = move_vectors(to, n_columns, n_rows, n_columns, from, false); r < n_rows; r++)
        for (ptrdiff_t c = 0; c < n_columns; c++)
            to[r * n_columns + c] = from[tile_offset(r, n_columns) + c * PANEL_ROWS];
}

/* out = (tile - offsets) * scales, column by column */
static void standardize(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_columns, const void *offsets,
                        const void *scales, void *out)
{
    const vec *x = tile;
    vec *y = out;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
        for (ptrdiff_t c = 0; c < n_columns; c++, x += PANEL, y += PANEL) {
            real offset = ((const real *)offsets)[c], scale = ((const real *)scales)[c];
            EACH(v, PANEL) y[v] = (x[v] - offset) * scale;
        }
}
