/* The product of two tables, with some of their variables summed or maximised out. */
#pragma once

#include "vmath.h"

/* Constants that say which loop is being specialised. */
typedef struct {
    ck_semiring semiring;
    bool a_runs, b_runs;
    int n_vectors;
} contraction_kind;

INLINE vec factor_at(const real *p, bool runs, int v, ptrdiff_t count)
{
    return runs ? load_first(p + v * LANES, count, 1) : splat(*p);
}

/* `size` entries of the result that share their factors from b, over `count` lanes of each vector. */
INLINE void contract_block(const ck_contraction *c, contraction_kind kind, const real *a, const real *b, real *out,
                           const int32_t *rows, int size, ptrdiff_t count)
{
    vec totals[BLOCK][PANEL];
    const real *a_rows[BLOCK];
    EACH(i, size) {
        a_rows[i] = a + rows[2 * i];
        EACH(v, kind.n_vectors) totals[i][v] = splat(kind.semiring == CK_SUM_PRODUCT ? 0 : -INFINITY);
    }
    for (const int32_t *term = c->terms; term < c->terms + 2 * c->n_terms; term += 2)
        EACH(v, kind.n_vectors) {
            vec right = factor_at(b + term[1], kind.b_runs, v, count);
            EACH(i, size) {
                vec left = factor_at(a_rows[i] + term[0], kind.a_runs, v, count);
                totals[i][v] = kind.semiring == CK_SUM_PRODUCT ? left * right + totals[i][v]
                                                               : vmax(left + right, totals[i][v]);
            }
        }
    if (kind.semiring == CK_LOG_SUM) { /* so far, the totals are the peaks */
        vec peak = vmax(totals[0][0], splat(-BY_TYPE(FLT_MAX, DBL_MAX))), sum = splat(0);
        for (const int32_t *term = c->terms; c->n_terms > 1 && term < c->terms + 2 * c->n_terms; term += 2) {
            vec left = factor_at(a_rows[0] + term[0], kind.a_runs, 0, count);
            sum += vexp_above(left + factor_at(b + term[1], kind.b_runs, 0, count) - peak, splat(-50));
        }
        if (c->n_terms > 1)
            totals[0][0] = peak + vlog(sum);
    }
    EACH(i, size) EACH(v, kind.n_vectors) store_first(out + rows[2 * i + 1] + v * LANES, count, totals[i][v]);
}

INLINE void contract_rows(const ck_contraction *c, contraction_kind kind, const int32_t *at, const int32_t *rows,
                          int size)
{
    const real *a = (const real *)c->a + at[0], *b = (const real *)c->b + at[1];
    real *out = (real *)c->out + at[2];
    ptrdiff_t lane = 0, step = kind.n_vectors * LANES;
    for (; lane + step <= c->run; lane += step)
        contract_block(c, kind, a + kind.a_runs * lane, b + kind.b_runs * lane, out + lane, rows, size, LANES);
    if (kind.n_vectors == 1 && lane < c->run)
        contract_block(c, kind, a + kind.a_runs * lane, b + kind.b_runs * lane, out + lane, rows, size, c->run - lane);
}

INLINE void contract_as(const ck_contraction *given, contraction_kind kind)
{
    const ck_contraction c = *given; /* a copy that no store can alias */
    const int most = kind.semiring == CK_SUM_PRODUCT ? BLOCK : 1;
    for (const int32_t *at = c.outer; at < c.outer + 3 * c.n_outer; at += 3) {
        ptrdiff_t row = 0;
        for (; row + most <= c.n_rows; row += most)
            contract_rows(&c, kind, at, c.rows + 2 * row, most);
        EACH(size, most)
            if (size > 0 && size == c.n_rows - row)
                contract_rows(&c, kind, at, c.rows + 2 * row, size);
    }
}

INLINE void contract_products(const ck_contraction *c, bool a_runs, bool b_runs)
{
    if (!ONE_LANE && c->run % PANEL_ROWS == 0)
        contract_as(c, (contraction_kind){CK_SUM_PRODUCT, a_runs, b_runs, PANEL});
    else
        contract_as(c, (contraction_kind){CK_SUM_PRODUCT, a_runs, b_runs, 1});
}

static void contract(const ck_contraction *c, ck_semiring semiring)
{
    if (semiring == CK_LOG_SUM)
        contract_as(c, (contraction_kind){CK_LOG_SUM, c->a_runs, c->b_runs, 1});
    else if (semiring == CK_LOG_MAX)
        contract_as(c, (contraction_kind){CK_LOG_MAX, c->a_runs, c->b_runs, 1});
    else if (c->a_runs)
        c->b_runs ? contract_products(c, true, true) : contract_products(c, true, false);
    else
        c->b_runs ? contract_products(c, false, true) : contract_products(c, false, false);
}
