"""Scorers for the scale of each row's predictive distribution."""
cimport cython
from libc.math cimport sqrt

from probkern._core._affine cimport Affine
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport round_up

import numpy as np


@cython.final
cdef class LogLinear(Affine):
    """The exponential of an affine map."""

    cdef void score(self, Tile* tile) noexcept nogil:
        Affine.score(self, tile)
        self.kernels.exp(tile.scores, round_up(tile.n_rows, self.kernels.panel_rows) * self.n_components, tile.scores)


@cython.final
cdef class Widened(Scorer):
    """Each target's noise times sqrt(q), where `quadratic` scores -q / 2 in float64."""

    cdef Scorer quadratic
    cdef double[::1] noises

    def __cinit__(self, Scorer quadratic not None, noises):
        if quadratic.kernels.itemsize != 8 or quadratic.n_components != 1:
            raise ValueError("Expected a float64 scorer of one component.")
        self.quadratic, self.kernels, self.noises = quadratic, quadratic.kernels, np.array(noises, np.float64)
        self.n_features, self.n_components = quadratic.n_features, len(noises)
        self.row_nanoseconds = quadratic.row_nanoseconds + self.n_components

    cdef void score(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t p, k, r, panel = self.kernels.panel_rows, n_padded = round_up(tile.n_rows, panel)
        cdef double* roots = <double*>tile.values
        cdef double* out = <double*>tile.scores
        cdef double noise
        self.quadratic.score(tile)
        for r in range(n_padded):
            roots[r] = sqrt(-2 * out[r])
        for p in range(n_padded // panel):
            for k in range(self.n_components):
                noise = self.noises[k]
                for r in range(panel):
                    out[r] = noise * roots[p * panel + r]
                out += panel
