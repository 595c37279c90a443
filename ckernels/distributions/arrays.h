/* What surrounds the formulas: conversions, sums, and tables that stand in for them. */
#pragma once

#include "../special/elementary.h"

INLINE vec load_operand(ck_operand x, ptrdiff_t i, ptrdiff_t n)
{
    return x.varies ? load_first(x.data + i, n - i, 0) : splat(*x.data);
}

/* table[1 + floor(x - start)], held within all but the table's last entry, which is for NaN.
 * With `whole_only`, a fraction gets table[0]. */
static void look_up(const double *table, ptrdiff_t length, double start, bool whole_only, ck_operand x, ptrdiff_t n,
                    double *out)
{
    enum { BATCH = 256, SMALL = 1 << TABLE_BITS };
    real small[SMALL] = {0};
    memcpy(small, table, (size_t)smaller(length, SMALL) * sizeof(real));
    for (ptrdiff_t first = 0; first < n; first += BATCH) {
        ptrdiff_t count = smaller(BATCH, n - first);
        int32_t at[BATCH];
        for (ptrdiff_t i = first; i < first + count; i += LANES) {
            vec k = load_operand(x, i, n) - start, whole = vfloor(k);
            vec index = vmin(vmax(whole + 1, ZERO), splat((real)(length - 2)));
            index = pick(equal(k, k), whole_only ? only(equal(k, whole), index) : index, splat((real)(length - 1)));
            if (length <= SMALL)
                store_first(out + i, n - i, lookup(small, to_bits(index + 0x1p52)));
            else
                store_int32(at + (i - first), index);
        }
        /* Plain loads are as fast as the gather instructions. */
        for (ptrdiff_t i = 0; length > SMALL && i < count; i++)
            out[first + i] = table[at[i]];
    }
}

/* `weights` may be NULL. A weight of zero leaves its term out, even an infinite one. */
static double sum(const double *x, const double *weights, ptrdiff_t n)
{
    vec totals[PANEL] = {0};
    for (ptrdiff_t i = 0; i < n; i += PANEL_ROWS)
        EACH(v, PANEL) if (i + v * LANES < n) {
            ptrdiff_t at = i + v * LANES;
            vec term = load_first(x + at, n - at, 0);
            totals[v] += weights ? times_log(load_first(weights + at, n - at, 0), term) : term;
        }
    return sum_lanes((totals[0] + totals[1]) + (totals[2] + totals[3]));
}

/* Sets `sums` to x, or with `resume` adds x to them. */
static void accumulate(ck_operand x, ptrdiff_t n, bool resume, double *sums)
{
    ptrdiff_t i = 0;
    for (; x.varies && i + LANES <= n; i += LANES) {
        prefetch(sums + i, 8192);
        store(sums + i, resume ? load(x.data + i) + load(sums + i) : load(x.data + i));
    }
    for (; i < n; i += LANES)
        store_first(sums + i, n - i, load_operand(x, i, n) + (resume ? load_first(sums + i, n - i, 0) : ZERO));
}

/* A fixed count lets the compiler use the vector conversions that the instruction set has. */
#define CONVERSION(name, from, to)                                           \
    static void name(const from *restrict x, ptrdiff_t n, to *restrict out) \
    {                                                                        \
        ptrdiff_t i = 0;                                                     \
        for (; i + 16 <= n; prefetch(x + i, 8192), prefetch(x + i + 8, 8192), i += 16) \
            for (int j = 0; j < 16; j++)                                     \
                out[i + j] = (to)x[i + j];                                   \
        for (; i < n; i++)                                                   \
            out[i] = (to)x[i];                                               \
    }

CONVERSION(narrow, double, float)
CONVERSION(widen, float, double)
CONVERSION(from_int64, int64_t, double)
