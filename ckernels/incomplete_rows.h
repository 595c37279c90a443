/* Gaussians on rows in which NaN marks a missing cell. Each lane may lack different cells.
 *
 * Let w = W (x - mean), with the missing cells at their means. Changing them moves w along the
 * matching columns of W. What remains of w when those are projected out is the whitened row with
 * each missing cell at its conditional mean. Its squared length is the marginal distance, and the
 * projector is the whitened conditional covariance. So a row with m gaps costs m steps of
 * Gram-Schmidt, and no matrix is factored per pattern.
 */
#pragma once

#include "tile.h"
#include "vmath.h"

#define MOST_UNROLLED (TABLE_BITS ? 8 : 1) /* without table lookups, unrolling gains little and compiles slowly */
#define EACH_FEATURE(i, n) UNROLLED_BY_8 for (ptrdiff_t i = 0; i < (n); i++)

/* Runs `statement` with d equal to n_features, as a constant if it is small. */
#define WITH_FEATURES(n_features, statement)                      \
    if (n_features > MOST_UNROLLED) {                             \
        const ptrdiff_t d = n_features;                           \
        statement;                                                \
    }                                                             \
    EACH(less_one, MOST_UNROLLED) if (less_one + 1 == n_features) { \
        const ptrdiff_t d = less_one + 1;                         \
        statement;                                                \
    }

/* One vector of rows. */
typedef struct {
    const vec *x;     /* its columns are PANEL apart */
    ptrdiff_t n_gaps; /* the most in any lane */
    const vec *gaps;  /* gaps[a] is the column of each lane's gap a, or n_features if it has fewer */
} gappy_rows;

typedef struct {
    vec *residual;      /* (n_features) */
    vec *basis;         /* (n_gaps, n_features), orthogonal */
    vec *inverse_norms; /* (n_gaps), squared */
} projection;

/* In values of `real`, beyond a tile and a column. */
static ptrdiff_t incomplete_work_size(ptrdiff_t n_features, bool diagonal)
{
    return LANES * n_features * (diagonal ? 2 : 2 * n_features + 4);
}

INLINE const vec *vector_of(const void *tile, ptrdiff_t n_columns, ptrdiff_t v)
{
    return (const vec *)tile + v / PANEL * n_columns * PANEL + v % PANEL;
}

INLINE mask is_observed(vec x) { return equal(x, x); }

INLINE vec count_gaps(const vec *x, ptrdiff_t d)
{
    vec count = splat(0);
    EACH_FEATURE(j, d) count = add_where(~is_observed(x[j * PANEL]), count, splat(1));
    return count;
}

INLINE gappy_rows find_gaps(const vec *x, ptrdiff_t d, vec *gaps)
{
    ptrdiff_t n_gaps = (ptrdiff_t)max_lane(count_gaps(x, d));
    for (ptrdiff_t a = 0; a < n_gaps; a++) {
        vec count = splat(0), column = splat(0);
        EACH_FEATURE(j, d) {
            count = add_where(~is_observed(x[j * PANEL]), count, splat(1));
            column = add_where(at_most(count, splat((real)a)), column, splat(1));
        }
        gaps[a] = column;
    }
    return (gappy_rows){x, n_gaps, gaps};
}

INLINE void permute_rows(const real *tile, const int32_t *order, ptrdiff_t n_rows, ptrdiff_t d, real *out)
{
    for (ptrdiff_t r = 0; r < n_rows; r++) {
        const real *from = tile + tile_offset(order[r], d);
        real *to = out + tile_offset(r, d);
        EACH_FEATURE(j, d) to[j * PANEL_ROWS] = from[j * PANEL_ROWS];
    }
}

/* A vector costs as much as its lane with the most gaps, so this sorts the rows by their number of gaps.
 * Row r comes from row order[r], which has one place to spare. `weights` is a column that moves along, or NULL. */
static void sort_by_gaps(void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, void *weights, void *work, int32_t *order)
{
    ptrdiff_t n_padded = count_panels(n_rows) * PANEL_ROWS;
    real *x = tile, *copy = work;
    int32_t *counts = work;
    for (ptrdiff_t v = 0; v < n_padded / LANES; v++)
        store_int32(counts + v * LANES, count_gaps(vector_of(tile, n_features, v), n_features));
    for (int32_t count = 0, placed = 0; placed < n_rows; count++)
        for (int32_t r = 0; r < n_rows; r++)
            order[placed] = r, placed += counts[r] == count;
    memcpy(copy, x, (size_t)(n_padded * n_features) * sizeof(real));
    WITH_FEATURES(n_features, permute_rows(copy, order, n_rows, d, x))
    if (weights) {
        memcpy(copy, weights, (size_t)n_rows * sizeof(real));
        permute_rows(copy, order, n_rows, 1, weights);
    }
}

INLINE vec dot(const vec *a, const vec *b, ptrdiff_t d)
{
    vec even = splat(-0.0), odd = splat(-0.0);
    EACH_FEATURE(i, d / 2) even += a[2 * i] * b[2 * i], odd += a[2 * i + 1] * b[2 * i + 1];
    return (d % 2 ? even + a[d - 1] * b[d - 1] : even) + odd;
}

INLINE void remove_direction(vec *from, const vec *direction, vec inverse_norm, ptrdiff_t d)
{
    vec share = dot(from, direction, d) * inverse_norm;
    EACH_FEATURE(i, d) from[i] -= share * direction[i];
}

/* Fills `out` for component k. Returns the log of the marginal's peak over the joint's. */
INLINE vec project(const ck_marginals *g, ptrdiff_t k, ptrdiff_t d, gappy_rows rows, projection out)
{
    const real *mean = (const real *)g->means + k * d, *log_widths = (const real *)g->log_widths + k * d;
    const real *whitener = (const real *)g->whiteners + k * d * d, *units = (const real *)g->units + k * d * d;
    vec registers[2][MOST_UNROLLED], gain = splat(0), volume = splat(1);
    vec *w = d <= MOST_UNROLLED ? registers[0] : out.residual;
    EACH_FEATURE(i, d) w[i] = splat(-0.0);
    EACH_FEATURE(j, d) {
        vec offset = only(is_observed(rows.x[j * PANEL]), rows.x[j * PANEL] - mean[j]);
        EACH_FEATURE(i, d - j) w[j + i] += whitener[(j + i) * d + j] * offset;
    }
    for (ptrdiff_t a = 0; a < rows.n_gaps; a++) {
        vec column = rows.gaps[a], *q = d <= MOST_UNROLLED ? registers[1] : out.basis + a * d;
        mask is_gap = less(column, splat((real)d));
        EACH_FEATURE(i, d) q[i] = only(at_most(column, splat((real)i)), entry_at(units + i * d, i + 1, column));
        for (ptrdiff_t b = 0; b < a; b++)
            remove_direction(q, out.basis + b * d, out.inverse_norms[b], d);
        vec norm = pick(is_gap, dot(q, q, d), splat(1));
        out.inverse_norms[a] = 1 / norm;
        remove_direction(w, q, out.inverse_norms[a], d);
        EACH_FEATURE(i, d) out.basis[a * d + i] = q[i];
        gain = add_where(is_gap, gain, entry_at(log_widths, d, column));
        volume *= norm;
        if (RARELY(any(less(volume, splat((real)1e-15)))))
            gain -= (real)0.5 * vlog(volume), volume = splat(1);
    }
    EACH_FEATURE(i, d) out.residual[i] = w[i];
    return rows.n_gaps > 0 ? gain - (real)0.5 * vlog(volume) : gain;
}

INLINE projection projection_in(vec *work, ptrdiff_t d) { return (projection){work, work + 2 * d, work + d}; }

INLINE void score_vector(const ck_marginals *g, ptrdiff_t d, bool diagonal, const vec *x, vec *work, vec *scores,
                         vec *distances)
{
    gappy_rows rows = diagonal ? (gappy_rows){x, 0, NULL} : find_gaps(x, d, work);
    projection p = projection_in(work + d, d);
    for (ptrdiff_t k = 0; k < g->n_components; k++) {
        vec peak = splat(((const real *)g->constants)[k]), squares = splat(0);
        for (ptrdiff_t j = 0, at = k * d; diagonal && j < d; j++, at++) {
            mask observed = is_observed(x[j * PANEL]);
            vec z = (x[j * PANEL] - ((const real *)g->means)[at]) * ((const real *)g->whiteners)[at];
            squares = add_where(observed, squares, z * z);
            peak = add_where(~observed, peak, splat(((const real *)g->log_widths)[at]));
        }
        if (!diagonal) {
            peak += project(g, k, d, rows, p);
            squares = dot(p.residual, p.residual, d);
        }
        scores[k * PANEL] = distances ? peak : peak - (real)0.5 * squares;
        if (distances)
            distances[k * PANEL] = (real)-0.5 * squares;
    }
}

/* The log density of each row's observed cells. Given a tile for `distances`, the term -|w|^2 / 2
 * goes there instead, and each row's number of observed cells to the column `n_observed`. */
static void score_marginals(const void *tile, ptrdiff_t n_rows, const ck_marginals *g, void *work, void *scores,
                            void *distances, void *n_observed)
{
    for (ptrdiff_t v = 0; v < count_panels(n_rows) * PANEL; v++) {
        const vec *x = vector_of(tile, g->n_features, v);
        vec *to = (vec *)vector_of(scores, g->n_components, v);
        vec *apart = distances ? (vec *)vector_of(distances, g->n_components, v) : NULL;
        if (distances)
            ((vec *)n_observed)[v] = (real)g->n_features - count_gaps(x, g->n_features);
        if (g->diagonal) {
            score_vector(g, g->n_features, true, x, work, to, apart);
            continue;
        }
        WITH_FEATURES(g->n_features, score_vector(g, d, false, x, work, to, apart))
    }
}

/* `sums` has d first moments, and then the lower triangle of the second, row by row. */
INLINE void add_outer_product(const vec *w, vec weight, ptrdiff_t d, vec *sums)
{
    vec registers[MOST_UNROLLED];
    if (d <= MOST_UNROLLED) {
        EACH_FEATURE(i, d) registers[i] = w[i];
        w = registers;
    }
    EACH_FEATURE(i, d) {
        vec scaled = weight * w[i];
        EACH_FEATURE(j, i + 1) sums[d + i * (i + 1) / 2 + j] += scaled * w[j];
    }
}

INLINE void add_expected_vector(const ck_marginals *g, ptrdiff_t k, ptrdiff_t d, gappy_rows rows, const real *centre,
                                vec weight, vec gap_weight, projection p, vec *sums)
{
    project(g, k, d, rows, p);
    EACH_FEATURE(i, d) {
        p.residual[i] -= centre[i];
        sums[i] += weight * p.residual[i];
    }
    add_outer_product(p.residual, weight, d, sums);
    for (ptrdiff_t a = 0; a < rows.n_gaps; a++)
        add_outer_product(p.basis + a * d, gap_weight * p.inverse_norms[a], d, sums);
}

INLINE void add_expected_squares(const ck_marginals *g, ptrdiff_t k, const vec *x, const real *centre, vec weight,
                                 vec gap_weight, vec *sums)
{
    for (ptrdiff_t j = 0, d = g->n_features, at = k * d; j < d; j++, at++) {
        mask observed = is_observed(x[j * PANEL]);
        vec z = only(observed, x[j * PANEL] - ((const real *)g->means)[at]) * ((const real *)g->whiteners)[at];
        vec offset = z - centre[j], scaled = weight * offset;
        sums[j] += scaled;
        sums[d + j] = add_where(~observed, sums[d + j] + scaled * offset, gap_weight);
    }
}

/* As add_moments, for the expected moments of each component's whitened rows. The conditional
 * covariance of the missing cells is weighed by `gap_weights`. */
static void add_expected_moments(const void *tile, ptrdiff_t n_rows, const ck_marginals *g, const void *weights,
                                 const void *gap_weights, const void *centres, void *work, double *moments)
{
    ptrdiff_t n = g->n_features, n_vectors = count_panels(n_rows) * PANEL;
    ptrdiff_t n_sums = n + (g->diagonal ? n : n * (n + 1) / 2);
    vec *gaps = work, *sums = gaps + n_vectors * (n + 1); /* per vector: the number of gaps, then the gaps */
    for (ptrdiff_t v = 0; !g->diagonal && v < n_vectors; v++)
        gaps[v * (n + 1)] = splat((real)find_gaps(vector_of(tile, n, v), n, gaps + v * (n + 1) + 1).n_gaps);

    for (ptrdiff_t k = 0; k < g->n_components; k++, moments += 1 + n + (g->diagonal ? n : n * n)) {
        const real *centre = (const real *)centres + k * n;
        vec total = splat(0);
        for (ptrdiff_t i = 0; i < n_sums; i++)
            sums[i] = splat(0);
        for (ptrdiff_t v = 0; v < n_vectors; v++) {
            vec weight = vector_of(weights, g->n_components, v)[k * PANEL];
            vec gap_weight = vector_of(gap_weights, g->n_components, v)[k * PANEL];
            const vec *x = vector_of(tile, n, v);
            if (!any(less(splat(0), gap_weight)))
                continue;
            total += weight;
            if (g->diagonal) {
                add_expected_squares(g, k, x, centre, weight, gap_weight, sums);
                continue;
            }
            gappy_rows rows = {x, (ptrdiff_t)first_lane(gaps[v * (n + 1)]), gaps + v * (n + 1) + 1};
            WITH_FEATURES(n, add_expected_vector(g, k, d, rows, centre, weight, gap_weight,
                                                 projection_in(sums + n_sums, d), sums))
        }
        moments[0] += sum_lanes(total);
        for (ptrdiff_t i = 0, at = n; i < n; i++) {
            moments[1 + i] += sum_lanes(sums[i]);
            for (ptrdiff_t j = g->diagonal ? i : 0; j <= i; j++)
                moments[1 + n + (g->diagonal ? 0 : i * n) + j] += sum_lanes(sums[at++]);
        }
    }
}

/* Sets each missing cell to its conditional mean, averaged under `weights`. `roots` are the whiteners' inverses. */
static void impute(void *tile, ptrdiff_t n_rows, const ck_marginals *g, const void *roots, const void *weights,
                   void *work)
{
    ptrdiff_t d = g->n_features;
    vec *expected = work;
    projection p = projection_in(expected + 2 * d, d);
    for (ptrdiff_t v = 0; v < count_panels(n_rows) * PANEL; v++) {
        vec *x = (vec *)vector_of(tile, d, v);
        gappy_rows rows = find_gaps(x, d, expected + d);
        for (ptrdiff_t i = 0; i < d; i++)
            expected[i] = splat(0);
        for (ptrdiff_t k = 0; rows.n_gaps > 0 && k < g->n_components; k++) {
            vec weight = vector_of(weights, g->n_components, v)[k * PANEL];
            if (!g->diagonal)
                project(g, k, d, rows, p);
            for (ptrdiff_t i = 0; i < d; i++) {
                vec offset = splat(0);
                for (ptrdiff_t j = 0; !g->diagonal && j <= i; j++)
                    offset += ((const real *)roots)[(k * d + i) * d + j] * p.residual[j];
                expected[i] += only(~equal(weight, splat(0)), weight * (offset + ((const real *)g->means)[k * d + i]));
            }
        }
        for (ptrdiff_t i = 0; i < d; i++)
            x[i * PANEL] = pick(is_observed(x[i * PANEL]), x[i * PANEL], expected[i]);
    }
}
