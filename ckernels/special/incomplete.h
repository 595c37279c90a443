/* The regularised incomplete gamma and beta functions, as tails.
 *
 * Each lane takes one of three methods:
 * - near the mean of large shapes, where all else converges slowly, a uniform expansion about the normal;
 * - for a tiny shape, whose lower tail is near 1 even below the mean, a series for that tail's log;
 * - otherwise a continued fraction for the tail that x lies in.
 * A lane's result never depends on its neighbours: it stops at its own convergence.
 */
#pragma once

#include "log_gamma.h"
#include "normal.h"

#define LARGE_SHAPE 12
#define TINY_SHAPE 0.25
#define CONVERGED 0x1p-55
#define MOST_TERMS 400 /* about 90 are needed at worst */

/* A tail, and what Newton's method needs of the density g of log(x), or of logit(x). */
typedef struct {
    tail tail;
    vec log_density; /* log g, less the tail's log_scale */
    vec slope;       /* g' / g */
} sloped_tail;

/* ---- b0 + a1 / (b1 + a2 / ...), by the forward recurrence, which has no division to wait for ---- */

typedef struct {
    vec top, bottom, last_top, last_bottom;
    vec determinant; /* the last step's change, times bottom * last_bottom */
    vec final_top, final_bottom;
    mask pending;
} fraction;

INLINE fraction start_fraction(vec b0, mask wanted) { return (fraction){b0, ONE, ONE, ZERO, ONE, ONE, ONE, wanted}; }

INLINE void extend_fraction(fraction *f, vec a, vec b)
{
    vec top = b * f->top + a * f->last_top, bottom = b * f->bottom + a * f->last_bottom;
    f->last_top = f->top, f->last_bottom = f->bottom;
    f->top = top, f->bottom = bottom;
    f->determinant *= a;
}

/* Records the lanes still pending, rescales by a power of two, and returns whether any must go on. */
INLINE bool review_fraction(fraction *f)
{
    f->final_top = pick(f->pending, f->top, f->final_top);
    f->final_bottom = pick(f->pending, f->bottom, f->final_bottom);
    f->pending &= less(CONVERGED * vabs(f->top * f->last_bottom), vabs(f->determinant));
    vec scale = from_bits(2 * to_bits(ONE) - (to_bits(f->bottom) & to_bits(INFINITE)));
    f->top *= scale, f->bottom *= scale, f->last_top *= scale, f->last_bottom *= scale;
    f->determinant *= scale * scale;
    return any(f->pending);
}

/* The tail over x^a e^-x / gamma(a). With d = a - x, the lower one is 1 / (d + x / (d + 1 + 2 x / ...))
 * and the upper one 1 / (1 - d + (a - 1) / (3 - d + 2 (a - 2) / ...)), so one loop does both. */
static vec gamma_fraction(vec a, vec x, mask upper, mask wanted)
{
    vec d = a - x, unit = 1 / (vabs(d) + 1); /* keeps the terms near 1 */
    vec b = pick(upper, 1 - d, d) * unit, b_step = pick(upper, 2 * unit, unit);
    vec c = pick(upper, a, x) * unit, c_step = only(upper, unit), n = ZERO;
    fraction f = start_fraction(b, wanted);
    for (int terms = 0; terms < MOST_TERMS; terms += 4) {
        EACH(i, 4) {
            n += unit, b += b_step, c -= c_step;
            extend_fraction(&f, n * c, b);
        }
        if (!review_fraction(&f))
            break;
    }
    return unit * f.final_bottom / f.final_top;
}

/* The lower tail over x^a y^b / B(a, b), where d = a - (a + b) x > x - y. This is the even part of the
 * usual fraction, in which only d carries the cancellation near the mean. */
static vec beta_fraction(vec a, vec b, vec x, vec d, mask wanted)
{
    vec unit = 1 / (vabs(d) + 1), inverse = 1 / (a + 1), m = ZERO, x_unit = x * unit;
    fraction f = start_fraction(a * inverse * (d + 1) * unit, wanted);
    for (int terms = 0; terms < MOST_TERMS; terms += 4) {
        EACH(i, 4) {
            vec last = (a + m) * inverse * ((a + b + m) * inverse * x_unit);
            m += 1;
            vec drift = m * (b - m) * x_unit, next = 1 / (a + (2 * m + 1));
            vec pull = (a + m) * next * (d + 1 + m * (2 - x));
            extend_fraction(&f, last * drift, (m + pull) * unit + drift * inverse);
            inverse = next;
        }
        if (!review_fraction(&f))
            break;
    }
    return unit * f.final_bottom / f.final_top;
}

/* ---- A tiny first shape a ---- */

/* log(1 + a sum(t_n / (a + n))), with t_n = t_(n-1) (x - bx / n): the log of the lower tail over its
 * leading power. The gamma function is the limit x = 0. */
static vec tiny_shape_series(vec a, vec x, vec bx, mask pending)
{
    vec term = ONE, sum = ZERO;
    for (int n = 1; n < MOST_TERMS && any(pending); n++) {
        term *= x - bx * (1.0 / n);
        sum = add_where(pending, sum, term / (a + (real)n));
        pending &= less(splat(CONVERGED), vabs(term));
    }
    return vlog1p(a * sum);
}

/* ---- Large shapes ----
 * With deviance = size eta^2 / 2, the density of eta is normal times a power series f(eta). Taking its
 * terms by parts leaves a normal tail plus a series B(eta), with f_m = B_(m-1) - (m + 1) B_(m+1) / size.
 * For the beta function with mean p, size = (a + b) p (1 - p) and skew = 1 - 2 p; the gamma is p = 0.
 */

INLINE mask suits_uniform_expansion(vec size, vec deviance)
{
    return at_most(splat(LARGE_SHAPE), size) & at_most(deviance, 0.5 * size);
}

INLINE tail uniform_expansion(vec size, vec deviance, mask upper, bool is_beta, vec skew, vec p_times_q)
{
    vec inverse = 1 / size, z = vsqrt(2 * deviance), root = vsqrt(inverse), eta = negated_where(~upper, z * root);
    vec above[2] = {ZERO, ZERO}, series = ZERO;
    UNROLLED for (int m = UNIFORM_TERMS; m >= 1; m--) {
        const real *row = UNIFORM_SERIES + (m + 1) * (m + 1) / 4 - 1;
        vec f = is_beta ? polynomial(row, m / 2 + 1, p_times_q) : splat(row[0]);
        above[m % 2] = (is_beta && m % 2 ? skew * f : f) + (real)(m + 1) * inverse * above[m % 2];
        series = series * eta + above[m % 2];
    }
    vec correction = series * root / (sqrt(TWO_PI) * (1 + above[0] * inverse));
    return (tail){-deviance, mills(z) + negated_where(~upper, correction), upper};
}

/* ---- The functions. `log_peak` is log_gamma_peak(a), or log_beta_peak(a, b). ---- */

INLINE void replace_tail(sloped_tail *result, mask where, tail other)
{
    result->log_density += only(where, result->tail.log_scale - other.log_scale);
    result->tail = pick_tail(where, other, result->tail);
}

static sloped_tail incomplete_gamma(vec a, vec log_peak, extended x)
{
    vec excess = x.value - a, deviance = deviance_of(a, 1 / a, ONE, x, excess);
    mask upper = less(ONE, excess), large = suits_uniform_expansion(a, deviance);
    mask tiny = less(a, splat(TINY_SHAPE)) & ~upper, rest = ~(large | tiny);
    sloped_tail result = {{log_peak - deviance, ONE, upper}, ZERO, -excess};
    if (any(rest))
        result.tail.factor = gamma_fraction(a, x.value, upper, rest);
    if (any(large)) {
        tail expansion = uniform_expansion(a, deviance, less(ZERO, excess), false, ONE, ZERO);
        result.tail = pick_tail(large, expansion, result.tail);
        result.log_density = only(large, log_peak);
    }
    if (any(tiny)) {
        vec log_cdf = a * slow_log_of(x) - log_factorial(a) + tiny_shape_series(a, ZERO, x.value, tiny);
        replace_tail(&result, tiny, tail_from_log_cdf(log_cdf));
    }
    result.tail = tidy_tail(result.tail);
    return result;
}

static sloped_tail incomplete_beta(vec a, vec b, vec log_peak, share s)
{
    vec d = shortfall(a, b, s), deviance = pair_deviance(a, 1 / a, b, 1 / b, s, d);
    vec inverse_n = 1 / (a + b), size = vmax(a, b) * inverse_n * vmin(a, b);
    /* The upper tail is the lower one of 1 - X. */
    mask upper = at_most(d, s.x.value - s.y.value), large = suits_uniform_expansion(size, deviance);
    vec near = pick(upper, b, a), far = pick(upper, a, b);
    share turned = swapped_where(upper, s);
    mask tiny = less(near, splat(TINY_SHAPE)), rest = ~(large | tiny);
    sloped_tail result = {{log_peak - deviance, ONE, upper}, ZERO, d};
    if (any(rest))
        result.tail.factor = beta_fraction(near, far, turned.x.value, negated_where(upper, d), rest);
    if (any(large)) {
        tail expansion = uniform_expansion(size, deviance, less(d, ZERO), true, (b - a) * inverse_n, size * inverse_n);
        result.tail = pick_tail(large, expansion, result.tail);
        result.log_density = only(large, log_peak);
    }
    if (any(tiny)) {
        vec x = turned.x.value, leading = near * log_x(turned) + log_gamma_ratio(far, near) - log_factorial(near);
        tail series = tail_from_log_cdf(leading + tiny_shape_series(near, x, far * x, tiny));
        series.upper ^= upper;
        replace_tail(&result, tiny, series);
    }
    result.tail = tidy_tail(result.tail);
    return result;
}
