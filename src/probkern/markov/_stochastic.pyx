"""Matrices whose rows are distributions."""
cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from probkern._core._arrays cimport doubles, packed, packed_copy
from probkern._core._dispatch cimport current_formulas

cnp.import_array()

cdef double ROUNDING = 1e-14  # a row this close to a sum of 1 keeps its bits


cdef inline double sum_of(const double* row, Py_ssize_t n) noexcept nogil:
    """NaN if an entry is negative."""
    cdef double total
    current_formulas().sum_probabilities(row, 1, n, &total)
    return total


cdef inline void divide(double* row, Py_ssize_t n, double total) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n if total != 1 else 0):
        row[j] /= total


cpdef rescaled_copy(cnp.ndarray values, double tolerance):
    """With rows that sum to 1, or None if one is farther off than the tolerance, or is no distribution at all."""
    cdef cnp.ndarray given = packed(values, cnp.PyArray_NDIM(values))
    cdef cnp.ndarray copy = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(given), cnp.PyArray_DIMS(given), cnp.NPY_DOUBLE, 0)
    cdef Py_ssize_t i, n = cnp.PyArray_DIM(given, cnp.PyArray_NDIM(given) - 1)
    cdef double total
    for i in range(cnp.PyArray_SIZE(given) // n):
        memcpy(doubles(copy) + i * n, doubles(given) + i * n, n * sizeof(double))
        total = sum_of(doubles(given) + i * n, n)
        if not fabs(total - 1) <= tolerance:
            return None
        divide(doubles(copy) + i * n, n, total if fabs(total - 1) > ROUNDING else 1)
    return copy


def plain_transitions(values):
    """A copy of a square float64 array whose rows sum to 1 as they are, or None. It spares a small chain the rest."""
    if not (cnp.PyArray_CheckExact(values) and cnp.PyArray_TYPE(values) == cnp.NPY_DOUBLE
            and cnp.PyArray_NDIM(values) == 2 and 0 < cnp.PyArray_DIM(values, 0) == cnp.PyArray_DIM(values, 1)):
        return None
    return rescaled_copy(values, ROUNDING)


def posterior_means(counts, prior, bint stay):
    """Each row's shares of counts + prior, and the largest of their totals. An empty row is uniform, or will `stay`."""
    cdef cnp.ndarray shares = packed_copy(counts, 1, 2)
    cdef cnp.ndarray added = cnp.PyArray_FROMANY(prior, cnp.NPY_DOUBLE, 0, 2, cnp.NPY_ARRAY_CARRAY_RO)
    cdef Py_ssize_t i, j, size = cnp.PyArray_SIZE(shares), n = cnp.PyArray_DIM(shares, cnp.PyArray_NDIM(shares) - 1)
    if cnp.PyArray_SIZE(added) not in (1, size):
        raise ValueError("Expected one prior count, or one for each.")
    cdef Py_ssize_t step = cnp.PyArray_SIZE(added) > 1
    for i in range(size if step or doubles(added)[0] else 0):
        doubles(shares)[i] += doubles(added)[i * step]
    cdef double* row = doubles(shares)
    cdef double total, largest = 0
    for i in range(size // n):
        total = sum_of(row, n)
        largest = max(largest, total) if total < INFINITY else INFINITY
        for j in range(n if total == 0 else 0):
            row[j] = i == j if stay else 1.0 / n
        divide(row, n, total or 1)
        row += n
    return shares, largest
