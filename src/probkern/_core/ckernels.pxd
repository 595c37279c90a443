# Mirrors ckernels/ckernels.h, which documents it.
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

cdef extern from "ckernels.h" nogil:
    enum:
        CK_ALIGNMENT
        CK_COLUMN_GROUP
        CK_DRAW_BLOCK
        CK_KEY_WORDS
        CK_MAX_ISAS
        CK_TABLE_PADDING
        CK_X, CK_LOC, CK_SCALE, CK_A, CK_B, CK_N_OPERANDS

    ctypedef struct ck_shape:
        Py_ssize_t outer, length, inner

    ctypedef struct ck_block:
        void* data
        Py_ssize_t stride

    ctypedef enum ck_type:
        CK_FLOAT32, CK_FLOAT64, CK_INT32, CK_INT64, CK_UINT8, CK_N_TYPES

    ctypedef struct ck_values:
        const char* data
        Py_ssize_t stride
        ck_type type

    ctypedef struct ck_ahead:
        Py_ssize_t input, output

    ctypedef struct ck_exp_sums:
        void* peak
        void* ties
        void* rest

    ctypedef enum ck_normalization:
        CK_SOFTMAX
        CK_SOFTMAX_OF_TERMS
        CK_LOG_SOFTMAX

    ctypedef struct ck_contraction:
        const void* a
        const void* b
        void* out
        bint a_runs, b_runs
        Py_ssize_t run, n_outer, n_rows, n_terms
        const int32_t* outer
        const int32_t* rows
        const int32_t* terms

    ctypedef enum ck_semiring:
        CK_SUM_PRODUCT
        CK_LOG_SUM
        CK_LOG_MAX

    ctypedef struct ck_marginals:
        Py_ssize_t n_features, n_components
        bint diagonal
        const void* constants
        const void* means
        const void* whiteners
        const void* units
        const void* log_widths

    ctypedef struct ck_students:
        Py_ssize_t n_features, n_components
        const void* dfs
        const void* gaussian_peaks
        const void* peak_gains
        const void* digamma_gaps

    const double CK_LOG_LEAST_RATIO, CK_LEAST_SHARE

    ctypedef struct ck_chain:
        Py_ssize_t n_states, width
        const double* transitions
        const double* transposed
        const double* logs
        const int32_t* spans

    ctypedef struct ck_belief:
        double* predicted
        double* filtered
        double log_scale

    ctypedef enum ck_glm_family:
        CK_LOGISTIC
        CK_POISSON

    ctypedef struct ck_kernels:
        Py_ssize_t itemsize, panel_rows, register_table

        void exp(const void* x, Py_ssize_t n, void* y) nogil
        void log(const void* x, Py_ssize_t n, void* y) nogil

        void load_rows(ck_block rows, Py_ssize_t n_rows, Py_ssize_t n_columns, void* tile) nogil
        void convert(ck_values values, Py_ssize_t n, void* out) nogil
        void load_columns(const ck_values* columns, Py_ssize_t count, Py_ssize_t start, Py_ssize_t n_rows,
                          Py_ssize_t n_columns, void* tile) nogil
        void store_rows(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_columns, void* rows) nogil
        void standardize(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_columns, const void* offsets,
                         const void* scales, void* out) nogil

        void sum_exp(ck_shape shape, ck_block x, ck_block weights, bint resume, ck_exp_sums sums,
                     ck_block terms, ck_ahead ahead) nogil
        void log_of_sums(ck_exp_sums sums, Py_ssize_t n, void* logs, void* signs) nogil
        void normalize(ck_normalization kind, ck_shape shape, ck_block x, ck_exp_sums sums, void* work,
                       ck_block out, Py_ssize_t ahead) nogil

        Py_ssize_t packed_size(Py_ssize_t n_features, bint diagonal) nogil
        void pack_gaussian(Py_ssize_t n_features, bint diagonal, const double* mean, const double* whitener,
                           double constant, void* packed) nogil
        void score_gaussians(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, bint diagonal,
                             const void* packed, Py_ssize_t n_components, void* work, void* scores,
                             Py_ssize_t ahead) nogil
        void whiten(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, const void* packed,
                    void* work, void* white, Py_ssize_t ahead) nogil

        void apply_linear(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, const void* matrix, bint is_lower,
                          const void* constants, Py_ssize_t n_outputs, void* out, Py_ssize_t ahead) nogil
        void add_weighted_sums(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, const void* weights,
                               Py_ssize_t n_components, double* sums) nogil
        void add_matrix_product(ck_shape shape, ck_block left, ck_block right, ck_block out) nogil
        bint dot_columns(const void** columns, int n_columns, Py_ssize_t n_rows, const void* centre, const void* vector,
                         const void* start, void* out) nogil
        bint dot_rows(ck_block rows, Py_ssize_t n_rows, Py_ssize_t n_features, const void* centre, const void* vector,
                      const void* constant, void* out) nogil

        void absorb_rows(void* tile, Py_ssize_t n_rows, Py_ssize_t n_columns, const void* offsets, const void* scales,
                         const void* weights, void* work, double* triangle, Py_ssize_t ahead) nogil

        void seeding_costs(const void* scores, Py_ssize_t n_rows, Py_ssize_t n_centres, const void* weights,
                           void* costs, bint keep, double* totals) nogil
        void score_distances(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, const void* centres,
                             const void* constants, double factor, Py_ssize_t n_centres, void* scores,
                             Py_ssize_t ahead) nogil
        void nearest_centres(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, const void* centres,
                             Py_ssize_t n_centres, void* best, void* second, int32_t* labels, Py_ssize_t ahead) nogil
        void find_leads(const void* best, Py_ssize_t n_rows, void* second) nogil

        bint all_finite(const void* values, Py_ssize_t n) nogil
        double weighted_sum(const void* values, const void* weights, Py_ssize_t n_rows) nogil
        void best_scores(const void* scores, Py_ssize_t n_rows, Py_ssize_t n_components, void* best,
                         int32_t* labels) nogil
        void posterior(void* scores, Py_ssize_t n_rows, Py_ssize_t n_components, double log_floor,
                       const void* weights, void* log_totals) nogil

        Py_ssize_t moments_work_size(Py_ssize_t n_rows, Py_ssize_t n_features) nogil
        void add_moments(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, bint diagonal,
                         const void* weights, const void* centres, Py_ssize_t n_components, void* work,
                         double* moments) nogil
        void add_joint_moments(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, const void* tail,
                               Py_ssize_t n_tail, const void* weights, const void* centre, void* work,
                               double* moments, Py_ssize_t ahead) nogil

        Py_ssize_t incomplete_work_size(Py_ssize_t n_features, bint diagonal) nogil
        void score_marginals(const void* tile, Py_ssize_t n_rows, const ck_marginals* g, void* work, void* scores,
                             void* distances, void* n_observed) nogil
        void add_expected_moments(const void* tile, Py_ssize_t n_rows, const ck_marginals* g, const void* weights,
                                  const void* gap_weights, const void* centres, void* work, double* moments) nogil
        void impute(void* tile, Py_ssize_t n_rows, const ck_marginals* g, const void* roots, const void* weights,
                    void* work) nogil
        void sort_by_gaps(void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, void* weights, void* work,
                          int32_t* order) nogil

        void score_students(const void* distances, Py_ssize_t n_rows, const ck_students* t, const void* n_observed,
                            void* scores) nogil
        void weigh_students(void* distances, Py_ssize_t n_rows, const ck_students* t, const void* n_observed,
                            const void* weights, double* sums) nogil

        void mark_non_binary(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, void* marks) nogil
        void add_to_scores(const void* column, Py_ssize_t n_rows, Py_ssize_t n_components, double least,
                           void* scores) nogil
        void sum_cells(const int32_t* cells, Py_ssize_t n_rows, Py_ssize_t n_features, const void* table,
                       Py_ssize_t width, Py_ssize_t n_components, void* rows) nogil
        void add_to_cells(const int32_t* cells, Py_ssize_t n_rows, Py_ssize_t n_features, const void* rows,
                          Py_ssize_t n_components, Py_ssize_t width, void* table) nogil
        void split_observed(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, double slope, bint missing_ok,
                            void* out) nogil
        void locate_cells(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, const void* columns,
                          int32_t* cells, Py_ssize_t ahead) nogil
        void sum_small_tables(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, const void* columns,
                              const void* tables, const void* constants, Py_ssize_t n_components, void* work,
                              void* scores, Py_ssize_t ahead) nogil
        void sum_small_counts(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, const void* table,
                              void* sums) nogil

        Py_ssize_t recursion_work_size(Py_ssize_t width) nogil
        void shift_scores(double* scores, Py_ssize_t n_rows, Py_ssize_t n_states, double* peaks) nogil
        void find_ratios(const double* logs, Py_ssize_t n, double* ratios) nogil
        Py_ssize_t forward_scaled(const ck_chain* chain, const double* ratios, Py_ssize_t n_steps, ck_belief* belief,
                                  double* rows, double* work) nogil
        Py_ssize_t forward_in_logs(const ck_chain* chain, const double* logs, Py_ssize_t n_steps, ck_belief* belief,
                                   double* rows, double* work) nogil
        void smooth_scaled(const ck_chain* chain, double* rows, Py_ssize_t n_steps, double* gamma, double* pairs,
                           double* work) nogil
        void smooth_in_logs(const ck_chain* chain, double* rows, Py_ssize_t n_steps, double* gamma, double* counts,
                            double* work) nogil
        void viterbi(const ck_chain* chain, const double* logs, Py_ssize_t n_steps, ck_belief* belief,
                     uint16_t* pointers) nogil

        double glm_likelihood(ck_glm_family family, const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features,
                              const double* coefficients, void* work, double* gradient, Py_ssize_t ahead) nogil

        double add_slopes(const void* tile, Py_ssize_t n_rows, Py_ssize_t n_features, const void* targets,
                          const void* weights, const double* centre, const double* planes, void* work, double* sums,
                          Py_ssize_t ahead) nogil
        bint score_shares(ck_block shares, Py_ssize_t n_points, Py_ssize_t n_shares, const double* powers,
                          const double* scales, double constant, double tolerance, double* scores) nogil

        void contract(const ck_contraction* contraction, ck_semiring semiring) nogil

    ctypedef struct ck_operand:
        const double* data
        bint varies, is_int64

    ctypedef struct ck_formulas:
        const char* name(int formula) nogil
        double nanoseconds(int formula) nogil
        void evaluate(int formula, const ck_operand* operands, Py_ssize_t n, double* out) nogil

        void look_up(const double* table, Py_ssize_t length, double start, bint whole_only, ck_operand x,
                     Py_ssize_t n, double* out) nogil
        void look_up_integers(const double* table, Py_ssize_t length, int64_t start, ck_block x, Py_ssize_t n,
                              double* out) nogil
        double sum(const double* x, const double* weights, Py_ssize_t n, bint of_squares) nogil
        void find_extremes(const double* x, Py_ssize_t n, double* least_and_greatest) nogil
        void accumulate(ck_operand x, Py_ssize_t n, bint resume, double* sums) nogil
        void mark_misses(const double* sums, ck_operand expected, double tolerance, double mark, Py_ssize_t n,
                         double* results) nogil
        void sum_probabilities(const double* p, Py_ssize_t n_rows, Py_ssize_t n_classes, double* sums) nogil
        bint to_counts(const double* x, Py_ssize_t n, int64_t* out) nogil

        int sampler_named(const char* family) nogil
        bint draw(int sampler, const uint64_t* key, uint64_t block, const ck_operand* operands, Py_ssize_t n,
                  double* out) nogil

    ctypedef struct ck_isa:
        const char* name
        const ck_kernels* f32
        const ck_kernels* f64
        const ck_formulas* formulas

    int ck_usable_isas(ck_isa* isas)


ctypedef fused real:
    float
    double


cdef inline Py_ssize_t ceil_div(Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    return (n + step - 1) // step


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    return ceil_div(n, step) * step


cdef inline ck_values plain_values(const void* data, Py_ssize_t itemsize) noexcept nogil:
    """Adjacent floats."""
    return ck_values(<const char*>data, itemsize, CK_FLOAT32 if itemsize == 4 else CK_FLOAT64)
