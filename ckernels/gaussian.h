/* Gaussian log densities: constant - |W (x - mean)|^2 / 2, where the whitener W is lower
 * triangular or diagonal.
 *
 * A Gaussian is packed in the order in which it is read: the constant, then for each block of
 * rows of W, their centres, their biases, and their entries column by column. The centre is the
 * mean rounded to `real`, and the bias is W (centre - mean): it gives back what the rounding lost,
 * for free, as the value that each sum starts from.
 */
#pragma once

#include "simd.h"

static ptrdiff_t packed_size(ptrdiff_t n_features, bool diagonal)
{
    return 1 + 2 * n_features + (diagonal ? n_features : n_features * (n_features + 1) / 2);
}

/* The odd-sized block comes first, where the rows of the triangle are shortest. */
INLINE int first_block_size(ptrdiff_t n_features) { return (int)((n_features - 1) % BLOCK) + 1; }

/* `whitener` is row-major (n_features, n_features), or (n_features,) if diagonal. */
static void pack_gaussian(ptrdiff_t n_features, bool diagonal, const double *mean, const double *whitener,
                          double constant, void *packed)
{
    real *p = packed;
    *p++ = (real)constant;
    ptrdiff_t row_step = diagonal ? 0 : n_features, size = diagonal ? 1 : first_block_size(n_features);
    for (ptrdiff_t start = 0; start < n_features; start += size, size = diagonal ? 1 : BLOCK) {
        ptrdiff_t stop = start + size, first_column = diagonal ? start : 0;
        for (ptrdiff_t i = start; i < stop; i++)
            *p++ = (real)mean[i];
        for (ptrdiff_t i = start; i < stop; i++) {
            double bias = 0;
            for (ptrdiff_t j = first_column; REAL_BITS < 64 && j <= i; j++)
                bias += whitener[i * row_step + j] * ((double)(real)mean[j] - mean[j]);
            *p++ = (real)bias;
        }
        for (ptrdiff_t j = first_column; j < stop; j++)
            for (ptrdiff_t i = j > start ? j : start; i < stop; i++)
                *p++ = (real)whitener[i * row_step + j];
    }
}

/* One panel on its way through one Gaussian. */
typedef struct {
    const vec *x;
    vec *centred;  /* x - centre, for the blocks below */
    vec *white;    /* W (x - mean), or NULL if only its squared length is wanted */
    int n_vectors; /* a constant: PANEL, or 1 where that holds all the rows */
    bool is_short; /* a constant: whether the number of features is one too */
    bool streams;  /* a constant: whether to fetch the parameters ahead, as they come from beyond the near caches */
    ptrdiff_t ahead;
} whitening;

/* Applies rows start to start + size of W. Returns where the next block is packed. */
INLINE const real *whiten_block(whitening w, const real *p, ptrdiff_t start, int size, bool is_last, vec *squares)
{
    const real *centre = p, *bias = p + size;
    vec z[BLOCK][PANEL];
    EACH(i, size) EACH(v, w.n_vectors) z[i][v] = splat(REAL_BITS < 64 ? bias[i] : (real)-0.0);
    p += 2 * size;
    for (ptrdiff_t j = 0; j < start; j++, p += size) {
        if (w.streams)
            prefetch(p, 2048);
        EACH(v, w.n_vectors) {
            vec column = in_register(w.centred[j * PANEL + v]);
            EACH(i, size) z[i][v] += column * p[i];
        }
    }
    EACH(j, size) {
        ptrdiff_t slot = (start + j) * PANEL;
        if (w.ahead)
            prefetch_vectors(w.x + slot, w.n_vectors, w.ahead);
        EACH(v, w.n_vectors) {
            vec column = w.x[slot + v] - centre[j];
            if (!is_last)
                w.centred[slot + v] = column;
            EACH(i, size) if (i >= j) z[i][v] += column * p[i - j];
            if (w.white)
                w.white[slot + v] = z[j][v];
            else
                squares[v] += z[j][v] * z[j][v];
        }
        p += size - j;
    }
    return p;
}

INLINE void whiten_panel(whitening w, const real *packed, ptrdiff_t n_features, vec *squares)
{
    const real *p = packed + 1;
    int first = first_block_size(n_features);
    WITH_BLOCK_SIZE(first, p = whiten_block(w, p, 0, SIZE, n_features <= BLOCK, squares))
    for (ptrdiff_t start = first; start < n_features; start += BLOCK)
        p = whiten_block(w, p, start, BLOCK, w.is_short && start + BLOCK == n_features, squares);
}

INLINE void score_panel(whitening w, const real *packed, ptrdiff_t n_features, bool diagonal, vec *scores)
{
    vec squares[PANEL];
    EACH(v, w.n_vectors) squares[v] = splat(-0.0);
    if (diagonal) {
        const real *p = packed + 1;
        for (whitening column = w; column.x < w.x + n_features * PANEL; column.x += PANEL)
            p = whiten_block(column, p, 0, 1, true, squares);
    } else {
        whiten_panel(w, packed, n_features, squares);
    }
    EACH(v, PANEL) scores[v] = packed[0] - (real)0.5 * squares[v % w.n_vectors];
}

INLINE void score_tile(whitening w, ptrdiff_t n_rows, ptrdiff_t n_features, bool diagonal, const real *packed,
                       ptrdiff_t n_components, vec *scores)
{
    ptrdiff_t size = packed_size(n_features, diagonal), ahead = w.ahead;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++, w.x += n_features * PANEL)
        for (ptrdiff_t k = 0; k < n_components; k++, scores += PANEL) {
            w.ahead = k == 0 ? ahead : 0;
            score_panel(w, packed + k * size, n_features, diagonal, scores);
        }
}

/* `scores` is a tile with a column per component. `work` holds one panel. */
static void score_gaussians(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, bool diagonal,
                            const void *packed, ptrdiff_t n_components, void *work, void *scores, ptrdiff_t ahead)
{
    whitening wide = {.x = tile, .centred = work, .n_vectors = PANEL, .ahead = ahead};
    whitening narrow = {.x = tile, .centred = work, .n_vectors = 1, .streams = true};
    whitening unrolled = {.x = tile, .centred = work, .n_vectors = PANEL, .is_short = true, .ahead = ahead};
    whitening vast = {.x = tile, .centred = work, .n_vectors = PANEL, .streams = true, .ahead = ahead};
    if (diagonal)
        score_tile(wide, n_rows, n_features, true, packed, n_components, scores);
    else if (n_features <= 2 * BLOCK) {
        EACH(d, 2 * BLOCK)
            if (d + 1 == n_features)
                score_tile(unrolled, n_rows, d + 1, false, packed, n_components, scores);
    } else if (n_rows <= LANES)
        score_tile(narrow, n_rows, n_features, false, packed, n_components, scores);
    else if (n_components * packed_size(n_features, false) * sizeof(real) > 1 << 20)
        score_tile(vast, n_rows, n_features, false, packed, n_components, scores);
    else
        score_tile(wide, n_rows, n_features, false, packed, n_components, scores);
}

/* The tile W (x - mean), for one triangular Gaussian. */
static void whiten(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *packed, void *work,
                   void *white, ptrdiff_t ahead)
{
    vec unused[PANEL] = {0};
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++) {
        ptrdiff_t slot = p * n_features * PANEL;
        whitening w = {.x = (const vec *)tile + slot, .centred = work, .white = (vec *)white + slot,
                       .n_vectors = PANEL, .streams = true, .ahead = ahead};
        whiten_panel(w, packed, n_features, unused);
    }
}
