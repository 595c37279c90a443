/* From a tile of log scores, one column per component, to labels, totals and responsibilities. */
#pragma once

#include "vmath.h"

/* n is a multiple of PANEL_ROWS. */
static bool all_finite(const void *values, ptrdiff_t n)
{
    vec zero[PANEL] = {0};
    for (const vec *x = values; x < (const vec *)values + n / LANES; x += PANEL)
        EACH(v, PANEL) zero[v] += x[v] * 0;
    return all(equal((zero[0] + zero[1]) + (zero[2] + zero[3]), splat(0)));
}

/* Both arguments are tiles of one column. The padding must weigh nothing. */
static double weighted_sum(const void *values, const void *weights, ptrdiff_t n_rows)
{
    const vec *x = values, *w = weights;
    vec sum[PANEL] = {0};
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++)
        EACH(v, PANEL) sum[v] += x[p * PANEL + v] * w[p * PANEL + v];
    return sum_lanes((sum[0] + sum[1]) + (sum[2] + sum[3]));
}

/* Each row's highest score, and the first column that has it: -1 if all are -inf or NaN.
 * Both outputs have room for whole panels. */
static void best_scores(const void *scores, ptrdiff_t n_rows, ptrdiff_t n_components, void *best, int32_t *labels)
{
    const vec *score = scores;
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++) {
        vec peak[PANEL], label[PANEL], k = splat(0);
        EACH(v, PANEL) peak[v] = splat(-INFINITY), label[v] = splat(-1);
        for (const vec *end = score + n_components * PANEL; score < end; score += PANEL, k += 1)
            EACH(v, PANEL) {
                label[v] = pick(less(peak[v], score[v]), k, label[v]);
                peak[v] = vmax(score[v], peak[v]);
            }
        EACH(v, PANEL) {
            ((vec *)best)[p * PANEL + v] = peak[v];
            store_int32(labels + (p * PANEL + v) * LANES, label[v]);
        }
    }
}

INLINE void posterior_panel(vec *scores, ptrdiff_t n_components, vec floor, const vec *weights, vec *log_totals)
{
    vec peak[PANEL], total[PANEL], *end = scores + n_components * PANEL;
    EACH(v, PANEL) peak[v] = scores[v], total[v] = splat(0);
    for (vec *score = scores + PANEL; score < end; score += PANEL)
        EACH(v, PANEL) peak[v] = vmax(score[v], peak[v]);
    for (vec *score = scores; score < end; score += PANEL)
        EACH(v, PANEL) {
            vec term = vexp_above(score[v] - peak[v], floor);
            total[v] += term;
            if (weights)
                score[v] = term;
        }
    EACH(v, PANEL) log_totals[v] = peak[v] + vlog(total[v]);
    if (weights) {
        EACH(v, PANEL) total[v] = weights[v] / total[v];
        for (vec *score = scores; score < end; score += PANEL)
            EACH(v, PANEL) score[v] *= total[v];
    }
}

/* Sets each row's log(sum(exp(scores))), which is not finite if the row has no finite score.
 * Given weights, also turns the scores into responsibilities that sum to the row's weight.
 * A component more than -log_floor below the best gets exactly zero. */
static void posterior(void *scores, ptrdiff_t n_rows, ptrdiff_t n_components, double log_floor, const void *weights,
                      void *log_totals)
{
    vec floor = vmax(splat((real)log_floor), splat(EXP_LEAST_NORMAL));
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++) {
        vec *panel = (vec *)scores + p * n_components * PANEL, *logs = (vec *)log_totals + p * PANEL;
        if (weights)
            posterior_panel(panel, n_components, floor, (const vec *)weights + p * PANEL, logs);
        else
            posterior_panel(panel, n_components, floor, NULL, logs);
    }
}
