/* Vector primitives on one cache-sized tile. No Python, no allocation, no state.
 *
 * A table of kernels serves one instruction set and one float type. Every `void *` below points
 * to values of that type.
 *
 * A *tile* holds one row per lane. It is an array [n_panels][n_columns][panel_rows], aligned to
 * CK_ALIGNMENT, whose last panel is filled up with copies of the last row. A tile of one column
 * is thus a plain array with room for whole panels.
 *
 * `ahead` is a hint: the distance in bytes from a kernel's input to the memory that the caller
 * will read next. The kernel prefetches it while it computes.
 */
#ifndef CKERNELS_H
#define CKERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CK_ALIGNMENT 64

/* Element [o][i][c] of a block is data[(o * length + i) * stride + c]. Sums run over i. */
typedef struct {
    ptrdiff_t outer, length, inner;
} ck_shape;

typedef struct {
    void *data;
    ptrdiff_t stride;
} ck_block;

typedef enum { CK_FLOAT32, CK_FLOAT64, CK_INT32, CK_INT64, CK_UINT8, CK_N_TYPES } ck_type;

/* Numbers as a caller holds them, in the machine's byte order. The stride is in bytes. */
typedef struct {
    const char *data;
    ptrdiff_t stride;
    ck_type type;
} ck_values;

/* The same hint for the next input and, unless it is 0, the next output. */
typedef struct {
    ptrdiff_t input, output;
} ck_ahead;

/* Sums of exponentials, each held as exp(peak) * (ties + rest). The terms at the peak are counted
 * apart, or they would round the small ones away. Each array has CK_ALIGNMENT spare bytes. */
typedef struct {
    void *peak, *ties, *rest;
} ck_exp_sums;

typedef enum {
    CK_SOFTMAX,
    CK_SOFTMAX_OF_TERMS, /* the input is the `terms` that sum_exp left */
    CK_LOG_SOFTMAX
} ck_normalization;

/* out[o, r] = sum over t of a[o, r, t] * b[o, t], where each entry is a run of adjacent values; a factor
 * whose flag is off has one value for its whole run. The tables hold the offsets of the entries. */
typedef struct {
    const void *a, *b;
    void *out;
    bool a_runs, b_runs;
    ptrdiff_t run, n_outer, n_rows, n_terms;
    const int32_t *outer; /* into a, b and out */
    const int32_t *rows;  /* into a and out */
    const int32_t *terms; /* into a and b */
} ck_contraction;

typedef enum { CK_SUM_PRODUCT, CK_LOG_SUM, CK_LOG_MAX } ck_semiring; /* the last two hold logs */

/* Tables that lanes index on their own have this many readable values past their end. */
#define CK_TABLE_PADDING 32

/* Gaussians in the form that gives any of their marginals. Each array has a leading axis of components. */
typedef struct {
    ptrdiff_t n_features, n_components;
    bool diagonal;
    const void *constants, *means, *whiteners;
    const void *units;      /* a table: the whiteners with columns of length 1 */
    const void *log_widths; /* a table: log(sqrt(2 pi) / length), per column */
} ck_marginals;

typedef struct {
    ptrdiff_t n_features, n_components;
    const void *dfs, *gaussian_peaks;
    /* Tables by component and by the number n of observed cells, from 0 to n_features: */
    const void *peak_gains;   /* the log of the peak over the Gaussian's */
    const void *digamma_gaps; /* log(a) - digamma(a), at a = (df + n) / 2 */
} ck_students;

#define CK_LOG_LEAST_RATIO -250.0 /* about 2^-360 */
#define CK_LEAST_SHARE 1e-100     /* a posterior probability below this is 0 */

/* Aligned matrices (width, width), where the width is a multiple of 8. Past the states, nothing is possible. */
typedef struct {
    ptrdiff_t n_states, width;
    const double *transitions, *transposed; /* those that are not 0 are at least exp(CK_LOG_LEAST_RATIO) */
    const double *logs;
    const int32_t *spans; /* for each 8 states, the first of their sources and one past the last */
} ck_chain;

/* Two aligned vectors of a chain's width, or their logs, in units of exp(log_scale). */
typedef struct {
    double *predicted; /* for the next step */
    double *filtered;  /* of the last */
    double log_scale;
} ck_belief;

enum { CK_COLUMN_GROUP = 6 }; /* as many streams as the hardware follows with ease */

typedef enum { CK_LOGISTIC, CK_POISSON } ck_glm_family;

typedef struct {
    ptrdiff_t itemsize, panel_rows;
    ptrdiff_t register_table; /* the most entries that lanes can index without leaving the registers */

    /* elementwise.h: y may be x */
    void (*exp)(const void *x, ptrdiff_t n, void *y);
    void (*log)(const void *x, ptrdiff_t n, void *y);

    /* convert.h */
    void (*convert)(ck_values from, ptrdiff_t n, void *out);
    void (*load_columns)(const ck_values *columns, ptrdiff_t count, ptrdiff_t start, ptrdiff_t n_rows,
                         ptrdiff_t n_columns, void *tile);

    /* tile.h */
    void (*load_rows)(ck_block rows, ptrdiff_t n_rows, ptrdiff_t n_columns, void *tile);
    void (*store_rows)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_columns, void *rows);
    void (*standardize)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_columns, const void *offsets,
                        const void *scales, void *out);

    /* logsumexp.h */
    void (*sum_exp)(ck_shape shape, ck_block x, ck_block weights, bool resume, ck_exp_sums sums,
                    ck_block terms, ck_ahead ahead);
    void (*log_of_sums)(ck_exp_sums sums, ptrdiff_t n, void *logs, void *signs);
    void (*normalize)(ck_normalization kind, ck_shape shape, ck_block x, ck_exp_sums sums, void *work,
                      ck_block out, ptrdiff_t ahead);

    /* gaussian.h */
    ptrdiff_t (*packed_size)(ptrdiff_t n_features, bool diagonal);
    void (*pack_gaussian)(ptrdiff_t n_features, bool diagonal, const double *mean, const double *whitener,
                          double constant, void *packed);
    void (*score_gaussians)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, bool diagonal,
                            const void *packed, ptrdiff_t n_components, void *work, void *scores,
                            ptrdiff_t ahead);
    void (*whiten)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *packed, void *work,
                   void *white, ptrdiff_t ahead);

    /* linear.h */
    void (*apply_linear)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *matrix, bool is_lower,
                         const void *constants, ptrdiff_t n_outputs, void *out, ptrdiff_t ahead);
    void (*add_weighted_sums)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *weights,
                              ptrdiff_t n_components, double *sums);

    /* dots.h */
    bool (*dot_columns)(const void *const *columns, int n_columns, ptrdiff_t n_rows, const void *centre,
                        const void *vector, const void *start, void *out);
    bool (*dot_rows)(ck_block rows, ptrdiff_t n_rows, ptrdiff_t n_features, const void *centre, const void *vector,
                     const void *constant, void *out);

    /* least_squares.h */
    void (*absorb_rows)(void *tile, ptrdiff_t n_rows, ptrdiff_t n_columns, const void *offsets, const void *scales,
                        const void *weights, void *work, double *triangle, ptrdiff_t ahead);

    /* distance.h */
    void (*seeding_costs)(const void *scores, ptrdiff_t n_rows, ptrdiff_t n_centres, const void *weights,
                          void *costs, bool keep, double *totals);
    void (*score_distances)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *centres,
                            const void *constants, double factor, ptrdiff_t n_centres, void *scores, ptrdiff_t ahead);
    void (*nearest_centres)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *centres,
                            ptrdiff_t n_centres, void *best, void *second, int32_t *labels, ptrdiff_t ahead);
    void (*find_leads)(const void *best, ptrdiff_t n_rows, void *second);

    /* posterior.h */
    bool (*all_finite)(const void *values, ptrdiff_t n);
    double (*weighted_sum)(const void *values, const void *weights, ptrdiff_t n_rows);
    void (*best_scores)(const void *scores, ptrdiff_t n_rows, ptrdiff_t n_components, void *best,
                        int32_t *labels);
    void (*posterior)(void *scores, ptrdiff_t n_rows, ptrdiff_t n_components, double log_floor,
                      const void *weights, void *log_totals);

    /* moments.h */
    ptrdiff_t (*moments_work_size)(ptrdiff_t n_rows, ptrdiff_t n_features);
    void (*add_moments)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, bool diagonal,
                        const void *weights, const void *centres, ptrdiff_t n_components, void *work,
                        double *moments);
    void (*add_joint_moments)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *tail,
                              ptrdiff_t n_tail, const void *weights, const void *centre, void *work, double *moments,
                              ptrdiff_t ahead);

    /* incomplete_rows.h */
    ptrdiff_t (*incomplete_work_size)(ptrdiff_t n_features, bool diagonal);
    void (*score_marginals)(const void *tile, ptrdiff_t n_rows, const ck_marginals *g, void *work, void *scores,
                            void *distances, void *n_observed);
    void (*add_expected_moments)(const void *tile, ptrdiff_t n_rows, const ck_marginals *g, const void *weights,
                                 const void *gap_weights, const void *centres, void *work, double *moments);
    void (*impute)(void *tile, ptrdiff_t n_rows, const ck_marginals *g, const void *roots, const void *weights,
                   void *work);
    void (*sort_by_gaps)(void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, void *weights, void *work,
                         int32_t *order);

    /* student.h */
    void (*score_students)(const void *distances, ptrdiff_t n_rows, const ck_students *t, const void *n_observed,
                           void *scores);
    void (*weigh_students)(void *distances, ptrdiff_t n_rows, const ck_students *t, const void *n_observed,
                           const void *weights, double *sums);

    /* discrete.h */
    void (*mark_non_binary)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, void *marks);
    void (*add_to_scores)(const void *column, ptrdiff_t n_rows, ptrdiff_t n_components, double least, void *scores);
    void (*sum_cells)(const int32_t *cells, ptrdiff_t n_rows, ptrdiff_t n_features, const void *table, ptrdiff_t width,
                      ptrdiff_t n_components, void *rows);
    void (*add_to_cells)(const int32_t *cells, ptrdiff_t n_rows, ptrdiff_t n_features, const void *rows,
                         ptrdiff_t n_components, ptrdiff_t width, void *table);
    void (*split_observed)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, double slope, bool missing_ok,
                           void *out);
    void (*locate_cells)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *columns, int32_t *cells,
                         ptrdiff_t ahead);
    void (*sum_small_tables)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *columns,
                             const void *tables, const void *constants, ptrdiff_t n_components, void *work,
                             void *scores, ptrdiff_t ahead);
    void (*sum_small_counts)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *table, void *sums);

    /* recursions.h: in the float64 table only */
    ptrdiff_t (*recursion_work_size)(ptrdiff_t width);
    void (*shift_scores)(double *scores, ptrdiff_t n_rows, ptrdiff_t n_states, double *peaks);
    void (*find_ratios)(const double *logs, ptrdiff_t n, double *ratios);
    ptrdiff_t (*forward_scaled)(const ck_chain *chain, const double *ratios, ptrdiff_t n_steps, ck_belief *belief,
                                double *rows, double *work);
    ptrdiff_t (*forward_in_logs)(const ck_chain *chain, const double *logs, ptrdiff_t n_steps, ck_belief *belief,
                                 double *rows, double *work);
    void (*smooth_scaled)(const ck_chain *chain, double *rows, ptrdiff_t n_steps, double *gamma, double *pairs,
                          double *work);
    void (*smooth_in_logs)(const ck_chain *chain, double *rows, ptrdiff_t n_steps, double *gamma, double *counts,
                           double *work);
    void (*viterbi)(const ck_chain *chain, const double *logs, ptrdiff_t n_steps, ck_belief *belief,
                    uint16_t *pointers);

    /* glm.h: in the float64 table only */
    double (*glm_likelihood)(ck_glm_family family, const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features,
                             const double *coefficients, void *work, double *gradient, ptrdiff_t ahead);

    /* heteroscedastic.h, shares.h and product.h: in the float64 table only */
    double (*add_slopes)(const void *tile, ptrdiff_t n_rows, ptrdiff_t n_features, const void *targets,
                         const void *weights, const double *centre, const double *planes, void *work, double *sums,
                         ptrdiff_t ahead);
    bool (*score_shares)(ck_block shares, ptrdiff_t n_points, ptrdiff_t n_shares, const double *powers,
                         const double *scales, double constant, double tolerance, double *scores);
    void (*add_matrix_product)(ck_shape shape, ck_block left, ck_block right, ck_block out);

    /* contraction.h */
    void (*contract)(const ck_contraction *contraction, ck_semiring semiring);
} ck_kernels;

/* A formula maps x, loc, scale and up to two shape parameters to a result, in float64. It is named
 * after a distribution's method, such as "gamma.logsf". Invalid parameters give NaN. */
enum { CK_X, CK_LOC, CK_SCALE, CK_A, CK_B, CK_N_OPERANDS };

/* A block of draws depends only on a random key and on the number of the block. */
enum { CK_DRAW_BLOCK = 512, CK_KEY_WORDS = 3 };

typedef struct {
    const double *data;
    bool varies;   /* or else one value serves all */
    bool is_int64; /* allowed for a varying x of a discrete family's density, or of look_up */
} ck_operand;

typedef struct {
    const char *(*name)(int formula); /* NULL past the last */
    double (*nanoseconds)(int formula); /* a rough cost per value */
    void (*evaluate)(int formula, const ck_operand in[CK_N_OPERANDS], ptrdiff_t n, double *out);

    /* distributions/arrays.h */
    void (*look_up)(const double *table, ptrdiff_t length, double start, bool whole_only, ck_operand x, ptrdiff_t n,
                    double *out);
    void (*look_up_integers)(const double *table, ptrdiff_t length, int64_t start, ck_block x, ptrdiff_t n,
                             double *out);
    double (*sum)(const double *x, const double *weights, ptrdiff_t n, bool of_squares);
    void (*find_extremes)(const double *x, ptrdiff_t n, double *least_and_greatest);
    void (*accumulate)(ck_operand x, ptrdiff_t n, bool resume, double *sums);
    void (*mark_misses)(const double *sums, ck_operand expected, double tolerance, double mark, ptrdiff_t n,
                        double *results);
    void (*sum_probabilities)(const double *p, ptrdiff_t n_rows, ptrdiff_t n_classes, double *sums);
    bool (*to_counts)(const double *x, ptrdiff_t n, int64_t *out); /* false if one is too large */

    /* distributions/draws.h */
    int (*sampler_named)(const char *family); /* -1 if there is none */
    bool (*draw)(int sampler, const uint64_t key[CK_KEY_WORDS], uint64_t block, const ck_operand in[CK_N_OPERANDS],
                 ptrdiff_t n, double *out); /* false if a parameter is invalid */
} ck_formulas;

typedef struct {
    const char *name;
    const ck_kernels *f32, *f64;
    const ck_formulas *formulas;
} ck_isa;

#define CK_MAX_ISAS 4

/* Lists the instruction sets that this processor runs, fastest first. Returns their number. */
int ck_usable_isas(ck_isa isas[CK_MAX_ISAS]);

#endif
