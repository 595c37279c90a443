/* Sums of exponentials over the middle axis of a block, and the softmax that they normalise.
 *
 * A block with one column is a batch of contiguous rows, and vectors run along each row.
 * Otherwise each lane owns a column. Weights and terms are optional: their data may be NULL.
 */
#pragma once

#include "vmath.h"

typedef struct {
    vec peak, ties, rest;
} running_sum;

/* Where the sum reads and writes. `weighted` and `keep_terms` are constants. */
typedef struct {
    ck_block x, weights, terms;
    bool weighted, keep_terms;
    ck_ahead ahead;
} operands;

INLINE real *at(ck_block block, ptrdiff_t row, ptrdiff_t column)
{
    return (real *)block.data + row * block.stride + column;
}

INLINE bool runs_along_rows(ck_shape shape, ck_block x) { return shape.inner == 1 && x.stride == 1; }

/* n exponents. One with a zero weight drops out, even if it is infinite or NaN. */
INLINE vec load_exponents(operands in, ptrdiff_t row, ptrdiff_t column, ptrdiff_t n)
{
    vec x = load_first(at(in.x, row, column), n, -INFINITY);
    if (!in.weighted)
        return x;
    return pick(equal(load_first(at(in.weights, row, column), n, 0), splat(0)), splat(-INFINITY), x);
}

/* Terms that are only summed are lifted, and their sum is brought down once. A weight might overflow them. */
INLINE bool lifts(operands in) { return !in.weighted && !in.keep_terms; }

/* Testing for the peak first also keeps inf - inf out of the sum. */
INLINE void add_terms(running_sum *sum, operands in, ptrdiff_t row, ptrdiff_t column, ptrdiff_t n)
{
    vec x = load_exponents(in, row, column, n);
    vec weight = in.weighted ? load_first(at(in.weights, row, column), n, 0) : splat(1);
    vec term = lifts(in) ? vexp_lifted(x - sum->peak) : vexp_nonpositive(x - sum->peak);
    mask at_peak = equal(x, sum->peak);
    sum->ties = add_where(at_peak, sum->ties, weight);
    sum->rest = add_where(~at_peak, sum->rest, weight * term);
    if (in.keep_terms)
        store_first(at(in.terms, row, column), n, term);
}

/* A store to memory that is not in cache waits for it, just as a load does. */
INLINE void prefetch_operands(operands in, ptrdiff_t row, ptrdiff_t column, int n_vectors)
{
    prefetch_vectors(at(in.x, row, column), n_vectors, in.ahead.input);
    if (in.ahead.output)
        prefetch_vectors(at(in.x, row, column), n_vectors, in.ahead.output);
}

INLINE void sum_along_rows(ck_shape shape, operands in, ck_exp_sums sums)
{
    real *peaks = sums.peak, *ties = sums.ties, *rests = sums.rest;
    ptrdiff_t n = shape.length;

    /* All peaks come first, so that no row's exponentials wait for its maximum. */
    for (ptrdiff_t o = 0; o < shape.outer; o++) {
        vec peak[PANEL];
        EACH(v, PANEL) peak[v] = splat(-INFINITY);
        ptrdiff_t i = 0;
        for (; i + PANEL_ROWS <= n; i += PANEL_ROWS)
            EACH(v, PANEL) peak[v] = vmax(load_exponents(in, o * n, i + v * LANES, LANES), peak[v]);
        for (; i < n; i += LANES)
            peak[0] = vmax(load_exponents(in, o * n, i, n - i), peak[0]);
        peaks[o] = max_lane(vmax(vmax(peak[0], peak[1]), vmax(peak[2], peak[3])));
    }
    for (ptrdiff_t o = 0; o < shape.outer; o++) {
        running_sum sum = {splat(peaks[o]), splat(0), splat(0)};
        vec earlier = splat(0); /* summing in two levels keeps float32 from drifting */
        ptrdiff_t i = 0;
        for (; i + 2 * LANES <= n; i += 2 * LANES) {
            prefetch_operands(in, o * n, i, 2);
            EACH(v, 2) add_terms(&sum, in, o * n, i + v * LANES, LANES);
            if (RARELY((size_t)i % (64 * LANES) == 62 * LANES))
                earlier += sum.rest, sum.rest = splat(0);
        }
        for (; i < n; i += LANES) {
            prefetch_operands(in, o * n, i, 1);
            add_terms(&sum, in, o * n, i, n - i);
        }
        ties[o] = sum_lanes(sum.ties);
        rests[o] = sum_lanes(earlier + sum.rest) * (lifts(in) ? UNLIFT : 1);
    }
}

/* Sums `n_vectors` vectors of columns, each with n lanes in use, into entries from `slot` on. */
INLINE void sum_strip(operands in, ptrdiff_t first_row, ptrdiff_t n_rows, ptrdiff_t column, int n_vectors,
                      ptrdiff_t n, bool resume, ck_exp_sums sums, ptrdiff_t slot)
{
    real *peaks = (real *)sums.peak + slot, *ties = (real *)sums.ties + slot, *rests = (real *)sums.rest + slot;
    running_sum sum[PANEL];
    EACH(v, n_vectors)
        sum[v] = (running_sum){resume ? load(peaks + v * LANES) : splat(-INFINITY), splat(0), splat(0)};
    for (ptrdiff_t r = first_row; r < first_row + n_rows; r++)
        EACH(v, n_vectors) sum[v].peak = vmax(load_exponents(in, r, column + v * LANES, n), sum[v].peak);
    for (ptrdiff_t r = first_row; r < first_row + n_rows; r++) {
        prefetch_operands(in, r, column, n_vectors);
        EACH(v, n_vectors) add_terms(&sum[v], in, r, column + v * LANES, n);
    }
    EACH(v, n_vectors) {
        sum[v].rest *= lifts(in) ? UNLIFT : 1;
        if (resume) {
            running_sum old = {load(peaks + v * LANES), load(ties + v * LANES), load(rests + v * LANES)};
            mask same = equal(old.peak, sum[v].peak);
            sum[v].ties = add_where(same, sum[v].ties, old.ties);
            sum[v].rest += pick(same, old.rest, (old.ties + old.rest) * vexp_nonpositive(old.peak - sum[v].peak));
        }
        store_first(peaks + v * LANES, n, sum[v].peak);
        store_first(ties + v * LANES, n, sum[v].ties);
        store_first(rests + v * LANES, n, sum[v].rest);
    }
}

INLINE void sum_block(ck_shape shape, operands in, bool resume, ck_exp_sums sums)
{
    enum { STRIP = BLOCK == 4 ? 4 : 2 }; /* vectors whose running sums fit the registers */
    if (runs_along_rows(shape, in.x)) {
        sum_along_rows(shape, in, sums);
        return;
    }
    for (ptrdiff_t o = 0; o < shape.outer; o++) {
        ptrdiff_t c = 0, row = o * shape.length, slot = o * shape.inner;
        for (; c + STRIP * LANES <= shape.inner; c += STRIP * LANES)
            sum_strip(in, row, shape.length, c, STRIP, LANES, resume, sums, slot + c);
        for (; c < shape.inner; c += LANES)
            sum_strip(in, row, shape.length, c, 1, shape.inner - c, resume, sums, slot + c);
    }
}

/* Sets `sums`, of shape (outer, inner). With `resume`, adds columns to the sums already there.
 * An unweighted sum can leave each exp(x - peak) in `terms`. */
static void sum_exp(ck_shape shape, ck_block x, ck_block weights, bool resume, ck_exp_sums sums, ck_block terms,
                    ck_ahead ahead)
{
    if (weights.data)
        sum_block(shape, (operands){x, weights, terms, true, false, ahead}, resume, sums);
    else if (terms.data)
        sum_block(shape, (operands){x, weights, terms, false, true, ahead}, resume, sums);
    else
        sum_block(shape, (operands){x, weights, terms, false, false, ahead}, resume, sums);
}

INLINE running_sum load_sums(ck_exp_sums sums, ptrdiff_t i, ptrdiff_t n)
{
    return (running_sum){load_first((real *)sums.peak + i, n - i, 0), load_first((real *)sums.ties + i, n - i, 1),
                         load_first((real *)sums.rest + i, n - i, 0)};
}

/* log|sum| and its sign. Where `signs` is NULL, the log of a negative sum is NaN. */
static void log_of_sums(ck_exp_sums sums, ptrdiff_t n, void *logs, void *signs)
{
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        running_sum sum = load_sums(sums, i, n);
        vec log = sum.peak + vlog_of_sum(sum.ties, sum.rest);
        mask negative = less(sum.ties + sum.rest, splat(0)), nonzero = less(splat(-INFINITY), log);
        if (signs) {
            vec zero_or_nan = only(~equal(log, log), log);
            store_first((real *)signs + i, n - i, pick(nonzero, pick(negative, splat(-1), splat(1)), zero_or_nan));
        } else {
            log = pick(negative & nonzero, splat(NAN), log);
        }
        store_first((real *)logs + i, n - i, log);
    }
}

INLINE vec normalized(ck_normalization kind, vec x, vec peak, vec norm)
{
    if (kind == CK_LOG_SOFTMAX)
        return x - peak - norm;
    return (kind == CK_SOFTMAX ? vexp_nonpositive(x - peak) : x) * norm;
}

/* One contiguous run of n values, which share a sum or have one each. */
INLINE void normalize_run(ck_normalization kind, const real *x, ptrdiff_t n, bool shared, const real *peaks,
                          const real *norms, real *out, ptrdiff_t ahead)
{
    vec peak = splat(*peaks), norm = splat(*norms);
    ptrdiff_t i = 0;
    for (; i + LANES <= n; i += LANES) {
        if (kind != CK_SOFTMAX_OF_TERMS)
            prefetch(x + i, ahead), prefetch(out + i, ahead);
        store(out + i, normalized(kind, load(x + i), shared ? peak : load(peaks + i), shared ? norm : load(norms + i)));
    }
    if (i < n)
        store_first(out + i, n - i,
                    normalized(kind, load_first(x + i, n - i, 0), shared ? peak : load(peaks + i),
                               shared ? norm : load(norms + i)));
}

INLINE void normalize_block(ck_normalization kind, ck_shape shape, ck_block x, ck_exp_sums sums, real *norms,
                            ck_block out, ptrdiff_t ahead)
{
    const real *peaks = sums.peak;
    for (ptrdiff_t i = 0, n = shape.outer * shape.inner; i < n; i += LANES) {
        running_sum sum = load_sums(sums, i, n);
        /* peak - peak makes the whole softmax NaN where the peak is infinite, as in SciPy. */
        store(norms + i, kind == CK_LOG_SOFTMAX ? vlog_of_sum(sum.ties, sum.rest)
                                                : 1 / (sum.ties + sum.rest) + (sum.peak - sum.peak));
    }
    for (ptrdiff_t o = 0; o < shape.outer; o++) {
        ptrdiff_t row = o * shape.length, slot = o * shape.inner;
        if (runs_along_rows(shape, x) && out.stride == 1)
            normalize_run(kind, at(x, row, 0), shape.length, true, peaks + o, norms + o, at(out, row, 0), ahead);
        else
            for (ptrdiff_t r = row; r < row + shape.length; r++)
                normalize_run(kind, at(x, r, 0), shape.inner, false, peaks + slot, norms + slot, at(out, r, 0), ahead);
    }
}

/* `work` is as large as one array of `sums`. `out` may be x. */
static void normalize(ck_normalization kind, ck_shape shape, ck_block x, ck_exp_sums sums, void *work, ck_block out,
                      ptrdiff_t ahead)
{
    if (kind == CK_SOFTMAX)
        normalize_block(CK_SOFTMAX, shape, x, sums, work, out, ahead);
    else if (kind == CK_SOFTMAX_OF_TERMS)
        normalize_block(CK_SOFTMAX_OF_TERMS, shape, x, sums, work, out, ahead);
    else
        normalize_block(CK_LOG_SOFTMAX, shape, x, sums, work, out, ahead);
}
