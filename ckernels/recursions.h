/* The recursions of a hidden Markov model, in float64, with a state in each lane.
 *
 * Steps come as rows (n_steps, n_states) with a vector of zeros to spare. Between steps, a belief
 * is the *predicted* vector p: the chance of each state before its emission, on any scale.
 *
 * The scaled pass takes f = p * ratios and then p = f A, with no logs. Ratios and transitions are
 * at most 1, and those that are not zero are raised to about 2^-360. So nothing underflows, a
 * zero is a true zero, and the raising adds less than a rounding error to any p above LEAST_BELIEF. The pass
 * stops before a step that would leave a p below that, and the pass in logs takes over.
 */
#pragma once

#include "vmath.h"

#define LEAST_BELIEF 0x1p-300
#define STEPS_PER_FOLD 32
#define STEPS_PER_BLOCK 32

/* Runs `statement` with `few` a constant: the number of states if they fit one vector, or else 0. */
#define WITH_STATES(chain, statement)                              \
    if (chain->n_states > LANES) {                                 \
        const int few = 0;                                         \
        statement;                                                 \
    }                                                              \
    EACH(less_one, LANES) if (less_one + 1 == chain->n_states) {   \
        const int few = less_one + 1;                              \
        statement;                                                 \
    }
#define EACH_VECTOR(v, few, chain) for (ptrdiff_t v = 0; v < (few ? 1 : (chain->n_states + LANES - 1) / LANES); v++)

/* In doubles. */
static ptrdiff_t recursion_work_size(ptrdiff_t width) { return (2 * STEPS_PER_BLOCK + 2 * LANES + 4) * width; }

/* Subtracts from a tile of scores each row's highest, which goes to `peaks`. A NaN becomes -inf. */
static void shift_scores(double *scores, ptrdiff_t n_rows, ptrdiff_t n_states, double *peaks)
{
    for (ptrdiff_t p = 0; p < count_panels(n_rows); p++) {
        vec peak[PANEL], *first = (vec *)scores + p * n_states * PANEL, *end = first + n_states * PANEL;
        EACH(v, PANEL) peak[v] = first[v];
        for (vec *score = first + PANEL; score < end; score += PANEL)
            EACH(v, PANEL) peak[v] = vmax(score[v], peak[v]);
        for (vec *score = first; score < end; score += PANEL)
            EACH(v, PANEL) score[v] = vmax(score[v] - peak[v], splat(-INFINITY));
        EACH(v, PANEL) ((vec *)peaks)[p * PANEL + v] = peak[v];
    }
}

/* The ratios of shifted scores. Both arrays have room for whole vectors. */
static void find_ratios(const double *logs, ptrdiff_t n, double *ratios)
{
    for (ptrdiff_t i = 0; i < n; i += LANES) {
        vec x = load(logs + i), ratio = exp_by_way_of(vmax(x, splat(CK_LOG_LEAST_RATIO)), splat(1), 0);
        store(ratios + i, only(less(splat(-INFINITY), x), ratio));
    }
}

INLINE void times_columns(const real *x, const real *columns, const ck_chain *chain, int size, vec *out)
{
    const int n_chains = size > 2 ? 2 : 4; /* enough sums in flight to hide the latency */
    vec sums[4][BLOCK];
    EACH(c, n_chains) EACH(v, size) sums[c][v] = splat(-0.0);
    for (ptrdiff_t i = 0; i < chain->n_states; i += n_chains)
        EACH(c, n_chains) EACH(v, size) sums[c][v] += x[i + c] * load(columns + (i + c) * chain->width + v * LANES);
    EACH(v, size) {
        vec pair = sums[0][v] + sums[1][v];
        out[v] = n_chains == 2 ? pair : pair + (sums[2][v] + sums[3][v]);
    }
}

/* out = x matrix. Beyond one vector, x has `width` values and is zero past the states. */
INLINE void times_matrix(const vec *x, const real *matrix, const ck_chain *chain, int few, vec *out)
{
    if (few) {
        vec sums[4] = {splat(-0.0), splat(-0.0), splat(-0.0), splat(-0.0)};
        EACH(i, few) sums[i % 4] += lane_of(*x, i) * load(matrix + i * chain->width);
        *out = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    for (ptrdiff_t v = 0, n = (chain->n_states + LANES - 1) / LANES; !few && v < n; v += BLOCK)
        WITH_BLOCK_SIZE(smaller(BLOCK, n - v), times_columns((const real *)x, matrix + v * LANES, chain, SIZE, out + v))
}

INLINE void store_states(real *row, const vec *values, const ck_chain *chain, int few)
{
    EACH_VECTOR(v, few, chain) store_first(row + v * LANES, (few ? few : chain->n_states) - v * LANES, values[v]);
}

INLINE real largest(const vec *values, const ck_chain *chain, int few)
{
    vec peak = values[0];
    EACH_VECTOR(v, few, chain) peak = vmax(values[v], peak);
    return max_lane(peak);
}

INLINE ptrdiff_t scaled_steps(const ck_chain *chain, int few, const real *ratios, ptrdiff_t n_steps, ck_belief *belief,
                              real *rows, vec *work)
{
    ptrdiff_t k = few ? few : chain->n_states, t = 0;
    vec registers[3] = {load(belief->predicted)};
    vec *p = few ? registers : (vec *)belief->predicted, *f = few ? registers + 1 : (vec *)belief->filtered;
    vec *next = few ? registers + 2 : work;
    while (t < n_steps) {
        mask too_small = NO_LANES;
        EACH_VECTOR(v, few, chain) f[v] = p[v] * load(ratios + t * k + v * LANES);
        times_matrix(f, chain->transitions, chain, few, next);
        EACH_VECTOR(v, few, chain) too_small |= less(splat(0), next[v]) & less(next[v], splat(LEAST_BELIEF));
        if (RARELY(any(too_small))) {
            real peak = largest(p, chain, few);
            if (peak > 0.5)
                break;
            EACH_VECTOR(v, few, chain) p[v] /= peak;
            belief->log_scale += first_lane(vlog(splat(peak)));
            continue;
        }
        if (rows)
            store_states(rows + t * k, f, chain, few);
        EACH_VECTOR(v, few, chain) p[v] = next[v];
        t++;
    }
    if (few)
        store(belief->predicted, *p), store(belief->filtered, *f);
    return t;
}

/* Returns the number of steps that it could take. `rows`, unless NULL, gets each step's f. */
static ptrdiff_t forward_scaled(const ck_chain *chain, const double *ratios, ptrdiff_t n_steps, ck_belief *belief,
                                double *rows, double *work)
{
    ptrdiff_t done = 0;
    WITH_STATES(chain, done = scaled_steps(chain, few, ratios, n_steps, belief, rows, (vec *)work))
    return done;
}

/* The sources that can reach a vector of states. */
#define EACH_SOURCE(i, v, chain) \
    for (ptrdiff_t i = chain->spans[v * LANES / 8 * 2]; i < chain->spans[v * LANES / 8 * 2 + 1]; i++)

INLINE vec log_flow(const real *logs, const ck_chain *chain, ptrdiff_t source, ptrdiff_t v)
{
    return logs[source] + load(chain->logs + source * chain->width + v * LANES);
}

INLINE vec largest_flow(const real *logs, const ck_chain *chain, ptrdiff_t v)
{
    vec peak = splat(-INFINITY);
    EACH_SOURCE(i, v, chain) peak = vmax(log_flow(logs, chain, i, v), peak);
    return peak;
}

/* Brings a belief in logs to a peak of 0. */
INLINE void shift_belief(const ck_chain *chain, ck_belief *belief)
{
    vec *p = (vec *)belief->predicted, *f = (vec *)belief->filtered;
    real peak = largest(p, chain, 0);
    if (peak > -INFINITY) {
        EACH_VECTOR(v, 0, chain) p[v] -= peak, f[v] -= peak;
        belief->log_scale += peak;
    }
}

/* As forward_scaled, with logs throughout, for a few steps.
 *
 * Meanwhile p is exp(e) * m, where e follows the best path alone and m counts the others. So no step
 * waits for an exp or a log of the one before. */
static ptrdiff_t forward_in_logs(const ck_chain *chain, const double *logs, ptrdiff_t n_steps, ck_belief *belief,
                                 double *rows, double *work)
{
    vec *e = (vec *)belief->predicted, *g = (vec *)work;
    vec *m = g + chain->width / LANES, *next = m + chain->width / LANES;
    n_steps = smaller(n_steps, STEPS_PER_FOLD);
    EACH_VECTOR(v, 0, chain) m[v] = splat(1);
    for (ptrdiff_t t = 0; t < n_steps; t++, logs += chain->n_states) {
        EACH_VECTOR(v, 0, chain) g[v] = e[v] + load(logs + v * LANES);
        if (rows || t == n_steps - 1)
            EACH_VECTOR(v, 0, chain) ((vec *)belief->filtered)[v] = g[v] + vlog(vmax(m[v], splat(1)));
        if (rows)
            store_states(rows + t * chain->n_states, (vec *)belief->filtered, chain, 0);
        EACH_VECTOR(v, 0, chain) {
            vec peak = largest_flow((real *)g, chain, v), sum = splat(0);
            EACH_SOURCE(i, v, chain)
                sum += ((real *)m)[i] * vexp_above(log_flow((real *)g, chain, i, v) - peak, splat(-700));
            e[v] = peak, next[v] = sum;
        }
        vec *spent = m;
        m = next, next = spent;
    }
    EACH_VECTOR(v, 0, chain) e[v] += vlog(vmax(m[v], splat(1)));
    shift_belief(chain, belief);
    return n_steps;
}

/* Smoothing needs no emissions: gamma[t] = f[t] * A (gamma[t + 1] / (f[t] A)). That is a product of
 * conditional probabilities, whatever the scale of f. Both kernels turn `rows` from f into gamma,
 * from the last to the first. `gamma` is that of the step after them, and ends as the first's. */

INLINE vec unless_negligible(vec share) { return only(less(splat(CK_LEAST_SHARE), share), share); }

INLINE void add_pair_block(const real *f, const real *quotients, ptrdiff_t n_steps, ptrdiff_t width, int size,
                           real *pairs)
{
    vec sums[4][BLOCK];
    EACH(i, 4) EACH(v, size) sums[i][v] = load(pairs + i * width + v * LANES);
    for (ptrdiff_t t = 0; t < n_steps; t++)
        EACH(v, size) {
            vec quotient = in_register(load(quotients + t * width + v * LANES));
            EACH(i, 4) sums[i][v] += f[t * width + i] * quotient;
        }
    EACH(i, 4) EACH(v, size) store(pairs + i * width + v * LANES, sums[i][v]);
}

/* In three sweeps, so that each holds one matrix in the cache, and only the second waits for the step before. */
INLINE void smooth_block(const ck_chain *chain, int few, real *rows, ptrdiff_t n_steps, vec *carried, real *pairs,
                         vec *work)
{
    ptrdiff_t k = few ? few : chain->n_states, step = chain->width / LANES;
    vec *f = work, *quotients = work + STEPS_PER_BLOCK * step, registers[1] = {*carried};
    for (ptrdiff_t t = 0; t < n_steps; t++) {
        vec *here = f + t * step, *p = quotients + t * step;
        for (ptrdiff_t v = 0; v < (few && LANES >= 4 ? 1 : step); v++) {
            here[v] = v * LANES < k ? load_first(rows + t * k + v * LANES, k - v * LANES, 0) : splat(0);
            p[v] = splat(0);
            prefetch(rows + t * k + v * LANES, -2 * STEPS_PER_BLOCK * k * (ptrdiff_t)sizeof(real) - 1024);
        }
        times_matrix(here, chain->transitions, chain, few, p);
        EACH_VECTOR(v, few, chain) p[v] = 1 / vmax(p[v], splat(LEAST_BELIEF)); /* where p is 0, so is gamma */
    }
    vec *flow = few ? registers : carried;
    EACH_VECTOR(v, few, chain) flow[v] *= quotients[(n_steps - 1) * step + v];
    for (ptrdiff_t t = n_steps - 1; t >= 0; t--) {
        vec *quotient = quotients + t * step;
        EACH_VECTOR(v, few, chain) quotient[v] = flow[v];
        times_matrix(quotient, chain->transposed, chain, few, flow);
        EACH_VECTOR(v, few, chain) {
            vec here = f[t * step + v], gamma = unless_negligible(flow[v] * here);
            store_first(rows + t * k + v * LANES, k - v * LANES, gamma);
            flow[v] = t > 0 ? flow[v] * (here * quotient[v - step]) : gamma;
        }
    }
    *carried = *flow;
    for (ptrdiff_t i = 0, n = few ? 1 : (k + LANES - 1) / LANES; pairs && i < k; i += 4)
        for (ptrdiff_t v = 0; v < n; v += BLOCK)
            WITH_BLOCK_SIZE(smaller(BLOCK, n - v),
                            add_pair_block((real *)f + i, (real *)(quotients + v), n_steps, chain->width, SIZE,
                                           pairs + i * chain->width + v * LANES))
}

/* `pairs`, unless NULL, gains the expected transitions divided by their probabilities. */
static void smooth_scaled(const ck_chain *chain, double *rows, ptrdiff_t n_steps, double *gamma, double *pairs,
                          double *work)
{
    for (ptrdiff_t size; n_steps > 0; n_steps -= size) {
        size = smaller(n_steps, STEPS_PER_BLOCK);
        real *block = rows + (n_steps - size) * chain->n_states;
        WITH_STATES(chain, smooth_block(chain, few, block, size, (vec *)gamma, pairs, (vec *)work))
    }
}

/* For rows of log f. `counts`, unless NULL, gains the expected transitions. */
static void smooth_in_logs(const ck_chain *chain, double *rows, ptrdiff_t n_steps, double *gamma, double *counts,
                           double *work)
{
    ptrdiff_t k = chain->n_states;
    vec *terms = (vec *)work, *flows = terms + k;
    for (real *row = rows + (n_steps - 1) * k; n_steps > 0; n_steps--, row -= k) {
        for (ptrdiff_t i = 0; i < k; i++)
            flows[i] = splat(0);
        EACH_VECTOR(v, 0, chain) {
            if (!any(less(splat(0), load(gamma + v * LANES))))
                continue;
            vec peak = largest_flow(row, chain, v), sum = splat(0);
            EACH_SOURCE(i, v, chain) sum += terms[i] = vexp_above(log_flow(row, chain, i, v) - peak, splat(-300));
            vec share = load(gamma + v * LANES) * (1 / vmax(sum, splat(1)));
            EACH_SOURCE(i, v, chain) {
                flows[i] += terms[i] * share;
                if (counts)
                    store(counts + i * chain->width + v * LANES,
                          load(counts + i * chain->width + v * LANES) + terms[i] * share);
            }
        }
        for (ptrdiff_t i = 0; i < k; i++) {
            real total = sum_lanes(flows[i]);
            row[i] = gamma[i] = total > CK_LEAST_SHARE ? total : 0;
        }
    }
}

typedef struct {
    vec peak, source;
} best_flow;

/* Of equally good sources, the last wins. */
INLINE best_flow better_flow(best_flow best, vec flow, vec source)
{
    return (best_flow){vmax(flow, best.peak), pick(at_most(best.peak, flow), source, best.source)};
}

INLINE void best_sources(const real *g, const ck_chain *chain, ptrdiff_t first, int size, vec *p, uint16_t *pointers)
{
    best_flow best[BLOCK];
    vec source = splat(0);
    EACH(v, size) best[v] = (best_flow){splat(-INFINITY), source};
    for (ptrdiff_t i = 0; i < chain->n_states; i++, source += 1)
        EACH(v, size) best[v] = better_flow(best[v], log_flow(g, chain, i, first + v), source);
    EACH(v, size) p[first + v] = best[v].peak, store_uint16(pointers + (first + v) * LANES, best[v].source);
}

/* The step's own scores go into the matrix, so that a step waits for one addition and not two. */
INLINE vec best_of_few(vec p, const real *logs, const ck_chain *chain, int few, uint16_t *pointers)
{
    best_flow best = {lane_of(p, 0) + log_flow(logs, chain, 0, 0), splat(0)};
    EACH(i, few - 1) best = better_flow(best, lane_of(p, i + 1) + log_flow(logs, chain, i + 1, 0), splat(i + 1));
    store_uint16(pointers, best.source);
    return best.peak;
}

INLINE void viterbi_steps(const ck_chain *chain, int few, const real *logs, ptrdiff_t n_steps, ck_belief *belief,
                          uint16_t *pointers)
{
    ptrdiff_t k = few ? few : chain->n_states, n = (k + LANES - 1) / LANES;
    vec registers[2] = {load(belief->predicted)};
    vec *p = few ? registers : (vec *)belief->predicted, *g = few ? registers + 1 : (vec *)belief->filtered;
    for (ptrdiff_t t = 0; t < n_steps; t++, logs += k, pointers += k) {
        EACH_VECTOR(v, few, chain) g[v] = p[v] + load(logs + v * LANES);
        if (few)
            *p = best_of_few(*p, logs, chain, few, pointers);
        for (ptrdiff_t v = 0; !few && v < n; v += BLOCK)
            WITH_BLOCK_SIZE(smaller(BLOCK, n - v), best_sources((real *)g, chain, v, SIZE, p, pointers))
    }
    if (few)
        store(belief->predicted, *p), store(belief->filtered, *g);
}

/* The forward pass in logs with a maximum for the sum. pointers[t][j] is the best state at step t on the way to
 * state j at the next. They have a vector to spare. */
static void viterbi(const ck_chain *chain, const double *logs, ptrdiff_t n_steps, ck_belief *belief, uint16_t *pointers)
{
    WITH_STATES(chain, viterbi_steps(chain, few, logs, n_steps, belief, pointers))
    shift_belief(chain, belief);
}
