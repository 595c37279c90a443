"""The linear map S from coordinates in which the target is about standard normal."""
cimport cython

from libc.string cimport memcpy, memset

from probkern._core._dispatch cimport kernels_for
from probkern._core.ckernels cimport ck_block, ck_shape

import numpy as np


@cython.final
cdef class Metric:
    """S = diag(scales) (I + U diag(stretches - 1) U'), where the `directions` U (dim, rank) are orthonormal."""

    def __cinit__(self, scales, directions, stretches):
        self.dim, self.rank = directions.shape
        if scales.shape != (self.dim,) or stretches.shape != (self.rank,):
            raise ValueError("Expected a scale per coordinate, and a stretch per direction.")
        self.scales, self.right = np.array(scales, np.float64), np.array(directions, np.float64, order="C")
        lefts = [(directions * (each - 1)).T for each in (stretches, 1 / stretches)]
        if 2 * self.rank > self.dim:  # one square then costs less than two factors
            lefts, self.right = [np.einsum("ir,rj->ij", directions, left) for left in lefts], None
        self.left, self.inverse_left = [np.array(left, np.float64, order="C") for left in lefts]

    cdef void stretch(self, const double* z, double* x, double* work) noexcept nogil:
        """x = S z. `work` has a value per coordinate."""
        cdef Py_ssize_t i
        for i in range(self.dim):
            x[i] = z[i]
        add_low_rank(self, &self.left[0, 0], x, work)
        for i in range(self.dim):
            x[i] *= self.scales[i]

    cdef void shrink(self, double* x, double* work) noexcept nogil:
        """The inverse, in place."""
        cdef Py_ssize_t i
        for i in range(self.dim):
            x[i] /= self.scales[i]
        add_low_rank(self, &self.inverse_left[0, 0], x, work)

    cdef void pull_back(self, const double* gradient, double* force, double* work) noexcept nogil:
        """force = S' gradient"""
        cdef Py_ssize_t i
        for i in range(self.dim):
            force[i] = gradient[i] * self.scales[i]
        add_low_rank(self, &self.left[0, 0], force, work)


cdef inline void add_low_rank(Metric metric, const double* left, double* x, double* shares) noexcept nogil:
    if metric.right is None:
        memcpy(shares, x, metric.dim * sizeof(double))
        add_combination(shares, metric.dim, left, metric.dim, x)
    elif metric.rank:
        memset(shares, 0, metric.rank * sizeof(double))
        add_combination(x, metric.dim, &metric.right[0, 0], metric.rank, shares)
        add_combination(shares, metric.rank, left, metric.dim, x)


cdef inline void add_combination(double* factors, Py_ssize_t n_rows, const double* rows, Py_ssize_t width,
                                 double* out) noexcept nogil:
    kernels_for(8).add_matrix_product(ck_shape(1, n_rows, width), ck_block(factors, 0), ck_block(<void*>rows, width),
                                      ck_block(out, 0))
