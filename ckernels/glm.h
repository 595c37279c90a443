/* The log likelihood of a regression and its gradient, in one pass: each panel is used twice while it is in L1. */
#pragma once

#include "vmath.h"

#define PANELS_PER_LOG 128 /* each multiplies a lane of `product` by at most 2^PANEL */
#define LEAST_LOG_ODDS -500 /* smaller odds are 0, so that no product with them is subnormal */

/* The log likelihood so far is sum - log(product), which spares most logarithms. */
typedef struct {
    vec sum, product;
} likelihood;

/* Odd and even columns have their own sums, to hide the latency of the additions. */
INLINE void predict_panel(const vec *x, ptrdiff_t n_features, const double *coefficients, vec eta[PANEL])
{
    vec odd[PANEL];
    ptrdiff_t j = n_features % 2;
    EACH(v, PANEL) eta[v] = splat(0), odd[v] = j ? x[v] * coefficients[0] : splat(0);
    for (; j < n_features; j += 2)
        EACH(v, PANEL) {
            eta[v] += x[j * PANEL + v] * coefficients[j];
            odd[v] += x[(j + 1) * PANEL + v] * coefficients[j + 1];
        }
    EACH(v, PANEL) eta[v] += odd[v];
}

/* These two add the rows in `live` to the likelihood, and return y - E[y] for them. */

INLINE vec add_logistic(vec eta, vec y, mask live, likelihood *total)
{
    vec odds = vexp_above(-vabs(eta), splat(LEAST_LOG_ODDS)), rarer = odds / (1 + odds);
    mask positive = less(splat(0), eta);
    vec miss = y - only(positive, splat(1));
    total->sum = add_where(live, total->sum, miss * eta);
    total->product *= 1 + only(live, odds);
    return only(live, miss + pick(positive, rarer, -rarer));
}

/* Each row is measured from its own best fit, or the sum would lose the digits of large counts. */
INLINE vec add_poisson(vec eta, vec y, vec log_y, mask live, likelihood *total)
{
    vec residual = y - vexp(eta);
    total->sum = add_where(live, total->sum, y * (eta - log_y) + residual);
    return only(live, residual);
}

INLINE void add_glm_panel(ck_glm_family family, const vec *x, ptrdiff_t n_rows, ptrdiff_t n_features,
                          const double *coefficients, likelihood *total, vec *slopes, ptrdiff_t ahead)
{
    const vec *y = x + n_features * PANEL;
    vec eta[PANEL], residuals[PANEL];
    predict_panel(x, n_features, coefficients, eta);
    EACH(v, PANEL) {
        mask live = n_rows == PANEL_ROWS ? ALL_LANES : first_lanes(n_rows - v * LANES);
        residuals[v] = family == CK_LOGISTIC ? add_logistic(eta[v], y[v], live, total)
                                             : add_poisson(eta[v], y[v], y[PANEL + v], live, total);
    }
    for (ptrdiff_t j = 0; j < n_features; j++, x += PANEL) {
        vec slope = slopes[j];
        if (ahead)
            prefetch_vectors(x, PANEL, ahead);
        EACH(v, PANEL) slope += residuals[v] * x[v];
        slopes[j] = slope;
    }
}

INLINE double sum_glm_panels(ck_glm_family family, const vec *x, ptrdiff_t n_rows, ptrdiff_t n_features,
                             const double *coefficients, vec *slopes, ptrdiff_t ahead)
{
    ptrdiff_t step = (n_features + (family == CK_LOGISTIC ? 1 : 2)) * PANEL;
    vec sum = splat(0);
    while (n_rows > 0) {
        likelihood total = {splat(0), splat(1)};
        for (int p = 0; p < PANELS_PER_LOG && n_rows > 0; p++, x += step, n_rows -= PANEL_ROWS)
            if (n_rows >= PANEL_ROWS)
                add_glm_panel(family, x, PANEL_ROWS, n_features, coefficients, &total, slopes, ahead);
            else
                add_glm_panel(family, x, n_rows, n_features, coefficients, &total, slopes, 0);
        sum += family == CK_LOGISTIC ? total.sum - vlog(total.product) : total.sum;
    }
    return sum_lanes(sum);
}

/* The log likelihood, less that of a perfect fit. The tile's columns are the features, y, and for CK_POISSON
 * log(max(y, 1)). `work` has CK_ALIGNMENT bytes per feature. */
static double glm_likelihood(ck_glm_family family, const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features,
                             const double *coefficients, void *work, double *gradient, ptrdiff_t ahead)
{
    vec *slopes = work;
    for (ptrdiff_t j = 0; j < n_features; j++)
        slopes[j] = splat(0);
    double result = family == CK_LOGISTIC
                        ? sum_glm_panels(CK_LOGISTIC, tile, n_rows, n_features, coefficients, slopes, ahead)
                        : sum_glm_panels(CK_POISSON, tile, n_rows, n_features, coefficients, slopes, ahead);
    for (ptrdiff_t j = 0; j < n_features; j++)
        gradient[j] = sum_lanes(slopes[j]);
    return result;
}
