/* Gathers the kernels for the instruction set and float type that a file in isa/ names. */
#include "contraction.h"
#include "convert.h"
#include "discrete.h"
#include "distance.h"
#include "dots.h"
#include "elementwise.h"
#include "gaussian.h"
#include "incomplete_rows.h"
#include "least_squares.h"
#include "linear.h"
#include "logsumexp.h"
#include "moments.h"
#include "posterior.h"
#include "student.h"
#include "tile.h"
#if REAL_BITS == 64
#include "glm.h"
#include "heteroscedastic.h"
#include "product.h"
#include "recursions.h"
#include "shares.h"
#endif

const ck_kernels KERNEL_TABLE = {
    .itemsize = sizeof(real),
    .panel_rows = PANEL_ROWS,
    .register_table = 1 << TABLE_BITS,
    .exp = exp_array,
    .log = log_array,
    .convert = convert,
    .load_rows = load_rows,
    .load_columns = load_columns,
    .store_rows = store_rows,
    .standardize = standardize,
    .sum_exp = sum_exp,
    .log_of_sums = log_of_sums,
    .normalize = normalize,
    .packed_size = packed_size,
    .pack_gaussian = pack_gaussian,
    .score_gaussians = score_gaussians,
    .whiten = whiten,
    .apply_linear = apply_linear,
    .add_weighted_sums = add_weighted_sums,
    .dot_columns = dot_columns,
    .dot_rows = dot_rows,
    .absorb_rows = absorb_rows,
    .seeding_costs = seeding_costs,
    .score_distances = score_distances,
    .nearest_centres = nearest_centres,
    .find_leads = find_leads,
    .all_finite = all_finite,
    .weighted_sum = weighted_sum,
    .best_scores = best_scores,
    .posterior = posterior,
    .moments_work_size = moments_work_size,
    .add_moments = add_moments,
    .add_joint_moments = add_joint_moments,
    .incomplete_work_size = incomplete_work_size,
    .score_marginals = score_marginals,
    .add_expected_moments = add_expected_moments,
    .impute = impute,
    .sort_by_gaps = sort_by_gaps,
    .score_students = score_students,
    .weigh_students = weigh_students,
    .mark_non_binary = mark_non_binary,
    .add_to_scores = add_to_scores,
    .sum_cells = sum_cells,
    .add_to_cells = add_to_cells,
    .split_observed = split_observed,
    .locate_cells = locate_cells,
    .sum_small_tables = sum_small_tables,
    .sum_small_counts = sum_small_counts,
#if REAL_BITS == 64
    .recursion_work_size = recursion_work_size,
    .shift_scores = shift_scores,
    .find_ratios = find_ratios,
    .forward_scaled = forward_scaled,
    .forward_in_logs = forward_in_logs,
    .smooth_scaled = smooth_scaled,
    .smooth_in_logs = smooth_in_logs,
    .viterbi = viterbi,
    .glm_likelihood = glm_likelihood,
    .add_slopes = add_slopes,
    .score_shares = score_shares,
    .add_matrix_product = add_matrix_product,
#endif
    .contract = contract,
};
