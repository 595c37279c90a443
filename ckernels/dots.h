/* One linear function of each row, from the rows or the columns as they lie. */
#pragma once

#include "simd.h"

enum { DOTS_AT_ONCE = 8 };

/* Returns 0 if the results are finite, and else NaN. Past `n_rows`, the last row stands in. */
INLINE vec dot_some_rows(const real *x, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t n_features, const real *centre,
                         const real *vector, real constant, real *out)
{
    ptrdiff_t whole = (n_features - 1) / LANES * LANES, rest = n_features - whole;
    ptrdiff_t ahead = 2048 + DOTS_AT_ONCE * stride * (ptrdiff_t)sizeof(real);
    vec c = centre ? load_first(centre + whole, rest, 0) : splat(0), w = load_first(vector + whole, rest, 0);
    vec sums[DOTS_AT_ONCE];
    const real *rows[DOTS_AT_ONCE];
    EACH(r, DOTS_AT_ONCE) {
        rows[r] = x + smaller(r, n_rows - 1) * stride;
        prefetch(rows[r] + whole, ahead);
        sums[r] = (load_first(rows[r] + whole, rest, 0) - c) * w;
    }
    for (ptrdiff_t j = 0; j < whole; j += LANES) {
        c = centre ? load(centre + j) : c, w = load(vector + j);
        EACH(r, DOTS_AT_ONCE) {
            sums[r] += (centre ? load(rows[r] + j) - c : load(rows[r] + j)) * w;
            if (j * sizeof(real) % 64 == 0)
                prefetch(rows[r] + j, ahead);
        }
    }
    real results[DOTS_AT_ONCE];
    vec zero = splat(0);
    sum_lanes_of(sums, DOTS_AT_ONCE, results);
    EACH(r, DOTS_AT_ONCE) if (r % LANES == 0 && r < n_rows) {
        vec y = load_first(results + r, DOTS_AT_ONCE - r, 0) + constant;
        store_first(out + r, smaller(n_rows, DOTS_AT_ONCE) - r, y);
        zero += y * 0;
    }
    return zero;
}

/* out = *constant + vector . (x - centre), straight from the rows: one product does not pay for a transposition.
 * `centre` may be NULL. Returns whether all results are finite. */
static bool dot_rows(ck_block rows, ptrdiff_t n_rows, ptrdiff_t n_features, const void *centre, const void *vector,
                     const void *constant, void *out)
{
    const real *x = rows.data;
    real *y = out, start = *(const real *)constant;
    vec zero = splat(0);
    for (; n_rows >= DOTS_AT_ONCE; n_rows -= DOTS_AT_ONCE, x += DOTS_AT_ONCE * rows.stride, y += DOTS_AT_ONCE)
        zero += centre ? dot_some_rows(x, rows.stride, DOTS_AT_ONCE, n_features, centre, vector, start, y)
                       : dot_some_rows(x, rows.stride, DOTS_AT_ONCE, n_features, NULL, vector, start, y);
    if (n_rows)
        zero += dot_some_rows(x, rows.stride, n_rows, n_features, centre, vector, start, y);
    return all(equal(zero, splat(0)));
}

INLINE mask add_column_terms(const real *const *columns, int size, ptrdiff_t r, ptrdiff_t n, const vec *centre,
                             const vec *vector, const real *start, real *out)
{
    vec sum = start ? splat(*start) : load_first(out + r, n, 0);
    EACH(j, size) sum += (load_first(columns[j] + r, n, 0) - centre[j]) * vector[j];
    store_first(out + r, n, sum);
    return is_not_finite(sum);
}

INLINE bool add_column_group(const void *const *given, int size, ptrdiff_t n_rows, const real *centre,
                             const real *vector, const real *start, real *out)
{
    const real *columns[CK_COLUMN_GROUP] = {0};
    vec c[CK_COLUMN_GROUP] = {0}, w[CK_COLUMN_GROUP] = {0};
    mask faults = NO_LANES;
    ptrdiff_t r = 0;
    EACH(j, size) columns[j] = given[j], c[j] = splat(centre[j]), w[j] = splat(vector[j]);
    for (; r + 2 * LANES <= n_rows; r += 2 * LANES) {
        EACH(j, size) prefetch_vectors(columns[j] + r, 2, 1024);
        EACH(v, 2) faults |= add_column_terms(columns, size, r + v * LANES, LANES, c, w, start, out);
    }
    for (; r < n_rows; r += LANES)
        faults |= add_column_terms(columns, size, r, n_rows - r, c, w, start, out);
    return !any(faults);
}

/* As dot_rows, for up to CK_COLUMN_GROUP of the columns. Their terms are added to *start, or without it to `out`. */
static bool dot_columns(const void *const *columns, int n_columns, ptrdiff_t n_rows, const void *centre,
                        const void *vector, const void *start, void *out)
{
    bool is_finite = true;
    EACH(last, CK_COLUMN_GROUP)
        if (last + 1 == n_columns)
            is_finite = add_column_group(columns, last + 1, n_rows, centre, vector, start, out);
    return is_finite;
}
