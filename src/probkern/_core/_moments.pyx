"""Weighted means and covariances, from sums about a centre near each mean."""
cimport cython
cimport numpy as cnp

from probkern._core._dispatch cimport dtype_of, kernels_for
from probkern._core._rebuilt cimport Rebuilt
from probkern._core._rows cimport Rows
from probkern._core._tiles cimport Tile, TileJob
from probkern._core.ckernels cimport real

import numpy as np

cnp.import_array()


cdef class Accumulator(Rebuilt):
    """Adds weighted tiles to the statistics of some components. Statistics merge by addition."""

    cdef void add(self, Tile* tile, const void* weights, double* statistics) noexcept nogil:
        """`weights` is a tile with a column per component."""


cdef class Moments(Accumulator):
    """First and second moments about `centres`, (n_components, n_features)."""

    def __cinit__(self, centres, bint diagonal, Py_ssize_t itemsize, *for_subclasses):
        self.kernels, self.diagonal = kernels_for(itemsize), diagonal
        self.centres = np.ascontiguousarray(centres, dtype_of(self.kernels))
        self.centre_data = cnp.PyArray_DATA(self.centres)
        self.n_components, self.n_features = (<object>self.centres).shape
        cdef Py_ssize_t d = self.n_features
        self.n_statistics = self.n_components * (1 + d + (d if diagonal else d * d))
        self.row_nanoseconds = 0.01 * self.n_statistics

    cdef void add(self, Tile* tile, const void* weights, double* statistics) noexcept nogil:
        self.add_reweighted(tile, weights, weights, statistics)

    cdef void add_reweighted(self, Tile* tile, const void* weights, const void* responsibilities,
                             double* statistics) noexcept nogil:
        """For weights other than the responsibilities, which only the moments of missing cells still need."""
        self.kernels.add_moments(tile.x, tile.n_rows, self.n_features, self.diagonal, weights, self.centre_data,
                                 self.n_components, tile.work, statistics)

    def finish(self, cnp.ndarray statistics not None):
        """Return each component's weight, mean and covariance (or variances), and the drift.

        The drift is the largest squared distance of a mean from its centre, in variances: the
        factor by which cancellation has magnified rounding errors. A component without weight
        keeps its centre and has no variance.
        """
        if not (cnp.PyArray_ISCARRAY_RO(statistics) and cnp.PyArray_TYPE(statistics) == cnp.NPY_DOUBLE
                and cnp.PyArray_SIZE(statistics) == self.n_statistics):
            raise ValueError("These are not the statistics of these moments.")
        cdef Py_ssize_t k, d = self.n_features, n_second = d if self.diagonal else d * d
        cdef cnp.npy_intp[3] shape = [self.n_components, d, d]
        cdef cnp.ndarray weights = cnp.PyArray_EMPTY(1, shape, cnp.NPY_DOUBLE, 0)
        cdef cnp.ndarray means = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        cdef cnp.ndarray covariances = cnp.PyArray_EMPTY(3 - self.diagonal, shape, cnp.NPY_DOUBLE, 0)
        cdef const double* sums
        cdef double* mean
        cdef double drift = 0
        for k in range(self.n_components):
            sums = <double*>cnp.PyArray_DATA(statistics) + k * (1 + d + n_second)
            mean = <double*>cnp.PyArray_DATA(means) + k * d
            (<double*>cnp.PyArray_DATA(weights))[k] = sums[0]
            drift = max(drift, centre_moments(sums, d, self.diagonal, mean,
                                              <double*>cnp.PyArray_DATA(covariances) + k * n_second))
            if self.kernels.itemsize == 4:
                add_to(mean, <float*>self.centre_data + k * d, d)
            else:
                add_to(mean, <double*>self.centre_data + k * d, d)
        return weights, means, covariances, drift

    def sums(self, Rows rows not None):
        """The statistics of one component that has all the rows."""
        if self.n_components != 1 or rows.n_features != self.n_features:
            raise ValueError("Expected one centre, as wide as the rows.")
        cdef AllRows job = AllRows.__new__(AllRows)
        job.moments = self
        statistics = job.new_totals(self.n_statistics)
        job.plan(rows, self.kernels, 1, self.row_nanoseconds, True, True)
        if not self.diagonal:
            job.shorten_for_products(self.n_features)
        job.run()
        return statistics


cdef inline void add_to(double* totals, const real* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        totals[i] += values[i]


cdef double centre_moments(const double* sums, Py_ssize_t d, bint diagonal, double* shift,
                           double* covariance) noexcept nogil:
    """Set the mean's shift from the centre and the covariance about the mean. Returns the drift."""
    cdef const double* second = sums + 1 + d
    cdef double weight = sums[0] if sums[0] != 0 else 1, variance, drift = 0
    cdef Py_ssize_t i, j, at
    for i in range(d):
        shift[i] = sums[1 + i] / weight
        at = i if diagonal else i * d + i
        variance = second[at] / weight - shift[i] * shift[i]
        covariance[at] = variance = 0 if variance < 0 else variance
        if shift[i] * shift[i] > drift * variance:
            drift = shift[i] * shift[i] / variance
        for j in range(0 if diagonal else i):
            covariance[i * d + j] = covariance[j * d + i] = second[i * d + j] / weight - shift[i] * shift[j]
    return drift


@cython.final
cdef class AllRows(TileJob):
    cdef Moments moments

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        if self.moments.diagonal:
            self.moments.add(tile, tile.weights, sums)
        else:
            self.kernels.add_joint_moments(tile.x, tile.n_rows, self.rows.n_features, NULL, 0, tile.weights,
                                           self.moments.centre_data, tile.work, sums, tile.ahead)
