/* Gathers the formulas for the instruction set that a file in isa/ names. */
#include "../elementwise.h"
#include "arrays.h"
#include "beta.h"
#include "binom.h"
#include "draws.h"
#include "gamma.h"
#include "laplace.h"
#include "loops.h"
#include "norm.h"
#include "poisson.h"
#include "samplers.h"
#include "t.h"
#include "terms.h"
#include "uniform.h"

/* The name, the type of its constants, the uniforms per attempt at a draw, and rough nanoseconds for a density,
 * a tail and a quantile. */
#define FAMILIES(X)                                            \
    X(bernoulli, bernoulli_constants, 1, 0.2, 0.4, 0.3)        \
    X(bernoulli_logits, bernoulli_constants, 1, 0.2, 0.4, 0.3) \
    X(beta, beta_constants, 4, 1, 15, 50)                      \
    X(binom, binom_constants, 2, 2, 15, 50)                    \
    X(binom_logits, binom_constants, 2, 2, 15, 50)             \
    X(cauchy, char, 1, 0.5, 1, 0.5)                            \
    X(chi2, poisson_term, 2, 0.6, 8, 30)                       \
    X(expon, char, 1, 0.2, 0.7, 0.5)                           \
    X(gamma, poisson_term, 2, 0.6, 8, 30)                      \
    X(invgamma, poisson_term, 2, 0.6, 8, 30)                   \
    X(laplace, char, 1, 0.2, 0.5, 0.5)                         \
    X(lognorm, lognorm_constants, 1, 0.5, 1.5, 2)              \
    X(norm, char, 1, 0.2, 1, 1.5)                              \
    X(poisson, extended, 2, 1.2, 8, 30)                        \
    X(t, t_constants, 3, 0.5, 10, 30)                          \
    X(uniform, char, 1, 0.2, 0.4, 0.2)

#define TERMS(X) \
    X(z) X(abs) X(inverse) X(log) X(deviance) X(inverse_deviance) X(log_complement) \
    X(log1p) X(log_gamma_peak) X(digamma_gap) X(gamma_entropy) X(cell) X(cell_logits)

#define DEFINE_FAMILY(name, constants_type, n_uniforms, ...)                                                      \
    static void name##_densities(const batch *in, bool upper, bool log)                                           \
    {                                                                                                             \
        constants_type constants = {0};                                                                           \
        if (!log && name##_family.density)                                                                        \
            densities(&name##_family, in, &constants, false);                                                     \
        else                                                                                                      \
            densities(&name##_family, in, &constants, true);                                                      \
        if (!log && !name##_family.density) /* two short chains of instructions overlap better than one long */   \
            exp_array(in->out, in->n, in->out);                                                                   \
    }                                                                                                             \
    static void name##_tails(const batch *in, bool upper, bool log) { tails(&name##_family, *in, upper, log); }   \
    static void name##_quantiles(const batch *in, bool upper, bool log) { quantiles(&name##_family, *in, upper); } \
    static void name##_ends(const batch *in, bool upper, bool log) { support_ends(&name##_family, *in, upper); } \
    static bool name##_attempts(const pending *in, real *z)                                                       \
    {                                                                                                             \
        return attempts(&name##_family, name##_attempt, n_uniforms, in, z);                                       \
    }

#define DEFINE_TERM(name) \
    static void name##_terms(const batch *in, bool upper, bool log) { terms(term_##name, *in); }

FAMILIES(DEFINE_FAMILY)
TERMS(DEFINE_TERM)

#define LIST_FAMILY(name, type, n_uniforms, density_cost, tail_cost, quantile_cost) \
    {#name ".pdf", name##_densities, false, false, density_cost + 0.3},           \
    {#name ".logpdf", name##_densities, false, true, density_cost},               \
    {#name ".cdf", name##_tails, false, false, tail_cost},                        \
    {#name ".logcdf", name##_tails, false, true, tail_cost + 0.5},                \
    {#name ".sf", name##_tails, true, false, tail_cost},                          \
    {#name ".logsf", name##_tails, true, true, tail_cost + 0.5},                  \
    {#name ".ppf", name##_quantiles, false, false, quantile_cost},                \
    {#name ".isf", name##_quantiles, true, false, quantile_cost},                 \
    {#name ".low", name##_ends, false, false, 0.2},                               \
    {#name ".high", name##_ends, true, false, 0.2},

#define LIST_TERM(name) {#name, name##_terms, false, false, 0.4},

static const struct {
    const char *name;
    void (*loop)(const batch *in, bool upper, bool log);
    bool upper, log;
    double nanoseconds;
} FORMULAS[] = {FAMILIES(LIST_FAMILY) TERMS(LIST_TERM)};

static const char *formula_name(int formula) { return formula < LENGTH(FORMULAS) ? FORMULAS[formula].name : NULL; }
static double formula_nanoseconds(int formula) { return FORMULAS[formula].nanoseconds; }

/* Up to one vector of values, filled up with copies of the last. */
static void evaluate_few(int formula, const ck_operand in[CK_N_OPERANDS], ptrdiff_t first, ptrdiff_t n, double *out)
{
    real lanes[CK_N_OPERANDS + 1][LANES];
    batch few = {.n = LANES, .out = lanes[CK_N_OPERANDS], .x_is_int64 = in[CK_X].is_int64};
    for (int i = 0; i < CK_N_OPERANDS; i++) {
        const real *data = in[i].data;
        store(lanes[i], in[i].varies ? load_first(data + first, n, data[first + n - 1]) : splat(*data));
        few.data[i] = lanes[i];
    }
    FORMULAS[formula].loop(&few, FORMULAS[formula].upper, FORMULAS[formula].log);
    store_first(out + first, n, load(few.out));
}

/* The loops see whole vectors only, and in a long run their stores are aligned. */
static void evaluate(int formula, const ck_operand in[CK_N_OPERANDS], ptrdiff_t n, double *out)
{
    ptrdiff_t first = n < 2048 ? 0 : (ptrdiff_t)(-(uintptr_t)out % sizeof(vec) / sizeof(real));
    real copies[CK_N_OPERANDS][LANES];
    batch whole = {.n = (n - first) / LANES * LANES, .out = out + first, .x_is_int64 = in[CK_X].is_int64};
    for (int i = 0; i < CK_N_OPERANDS && whole.n > 0; i++) {
        store(copies[i], splat(*in[i].data));
        whole.data[i] = in[i].varies ? in[i].data + first : copies[i];
        whole.index_mask[i] = in[i].varies ? -1 : 0;
    }
    if (first > 0)
        evaluate_few(formula, in, 0, first, out);
    if (whole.n > 0)
        FORMULAS[formula].loop(&whole, FORMULAS[formula].upper, FORMULAS[formula].log);
    if (first + whole.n < n)
        evaluate_few(formula, in, first + whole.n, n - first - whole.n, out);
}

#define LIST_SAMPLER(name, type, n_uniforms, ...) {#name, name##_attempts, n_uniforms},

static const sampler SAMPLERS[] = {FAMILIES(LIST_SAMPLER)};

static int sampler_named(const char *name)
{
    int index = LENGTH(SAMPLERS) - 1;
    while (index >= 0 && strcmp(SAMPLERS[index].name, name))
        index--;
    return index;
}

static bool draw(int index, const uint64_t key[CK_KEY_WORDS], uint64_t block, const ck_operand in[CK_N_OPERANDS],
                 ptrdiff_t n, double *out)
{
    return draw_with(&SAMPLERS[index], key, block, in, n, out);
}

const ck_formulas FORMULA_TABLE = {
    formula_name, formula_nanoseconds, evaluate, look_up, look_up_integers, sum, find_extremes, accumulate,
    mark_misses, sum_probabilities, to_counts, sampler_named, draw,
};
