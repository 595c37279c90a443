"""The algebra on an R factor, whose few numbers would take NumPy longer to hand over than to compute."""
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, hypot, sqrt
from scipy.linalg.cython_lapack cimport dpotrf

from probkern._core._arrays cimport doubles, packed, packed_copy, zeros
from probkern._core._dispatch cimport current_formulas
from probkern._core._lapack cimport invert_triangle

import numpy as np

cnp.import_array()

cdef double MOST_INFLATION = 32


cpdef cnp.ndarray lengths(matrix):
    """The length of each column, even where its square would overflow or underflow."""
    cdef cnp.ndarray cells = packed(matrix, 2)
    cdef Py_ssize_t i, j, n_rows = cnp.PyArray_DIM(cells, 0), n = cnp.PyArray_DIM(cells, 1)
    cdef cnp.ndarray result = zeros(n)
    cdef const double* x = doubles(cells)
    cdef double* out = doubles(result)
    for i in range(n_rows):
        for j in range(n):
            out[j] += x[i * n + j] * x[i * n + j]
    for j in range(n):
        out[j] = root_of(out[j], x + j, n_rows, n)
    return result


cdef inline double length_of(const double* x, Py_ssize_t n) noexcept:
    return root_of(current_formulas().sum(x, NULL, n, True), x, n, 1)


cdef double root_of(double square, const double* x, Py_ssize_t n, Py_ssize_t step) noexcept:
    """Of a vector's square, or from the vector itself if that is out of range."""
    cdef Py_ssize_t i
    cdef double length = 0
    if 1e-250 < square < INFINITY:
        return sqrt(square)
    for i in range(n):
        length = hypot(length, x[i * step])
    return length


def factor_gram(cnp.ndarray gram not None, Py_ssize_t n_features):
    """The R factor of [1, X, y], from the upper triangle of R'R, which it overwrites. None if rounding would tell.

    This way magnifies rounding by a column's inflation, where QR does by its root. That is the column's square over
    that of its distance from the others: for a feature, from the rest of [1, X]. A target's touches only the residuals.
    """
    cdef int n = len(gram), failed = 0
    cdef Py_ssize_t i, j
    cdef cnp.ndarray squares = gram.diagonal().copy()
    dpotrf("L", &n, doubles(gram), &n, &failed)  # LAPACK reads by columns
    cdef cnp.ndarray inverse = cnp.PyArray_NewCopy(gram, cnp.NPY_CORDER)
    if failed or not invert_triangle(doubles(inverse), n, n, True):
        return None
    cdef const double* row = doubles(inverse)
    cdef double inflation
    for i in range(1, n):
        inflation = 0
        for j in range(i, n if i > n_features else n_features + 1):
            inflation += row[i * n + j] * row[i * n + j]
        if not inflation * doubles(squares)[i] <= MOST_INFLATION + (2 * n_features if i > n_features else 0):
            return None
    return gram


cpdef tuple solve_triangle(triangle, Py_ssize_t n_features):
    """With the triangle [[A, B], [0, C]], where A has a column per feature: the solution of A X = B, and 1 / A."""
    cdef cnp.ndarray whole = packed(triangle, 2)
    cdef Py_ssize_t i, j, target, d = n_features, n = cnp.PyArray_DIM(whole, 1), k = n - d
    if not 0 < d <= min(n, len(whole)):
        raise ValueError("Expected a row and a column for each feature.")
    cdef cnp.ndarray solution = zeros(d, k), inverse = zeros(d, d)
    cdef double* x = doubles(solution)
    cdef const double* row
    cdef double rest
    for i in reversed(range(d)):
        row = doubles(whole) + i * n
        for j in range(i, d):
            doubles(inverse)[i * d + j] = row[j]
        for target in range(k):
            rest = row[d + target]
            for j in range(i + 1, d):
                rest -= row[j] * x[j * k + target]
            x[i * k + target] = rest / row[i]
    if not invert_triangle(doubles(inverse), d, d, True):
        raise np.linalg.LinAlgError("Singular matrix")
    return solution, inverse


cpdef cnp.ndarray residual_lengths(triangle, coefficients, double divisor=1):
    """Of each target."""
    cdef cnp.ndarray whole = packed(triangle, 2), slopes = packed(coefficients, 2)
    cdef Py_ssize_t i, j, target, d = len(slopes), k = cnp.PyArray_DIM(slopes, 1)
    if cnp.PyArray_DIM(whole, 1) != d + k:
        raise ValueError("Expected a column for each feature and target.")
    cdef cnp.ndarray residuals = zeros(len(whole), k)
    cdef const double* row
    cdef double rest
    for i in range(len(whole)):
        row = doubles(whole) + i * (d + k)
        for target in range(k):
            rest = row[d + target]
            for j in range(i, d):
                rest -= row[j] * doubles(slopes)[j * k + target]
            doubles(residuals)[i * k + target] = rest / divisor
    return lengths(residuals)


def solve_if_regular(triangle, centre, Py_ssize_t n_features, double of_length, double of_centre, double tol):
    """Each feature's rounding error, and `solve_triangle` if the rank is surely full in those units, or else None.

    Frobenius norms bound the singular values, which as a rule settles the rank without them.
    """
    cdef cnp.ndarray whole = packed(triangle, 2), means = packed(centre, 1)
    cdef Py_ssize_t i, j, d = n_features, n = cnp.PyArray_DIM(whole, 1)
    if not 0 < d <= min(n, len(means)):
        raise ValueError("Expected a column and a centre for each feature.")
    cdef cnp.ndarray spans = lengths(whole), errors = zeros(d)
    cdef double* error = doubles(errors)
    cdef double size = 0, inverse_size = 0
    cdef bint may_be_regular = len(whole) >= d
    for j in range(d):
        error[j] = of_length * doubles(spans)[j] + of_centre * fabs(doubles(means)[j]) or 1
        size += (doubles(spans)[j] / error[j]) ** 2
        may_be_regular = may_be_regular and fabs(doubles(whole)[j * n + j]) > error[j]
    if not may_be_regular:
        return errors, None
    found = solve_triangle(whole, d)
    cdef const double* inverse = doubles(found[1])
    for i in range(d):
        for j in range(i, d):
            inverse_size += (inverse[i * d + j] * error[i]) ** 2
    return errors, found if sqrt(inverse_size) * max(1.0, tol * sqrt(size)) < 1 else None


def means_of(centre, triangle):
    """Of the rows whose `Summary` has this centre and triangle."""
    cdef cnp.ndarray means = packed_copy(centre, 1, 1), whole = packed(triangle, 2)
    cdef Py_ssize_t j, n = len(means)
    if len(whole) == 0 or cnp.PyArray_DIM(whole, 1) != n + 1:
        raise ValueError("Expected a column for the weight, and one for each mean.")
    for j in range(n):
        doubles(means)[j] += doubles(whole)[1 + j] / doubles(whole)[0]
    return means


def describe_plane(centre, double centre_error, coefficients, root, noises, bint is_one):
    """Each target's slopes and intercept, and their errors for its noise. `is_one` drops the axis of targets."""
    cdef cnp.ndarray middle = packed(centre, 1), given = packed(coefficients, 2), scales = packed(noises, 1)
    cdef cnp.ndarray roots = packed(root, 2)
    cdef Py_ssize_t i, j, d = len(given), k = cnp.PyArray_DIM(given, 1), rank = cnp.PyArray_DIM(roots, 1)
    if not (len(middle) == d + k and len(roots) == d and len(scales) == k and k >= 1 and (k == 1 or not is_one)):
        raise ValueError("Expected a centre for each feature and target, a root for each feature, and each noise.")
    cdef cnp.ndarray slopes = zeros(d) if is_one else zeros(k, d), slope_errors = zeros(d) if is_one else zeros(k, d)
    cdef cnp.ndarray intercepts = zeros(k), intercept_errors = zeros(k), parts = zeros(1 + rank)
    doubles(parts)[rank] = centre_error
    for j in range(d):
        for i in range(rank):
            doubles(parts)[i] += doubles(middle)[j] * doubles(roots)[j * rank + i]
    cdef double error = length_of(doubles(parts), 1 + rank), height
    for i in range(k):
        height = 0
        for j in range(d):
            doubles(slopes)[i * d + j] = doubles(given)[j * k + i]
            height += doubles(middle)[j] * doubles(given)[j * k + i]
        doubles(intercepts)[i] = doubles(middle)[d + i] - height
        doubles(intercept_errors)[i] = doubles(scales)[i] * error
    for j in range(d):
        error = length_of(doubles(roots) + j * rank, rank)
        for i in range(k):
            doubles(slope_errors)[i * d + j] = doubles(scales)[i] * error
    if is_one:
        return slopes, intercepts[0], slope_errors, intercept_errors[0]
    return slopes, intercepts, slope_errors, intercept_errors
