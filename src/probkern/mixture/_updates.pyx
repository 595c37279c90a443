"""The arithmetic of an M step on its few parameters. In NumPy it would outlast a pass over thousands of rows."""
cimport numpy as cnp
from libc.math cimport M_PI, NAN, fabs, log, sqrt

from probkern._core._arrays cimport doubles, empty, packed, packed_copy, shape_of, zeros
from probkern._core._dispatch cimport current_formulas, kernels_for

cnp.import_array()


def log_of(probabilities):
    """Without a warning at zero."""
    cdef cnp.ndarray logs = packed_copy(probabilities, 0, 0)
    kernels_for(8).log(doubles(logs), cnp.PyArray_SIZE(logs), doubles(logs))
    return logs


def shares_of(counts):
    cdef cnp.ndarray given = packed(counts, 1), shares = zeros(len(given))
    cdef Py_ssize_t k
    cdef double total = current_formulas().sum(doubles(given), NULL, len(given), False)
    for k in range(len(given)):
        doubles(shares)[k] = doubles(given)[k] / total
    return shares


def first_off_simplex(cnp.ndarray values not None, double tolerance):
    """The flat index of the first row that is no distribution, or -1."""
    cdef cnp.ndarray rows = packed(values, max(1, cnp.PyArray_NDIM(values)))
    cdef Py_ssize_t i, n = cnp.PyArray_DIM(rows, cnp.PyArray_NDIM(rows) - 1)
    cdef double total
    for i in range(cnp.PyArray_SIZE(rows) // max(n, 1)):
        current_formulas().sum_probabilities(doubles(rows) + i * n, 1, n, &total)
        if not fabs(total - 1) <= tolerance:
            return i
    return -1


def posterior_mode(old, counts, concentrations, double weight_scale):
    """Of distributions along the last axis. Zeros stay zero, and one without counts stays as it was."""
    cdef cnp.ndarray modes = packed_copy(old, 1, 2), masses = packed_copy(counts, 1, 2)
    cdef cnp.ndarray priors = packed(concentrations, cnp.PyArray_NDIM(modes))
    if not (cnp.PyArray_SAMESHAPE(modes, masses) and cnp.PyArray_SAMESHAPE(modes, priors)):
        raise ValueError("Expected a count and a concentration for each probability.")
    cdef Py_ssize_t i, row, n = cnp.PyArray_DIM(modes, cnp.PyArray_NDIM(modes) - 1)
    cdef double* mass = doubles(masses)
    cdef double total
    for row in range(cnp.PyArray_SIZE(modes) // max(n, 1)):
        for i in range(row * n, (row + 1) * n):
            mass[i] += (doubles(priors)[i] - 1) * weight_scale
            mass[i] = 0 if mass[i] < 0 or not doubles(modes)[i] > 0 else mass[i]
        total = current_formulas().sum(mass + row * n, NULL, n, False)
        for i in range(row * n, (row + (total > 0)) * n):
            doubles(modes)[i] = mass[i] / total
    return modes


def best_ratios(successes, trials, old):
    """successes / trials for matrices (k, d), or the old value where there are no trials. `trials` may be (k, 1)."""
    cdef cnp.ndarray top = packed(successes, 2), bottom = packed(trials, 2)
    cdef cnp.ndarray ratios = packed_copy(old, 2, 2)
    cdef Py_ssize_t j, k, d = cnp.PyArray_DIM(top, 1), width = cnp.PyArray_DIM(bottom, 1)
    if not (cnp.PyArray_SAMESHAPE(top, ratios) and len(bottom) == len(top) and width in (1, d)):
        raise ValueError("Expected successes and trials for each parameter.")
    cdef double count
    for k in range(len(top)):
        for j in range(d):
            count = doubles(bottom)[k * width + j * (width > 1)]
            if count > 0:
                doubles(ratios)[k * d + j] = doubles(top)[k * d + j] / count
    return ratios


def kept_within(new, old, double floor, double ceiling):
    """The new values between floor and ceiling. An old 0 stays, and so does an old 1 under a ceiling of at most 1."""
    cdef cnp.ndarray result = packed_copy(new, 2, 2), before = packed(old, 2)
    if not cnp.PyArray_SAMESHAPE(result, before):
        raise ValueError("Expected an old value for each new one.")
    cdef double* values = doubles(result)
    cdef double was
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(result)):
        was = doubles(before)[i]
        if was == 0 or (was == 1 and ceiling <= 1):
            values[i] = was
        elif values[i] == values[i]:
            values[i] = min(max(values[i], floor), ceiling)
    return result


def with_ridge(cnp.ndarray stack not None, absolute, double relative):
    """A copy of a stack, (k, d) or (k, d, d), whose variance v in column j is v (1 + relative) + absolute[j]."""
    cdef cnp.ndarray added = packed(absolute, 1), result = packed_copy(stack, 2, 3)
    cdef Py_ssize_t j, k, d = len(added), is_square = cnp.PyArray_NDIM(result) == 3
    if not cnp.PyArray_DIM(result, 1) == cnp.PyArray_DIM(result, 1 + is_square) == d:
        raise ValueError("Expected a ridge for each column.")
    cdef double* variance
    for k in range(len(result)):
        variance = doubles(result) + k * (d * d if is_square else d)
        for j in range(d):
            variance[0] = variance[0] * (1 + relative) + doubles(added)[j]
            variance += 1 + d * is_square
    return result


def factor_variances(stack):
    """The whiteners (k, d) and the log determinants, which are NaN unless the variances are positive."""
    cdef cnp.ndarray variances = packed(stack, 2), whiteners = empty(shape_of(variances), cnp.NPY_DOUBLE)
    cdef Py_ssize_t j, k, d = cnp.PyArray_DIM(variances, 1)
    cdef cnp.ndarray log_dets = zeros(len(variances))
    cdef const double* row = doubles(variances)
    cdef double* out = doubles(whiteners)
    kernels_for(8).log(row, cnp.PyArray_SIZE(variances), out)
    for k in range(len(variances)):
        for j in range(d):
            doubles(log_dets)[k] += out[j] if row[j] > 0 else NAN
            out[j] = 1 / sqrt(row[j]) if row[j] > 0 else NAN
        row, out = row + d, out + d
    return whiteners, log_dets


def log_peaks(weights, log_dets, Py_ssize_t n_features):
    """Of weighted Gaussians. One log determinant may serve all."""
    cdef cnp.ndarray shares = packed(weights, 1), sizes = packed(log_dets, 1), peaks = zeros(len(shares))
    cdef Py_ssize_t k, step = len(sizes) > 1
    if len(sizes) not in (1, len(shares)):
        raise ValueError("Expected one log determinant, or one for each weight.")
    kernels_for(8).log(doubles(shares), len(shares), doubles(peaks))
    for k in range(len(shares)):
        doubles(peaks)[k] -= 0.5 * (doubles(sizes)[k * step] + n_features * log(2 * M_PI))
    return peaks
