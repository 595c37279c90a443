/* What surrounds the formulas: sums, extremes, and tables that stand in for them. */
#pragma once

#include "loops.h"

INLINE vec load_operand(ck_operand x, ptrdiff_t i, ptrdiff_t n)
{
    if (!x.varies)
        return splat(*x.data);
    prefetch(x.data + i, AHEAD);
    vec values = load_first(x.data + i, n - i, 0);
    return x.is_int64 ? from_integer_bits(values) : values;
}

/* Where the table is too long for the registers, integers gain nothing from a way through vectors. */
static void look_up_integers(const double *table, ptrdiff_t length, int64_t start, ck_block values, ptrdiff_t n,
                             double *out)
{
    const int64_t *x = values.data;
    UNROLLED_BY_8 for (ptrdiff_t i = 0; i < n; i++, x += values.stride) {
        uint64_t offset = (uint64_t)*x - (uint64_t)start;
        out[i] = RARELY(offset >= (uint64_t)length - 2) ? table[*x < start ? 0 : length - 2] : table[offset + 1];
    }
}

/* table[1 + floor(x - start)], held within all but the table's last entry, which is for NaN.
 * With `whole_only`, a fraction gets table[0]. */
static void look_up(const double *table, ptrdiff_t length, double start, bool whole_only, ck_operand x, ptrdiff_t n,
                    double *out)
{
    enum { BATCH = 256, SMALL = (LANES < 8 ? 1 : 4) << TABLE_BITS }; /* up to here, shuffles beat loads */
    if (x.is_int64 && length > 1 << TABLE_BITS && start == floor(start) && fabs(start) < 0x1p52) {
        look_up_integers(table, length, (int64_t)start, (ck_block){(void *)x.data, 1}, n, out);
        return;
    }
    real small[SMALL] = {0};
    memcpy(small, table, (size_t)smaller(length, SMALL) * sizeof(real));
    for (ptrdiff_t first = 0; first < n; first += BATCH) {
        ptrdiff_t count = smaller(BATCH, n - first);
        int32_t at[BATCH];
        for (ptrdiff_t i = first; i < first + count; i += LANES) {
            vec k = load_operand(x, i, n) - start, whole = vfloor(k);
            vec index = vmin(vmax(whole + 1, ZERO), splat((real)(length - 2)));
            index = pick(equal(k, k), whole_only ? only(equal(k, whole), index) : index, splat((real)(length - 1)));
            prefetch(out + i, AHEAD);
            if (length <= SMALL)
                store_first(out + i, n - i, entry_at(small, length, index));
            else
                store_int32(at + (i - first), index);
        }
        /* Plain loads are as fast as the gather instructions. */
        if (length > SMALL)
            UNROLLED_BY_8 for (ptrdiff_t i = 0; i < count; i++)
                out[first + i] = table[at[i]];
    }
}

INLINE vec weighted_terms(const double *x, const double *weights, ptrdiff_t i, ptrdiff_t count, bool of_squares)
{
    vec term = load_first(x + i, count, 0);
    term = of_squares ? term * term : term;
    return weights ? times_log(load_first(weights + i, count, 0), term) : term;
}

/* `weights` may be NULL. A weight of zero leaves its term out, even an infinite one. */
static double sum(const double *x, const double *weights, ptrdiff_t n, bool of_squares)
{
    vec totals[PANEL] = {0};
    ptrdiff_t i = 0;
    for (; i + PANEL_ROWS <= n; i += PANEL_ROWS)
        EACH(v, PANEL) totals[v] += weighted_terms(x, weights, i + v * LANES, LANES, of_squares);
    for (; i < n; i += LANES)
        totals[0] += weighted_terms(x, weights, i, n - i, of_squares);
    return sum_lanes((totals[0] + totals[1]) + (totals[2] + totals[3]));
}

/* Both are NaN if any x is. */
static void find_extremes(const double *x, ptrdiff_t n, double *least_and_greatest)
{
    vec least[PANEL], greatest[PANEL];
    mask ordered = ALL_LANES;
    EACH(v, PANEL) least[v] = greatest[v] = splat(x[0]);
    ptrdiff_t i = 0;
    for (; i + PANEL_ROWS <= n; i += PANEL_ROWS)
        EACH(v, PANEL) {
            vec value = stream(x + i + v * LANES);
            least[v] = vmin(least[v], value), greatest[v] = vmax(greatest[v], value), ordered &= equal(value, value);
        }
    for (; i < n; i += LANES) {
        vec value = load_first(x + i, n - i, x[0]);
        least[0] = vmin(least[0], value), greatest[0] = vmax(greatest[0], value), ordered &= equal(value, value);
    }
    EACH(v, PANEL) least[0] = vmin(least[0], least[v]), greatest[0] = vmax(greatest[0], greatest[v]);
    least_and_greatest[0] = all(ordered) ? -max_lane(-least[0]) : NAN;
    least_and_greatest[1] = all(ordered) ? max_lane(greatest[0]) : NAN;
}

/* Sets `sums` to x, or with `resume` adds x to them. */
static void accumulate(ck_operand x, ptrdiff_t n, bool resume, double *sums)
{
    ptrdiff_t i = 0;
    for (; x.varies && i + LANES <= n; i += LANES) {
        prefetch(sums + i, AHEAD);
        store(sums + i, resume ? load(x.data + i) + load(sums + i) : load(x.data + i));
    }
    for (; i < n; i += LANES)
        store_first(sums + i, n - i, load_operand(x, i, n) + (resume ? load_first(sums + i, n - i, 0) : ZERO));
}

/* Where a sum is not within the tolerance of what was expected, adds `mark`: NaN or an infinity. */
static void mark_misses(const double *sums, ck_operand expected, double tolerance, double mark, ptrdiff_t n,
                        double *results)
{
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        mask missed = ~at_most(vabs(load_first(sums + i, n - i, 0) - load_operand(expected, i, n)), splat(tolerance));
        if (any(missed))
            store_first(results + i, n - i, add_where(missed, load_first(results + i, n - i, 0), splat(mark)));
    }
}

/* The sum of each row, which is NaN if the row has a negative entry. */
static void sum_probabilities(const double *p, ptrdiff_t n_rows, ptrdiff_t n_classes, double *sums)
{
    ptrdiff_t whole = (n_classes - 1) / LANES * LANES;
    for (ptrdiff_t row = 0; row < n_rows; row++, p += n_classes) {
        prefetch(p + whole, AHEAD);
        vec total = load_first(p + whole, n_classes - whole, 0), least = total;
        for (ptrdiff_t j = 0; j < whole; j += LANES) {
            prefetch(p + j, AHEAD);
            total += load(p + j), least = vmin(least, load(p + j));
        }
        sums[row] = sum_lanes(pick(less(least, ZERO), splat(NAN), total));
    }
}

/* Of whole numbers from 0. Below AVX-512, the conversion goes lane by lane, so small ones are read off their bits. */
static bool to_counts(const double *x, ptrdiff_t n, int64_t *out)
{
    vec most = ZERO;
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        vec k = load_first(x + i, n - i, 0);
        most = vmax(most, k);
        prefetch(out + i, AHEAD);
        store_first((double *)out + i, n - i, from_bits(to_bits(in_low_bits(k)) - to_bits(in_low_bits(ZERO))));
    }
    double top = max_lane(most);
    for (ptrdiff_t i = 0; top >= 0x1p52 && top < 0x1p62 && i < n; i++)
        out[i] = (int64_t)x[i];
    return top < 0x1p62;
}
