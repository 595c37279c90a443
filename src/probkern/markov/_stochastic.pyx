"""Matrices whose rows are distributions."""
cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from scipy.linalg.cython_blas cimport dgemm

from probkern._core._arrays cimport doubles, empty, packed, packed_square
from probkern._core._dispatch cimport current_formulas

cnp.import_array()


cdef inline double sum_of(const double* row, Py_ssize_t n) noexcept nogil:
    """NaN if an entry is negative."""
    cdef double total
    current_formulas().sum_probabilities(row, 1, n, &total)
    return total


cdef inline void divide(double* row, Py_ssize_t n, double total) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n if total != 1 else 0):
        row[j] /= total


cdef inline void even_out(double* row, Py_ssize_t n) noexcept nogil:
    """As `divide`, and quicker, for a sum that is 1 but for rounding."""
    cdef Py_ssize_t j
    cdef double excess = sum_of(row, n) - 1
    for j in range(n):
        row[j] -= excess * row[j]


def product(rows, matrix):
    """rows @ matrix, under a hold on the BLAS. Rows are rescaled, or each squaring would double their sums' errors."""
    cdef cnp.ndarray left = packed(rows, 2), right = packed_square(matrix)
    cdef int m = len(left), n = len(right)
    if cnp.PyArray_DIM(left, 1) != n:
        raise ValueError("Expected an entry for each state.")
    cdef cnp.ndarray result = empty((m, n), cnp.NPY_DOUBLE)
    cdef double* row = doubles(result)
    cdef double one = 1, zero = 0
    with nogil:
        dgemm("N", "N", &n, &m, &n, &one, doubles(right), &n, doubles(left), &n, &zero, row, &n)
        for _ in range(m):
            even_out(row, n)
            row += n
    return result


def rows_agree(matrix, double tolerance):
    """Whether each entry is within this share of the first in its column."""
    cdef cnp.ndarray square = packed_square(matrix)
    cdef const double* cells = doubles(square)
    cdef Py_ssize_t i, j, n = len(square)
    for i in range(1, n):
        for j in range(n):
            if not fabs(cells[i * n + j] - cells[j]) <= tolerance * cells[j]:
                return False
    return True


def rescale_rows(cnp.ndarray rows not None, double tolerance, double rounding):
    """Divide by their sums the rows that are off by more than `rounding`, unless one is no distribution at all."""
    if not (cnp.PyArray_ISCARRAY(rows) and cnp.PyArray_TYPE(rows) == cnp.NPY_DOUBLE and cnp.PyArray_NDIM(rows)):
        raise ValueError("Expected packed float64.")
    cdef Py_ssize_t i, size = cnp.PyArray_SIZE(rows), n = cnp.PyArray_DIM(rows, cnp.PyArray_NDIM(rows) - 1)
    cdef double total, worst = 0
    for i in range(size // n):
        total = fabs(sum_of(doubles(rows) + i * n, n) - 1)
        if not total <= tolerance:
            return False
        worst = max(worst, total)
    for i in range(size // n if worst > rounding else 0):
        total = sum_of(doubles(rows) + i * n, n)
        divide(doubles(rows) + i * n, n, total if fabs(total - 1) > rounding else 1)
    return True


def posterior_means(counts, prior, bint stay):
    """The shares of counts + prior in each row, or None if they overflow. An empty row is uniform, or will `stay`."""
    cdef cnp.ndarray shares = cnp.PyArray_FROMANY(counts, cnp.NPY_DOUBLE, 1, 2,
                                                  cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_ENSURECOPY)
    cdef cnp.ndarray added = cnp.PyArray_FROMANY(prior, cnp.NPY_DOUBLE, 0, 2, cnp.NPY_ARRAY_CARRAY_RO)
    cdef Py_ssize_t i, j, size = cnp.PyArray_SIZE(shares), n = cnp.PyArray_DIM(shares, cnp.PyArray_NDIM(shares) - 1)
    if cnp.PyArray_SIZE(added) not in (1, size):
        raise ValueError("Expected one prior count, or one for each.")
    cdef Py_ssize_t step = cnp.PyArray_SIZE(added) > 1
    for i in range(size if step or doubles(added)[0] else 0):
        doubles(shares)[i] += doubles(added)[i * step]
    cdef double* row = doubles(shares)
    cdef double total
    for i in range(size // n):
        total = sum_of(row, n)
        if not total < INFINITY:
            return None
        for j in range(n if total == 0 else 0):
            row[j] = i == j if stay else 1.0 / n
        divide(row, n, total or 1)
        row += n
    return shares
