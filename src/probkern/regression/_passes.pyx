"""Passes over features and targets together."""
cimport cython

from probkern._core._affine cimport Affine
from probkern._core._rows cimport Rows
from probkern._core._tiles cimport Tile, TileJob
from probkern._core.ckernels cimport ck_kernels, round_up

import numpy as np


def squared_errors(Rows features not None, Rows targets not None, Affine line not None):
    """Each target's weighted sum of squared errors, on the rows' weight scale."""
    cdef SquaredErrors job = SquaredErrors.__new__(SquaredErrors)
    cdef Py_ssize_t k = line.n_components
    if line.kernels.itemsize != 8 or line.n_features != features.n_features or targets.n_features != k:
        raise ValueError("Expected a float64 map from these features to these targets.")
    job.line, job.zeros = line, np.zeros(k)
    moments = job.new_totals(1 + 2 * k)
    job.pair(features, targets, line.kernels, k, k, line.row_nanoseconds + k)
    job.skips_features = line.suits_dots(features) and not features.has_zero_weights
    job.run()
    return moments[1 + k:]


cdef class PairedJob(TileJob):
    """A weighted job that loads the rows' targets too. Where some rows have no weight, both must know it."""

    cdef int pair(self, Rows features, Rows targets, const ck_kernels* kernels, Py_ssize_t n_scores,
                  Py_ssize_t widest, double row_nanoseconds) except -1:
        if targets.n_rows != features.n_rows:
            raise ValueError("Expected a target for each row.")
        self.targets = targets
        self.plan(features, kernels, n_scores, row_nanoseconds, True, True)
        self.y_offset = self.reserve_tile(targets.n_features)
        self.spare_offset = self.reserve(kernels.moments_work_size(self.tile_rows, widest) * kernels.itemsize)
        return 0

    cdef Py_ssize_t reserve_tile(self, Py_ssize_t n_columns) noexcept:
        return self.reserve(n_columns * self.tile_rows * self.kernels.itemsize)

    cdef char* scratch(self, Tile* tile, Py_ssize_t offset) noexcept nogil:
        return <char*>tile.own_x - self.offsets[0] + offset

    cdef void load(self, Tile* tile) noexcept nogil:
        cdef char* y = self.scratch(tile, self.y_offset)
        cdef char* spare = self.scratch(tile, self.spare_offset)
        TileJob.load(self, tile)
        self.targets.load(self.kernels, tile.start, tile.n_rows, y, spare)
        if self.rows.has_zero_weights:
            self.targets.replace_weightless(self.kernels, tile.n_rows, tile.weights, y, spare)


@cython.final
cdef class SquaredErrors(PairedJob):
    cdef Affine line
    cdef double[::1] zeros

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        cdef const double* y = <double*>self.scratch(tile, self.y_offset)
        cdef double* errors = <double*>tile.scores
        cdef Py_ssize_t i, k = self.line.n_components
        cdef Py_ssize_t n_padded = round_up(tile.n_rows, self.kernels.panel_rows)
        if self.skips_features:
            self.line.dots(self.rows, tile.start, tile.n_rows, <char*>tile.work, errors)
            for i in range(tile.n_rows, n_padded):
                errors[i] = y[i]
        else:
            self.line.score(tile)
        for i in range(n_padded * k):
            errors[i] -= y[i]
        self.kernels.add_moments(errors, tile.n_rows, k, True, tile.weights, &self.zeros[0], 1,
                                 self.scratch(tile, self.spare_offset), sums)
