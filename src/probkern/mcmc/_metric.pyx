"""The linear map S from coordinates in which the target is about standard normal."""
cimport cython

import numpy as np


@cython.final
cdef class Metric:
    """S = diag(scales) (I + U diag(stretches - 1) U'), where the `directions` U (dim, rank) are orthonormal."""

    def __cinit__(self, scales, directions, stretches):
        self.dim, self.rank = directions.shape
        if scales.shape != (self.dim,) or stretches.shape != (self.rank,):
            raise ValueError("Expected a scale per coordinate, and a stretch per direction.")
        self.scales, self.right = np.array(scales, np.float64), np.array(directions.T, np.float64, order="C")
        self.left = np.array((directions * (stretches - 1)).T, np.float64, order="C")
        self.inverse_left = np.array((directions * (1 / stretches - 1)).T, np.float64, order="C")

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
    cdef Py_ssize_t i, k, d = metric.dim
    cdef const double* row
    cdef double a, b, c, e, share
    for k in range(metric.rank):
        row, a, b, c, e = &metric.right[k, 0], 0, 0, 0, 0
        for i in range(0, d - 3, 4):
            a, b = a + row[i] * x[i], b + row[i + 1] * x[i + 1]
            c, e = c + row[i + 2] * x[i + 2], e + row[i + 3] * x[i + 3]
        for i in range(d & ~3, d):
            a += row[i] * x[i]
        shares[k] = (a + c) + (b + e)
    for k in range(metric.rank):
        row, share = left + k * d, shares[k]
        for i in range(d):
            x[i] += share * row[i]
