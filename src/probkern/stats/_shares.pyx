"""The Dirichlet's log density at the points that need no care."""
cimport cython
from libc.math cimport NAN

from probkern._core._affine cimport Affine
from probkern._core._dispatch cimport current_formulas
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport ck_operand, round_up

import numpy as np


@cython.final
cdef class LogShares(Scorer):
    """constant + powers . log(x * scales). It is finite only for positive shares that sum to 1 within the tolerance.

    The scales bring typical shares near 1, so that the terms are small and do not cancel.
    """

    cdef Affine weighted, total
    cdef const double[::1] zeros, scales
    cdef double tolerance

    def __cinit__(self, powers, scales, double constant, double tolerance):
        self.zeros, self.scales = np.zeros(len(powers)), np.reshape(scales, len(powers))
        self.weighted = Affine(np.atleast_2d(powers), np.array([constant]), None, 8)
        self.total = Affine(np.ones((1, len(powers))), np.zeros(1), None, 8)
        self.kernels, self.n_components, self.n_features = self.total.kernels, 1, len(powers)
        self.tolerance, self.is_discrete, self.row_nanoseconds = tolerance, True, 0.4 * len(powers)

    cdef void score(self, Tile* tile) noexcept nogil:
        cdef double one = 1
        self.total.apply(tile.x, tile.n_rows, tile.memo, tile.ahead)
        self.kernels.standardize(tile.x, tile.n_rows, self.n_features, &self.zeros[0], &self.scales[0], tile.work)
        self.kernels.log(tile.work, round_up(tile.n_rows, self.kernels.panel_rows) * self.n_features, tile.work)
        self.weighted.apply(tile.work, tile.n_rows, tile.scores, 0)
        current_formulas().mark_misses(<double*>tile.memo, ck_operand(&one, False, False), self.tolerance, NAN,
                                       tile.n_rows, <double*>tile.scores)
