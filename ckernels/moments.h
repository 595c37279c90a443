/* Weighted moments of a tile about given centres, added to float64 totals.
 *
 * One component's moments are the sum of the weights, the sums of w (x - centre), and the sums of
 * w (x - centre)(x - centre)': a row-major square with its lower triangle set, or its diagonal.
 */
#pragma once

#include "gaussian.h"
#include "tile.h"

/* The rows of one component. */
typedef struct {
    const vec *x, *weights;
    ptrdiff_t n_panels, n_features;
    ptrdiff_t weight_step; /* vectors from one panel's weights to the next's */
    const vec *tail;       /* a tile of its own for the last n_tail features */
    ptrdiff_t n_tail;
} weighted_rows;

/* The next tile's memory, fetched evenly over this one's products: in bursts, they would wait for it. */
typedef struct {
    uintptr_t next, step;
} lookahead;

INLINE void fetch_on(lookahead *ahead, int n)
{
    EACH(i, n) if (ahead) prefetch(ahead->next, 0), ahead->next += ahead->step;
}

/* The sums of `size` features, and their products with each other. */
INLINE void add_diagonal_block(weighted_rows rows, const real *centre, ptrdiff_t start, int size, bool diagonal,
                               bool keep, vec *centred, vec *weighted, lookahead *ahead, double *moments)
{
    vec sums[BLOCK], products[BLOCK][BLOCK];
    const vec *columns[BLOCK];
    ptrdiff_t n_own = rows.n_features - rows.n_tail, steps[BLOCK];
    EACH(i, size) {
        bool is_own = !rows.n_tail || start + i < n_own;
        columns[i] = is_own ? rows.x + (start + i) * PANEL : rows.tail + (start + i - n_own) * PANEL;
        steps[i] = (is_own ? n_own : rows.n_tail) * PANEL;
        sums[i] = splat(0);
        EACH(j, i + 1) products[i][j] = splat(0);
    }
    for (ptrdiff_t p = 0; p < rows.n_panels; p++)
        for (int v = 0; v < PANEL; v++) {
            vec weight = rows.weights[p * rows.weight_step + v], offset[BLOCK];
            fetch_on(ahead, size);
            EACH(i, size) {
                offset[i] = columns[i][p * steps[i] + v] - centre[start + i];
                vec scaled = in_register(weight * offset[i]);
                sums[i] += scaled;
                EACH(j, i + 1) if (!diagonal || j == i) products[i][j] += scaled * offset[j];
                if (keep)
                    *centred++ = offset[i], *weighted++ = scaled;
            }
        }
    double *first = moments + 1 + start, *second = first + rows.n_features;
    EACH(i, size) {
        first[i] += sum_lanes(sums[i]);
        double *row = second + (diagonal ? 0 : (start + i) * rows.n_features);
        EACH(j, i + 1) if (!diagonal || j == i) row[j] += sum_lanes(products[i][j]);
    }
}

/* The products of a whole block of weighted features with `size` earlier features. */
INLINE void add_cross_block(const vec *weighted, const vec *centred, int size, ptrdiff_t n_vectors, lookahead *ahead,
                            double *corner, ptrdiff_t n_features)
{
    vec products[BLOCK * BLOCK];
    real sums[BLOCK * BLOCK];
    EACH(i, BLOCK * size) products[i] = splat(0);
    for (ptrdiff_t v = 0; v < n_vectors; v++, weighted += BLOCK, centred += size) {
        vec right[BLOCK];
        fetch_on(ahead, BLOCK);
        EACH(j, size) right[j] = in_register(centred[j]);
        EACH(i, BLOCK) {
            vec left = in_register(weighted[i]);
            EACH(j, size) products[i * size + j] += left * right[j];
        }
    }
    sum_lanes_of(products, BLOCK * size, sums);
    EACH(i, BLOCK) EACH(j, size) corner[i * n_features + j] += sums[i * size + j];
}

static void add_squares(weighted_rows rows, const real *centre, double *moments)
{
    for (ptrdiff_t start = 0; start < rows.n_features; start += BLOCK)
        WITH_BLOCK_SIZE(smaller(BLOCK, rows.n_features - start),
                        add_diagonal_block(rows, centre, start, SIZE, true, false, NULL, NULL, NULL, moments))
}

INLINE void add_scatter(weighted_rows rows, const real *centre, vec *work, lookahead *ahead, double *moments)
{
    ptrdiff_t d = rows.n_features, n_vectors = rows.n_panels * PANEL;
    /* [block][vector][BLOCK]: every pair of blocks is then two plain streams. Only the current block is weighted. */
    vec *centred = work, *weighted = work + d * n_vectors;
    int first = first_block_size(d);
    if (d <= BLOCK) {
        WITH_BLOCK_SIZE(d, add_diagonal_block(rows, centre, 0, SIZE, false, false, NULL, NULL, ahead, moments))
        return;
    }
    WITH_BLOCK_SIZE(first, add_diagonal_block(rows, centre, 0, SIZE, false, true, centred, weighted, ahead, moments))
    for (ptrdiff_t i = first; i < d; i += BLOCK) {
        double *row = moments + 1 + d + i * d;
        add_diagonal_block(rows, centre, i, BLOCK, false, true, centred + i * n_vectors, weighted, ahead, moments);
        WITH_BLOCK_SIZE(first, add_cross_block(weighted, centred, SIZE, n_vectors, ahead, row, d))
        for (ptrdiff_t j = first; j < i; j += BLOCK)
            add_cross_block(weighted, centred + j * n_vectors, BLOCK, n_vectors, ahead, row + j, d);
    }
}

/* Compiled apart from add_joint_moments, without its tail and its prefetches. */
static void add_component_scatter(const vec *x, const vec *weights, ptrdiff_t weight_step, ptrdiff_t n_panels,
                                  ptrdiff_t n_features, const real *centre, vec *work, double *moments)
{
    add_scatter((weighted_rows){x, weights, n_panels, n_features, weight_step, NULL, 0}, centre, work, NULL, moments);
}

/* Copies the n_active rows that have weight into a shorter tile. */
static weighted_rows gather_active(weighted_rows rows, ptrdiff_t n_active, const real *centre, vec *x, vec *weights)
{
    ptrdiff_t d = rows.n_features, n_panels = count_panels(n_active), row = 0;
    EACH(v, PANEL) {
        weights[(n_panels - 1) * PANEL + v] = splat(0);
        for (ptrdiff_t j = 0; j < d; j++)
            x[((n_panels - 1) * d + j) * PANEL + v] = splat(centre[j]);
    }
    for (ptrdiff_t p = 0; p < rows.n_panels; p++) {
        const vec *panel_weights = rows.weights + p * rows.weight_step;
        uint64_t active = 0;
        EACH(v, PANEL) active |= (uint64_t)lane_flags(less(splat(0), panel_weights[v])) << v * LANES;
        for (; active; active &= active - 1, row++) {
            int lane = lowest_set_bit(active);
            const real *from = (const real *)(rows.x + p * d * PANEL) + lane;
            real *to = (real *)x + tile_offset(row, d);
            ((real *)weights)[row] = ((const real *)panel_weights)[lane];
            for (ptrdiff_t j = 0; j < d; j++)
                to[j * PANEL_ROWS] = from[j * PANEL_ROWS];
        }
    }
    return (weighted_rows){x, weights, n_panels, d, PANEL, NULL, 0};
}

/* In values of `real`. */
static ptrdiff_t moments_work_size(ptrdiff_t n_rows, ptrdiff_t n_features)
{
    return count_panels(n_rows) * PANEL_ROWS * (2 * n_features + BLOCK + 1);
}

/* `weights` is a tile with a column per component, whose padding must weigh nothing. */
static void add_moments(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, bool diagonal, const void *weights,
                        const void *centres, ptrdiff_t n_components, void *work, double *moments)
{
    ptrdiff_t d = n_features, n_panels = count_panels(n_rows), n_vectors = n_panels * PANEL;
    vec *gathered = (vec *)work + (d + BLOCK) * n_vectors, *gathered_weights = gathered + d * n_vectors;
    /* Rough cycles to sum one panel, and to gather one row. */
    ptrdiff_t panel_cost = PANEL * d * (diagonal ? 3 : 4 + d / 2) / 2, gather_cost = d + 8;

    for (ptrdiff_t k = 0; k < n_components; k++, moments += 1 + d + (diagonal ? d : d * d)) {
        const real *centre = (const real *)centres + k * d;
        weighted_rows rows = {tile, (const vec *)weights + k * PANEL, n_panels, d, n_components * PANEL, NULL, 0};
        vec total[PANEL] = {0};
        ptrdiff_t n_active = 0;
        for (ptrdiff_t p = 0; p < n_panels; p++)
            EACH(v, PANEL) {
                vec weight = rows.weights[p * rows.weight_step + v];
                total[v] += weight;
                n_active += count_set_bits(lane_flags(less(splat(0), weight)));
            }
        if (n_active == 0)
            continue;
        moments[0] += sum_lanes((total[0] + total[1]) + (total[2] + total[3]));
        /* With many features, most rows belong to one component alone. */
        if (n_active * gather_cost < (n_panels - count_panels(n_active) - 1) * panel_cost)
            rows = gather_active(rows, n_active, centre, gathered, gathered_weights);
        if (diagonal)
            add_squares(rows, centre, moments);
        else
            add_component_scatter(rows.x, rows.weights, rows.weight_step, rows.n_panels, d, centre, work, moments);
    }
}

/* The full moments of one component, whose features are those of two tiles side by side. */
static void add_joint_moments(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *tail,
                              ptrdiff_t n_tail, const void *weights, const void *centre, void *work, double *moments,
                              ptrdiff_t ahead)
{
    ptrdiff_t d = n_features + n_tail, n_blocks = (d + BLOCK - 1) / BLOCK;
    ptrdiff_t n_fetches = d + BLOCK * n_blocks * (n_blocks - 1) / 2; /* for each vector of rows */
    weighted_rows rows = {tile, weights, count_panels(n_rows), d, PANEL, tail, n_tail};
    lookahead next = {(uintptr_t)tile + ahead, ahead ? (n_features * sizeof(vec) + n_fetches - 1) / n_fetches : 0};
    vec total = splat(0);
    for (ptrdiff_t v = 0; v < rows.n_panels * PANEL; v++)
        total += rows.weights[v];
    moments[0] += sum_lanes(total);
    add_scatter(rows, centre, work, &next, moments);
}
