"""The Dirichlet's log density at the points that need no care."""
cimport cython
cimport numpy as cnp

from probkern._core._arrays cimport doubles, packed
from probkern._core._dispatch cimport kernels_for
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile

cnp.import_array()


@cython.final
cdef class LogShares(Scorer):
    """constant + powers . log(x * scales). It is finite only for positive shares that sum to 1 within the tolerance.

    The scales bring typical shares near 1, so that the terms are small and do not cancel.
    """

    cdef cnp.ndarray powers, scales
    cdef double constant, tolerance

    def __cinit__(self, powers, scales, double constant, double tolerance):
        self.powers, self.scales = packed(powers, 1), packed(scales.reshape(len(powers)), 1)
        self.kernels, self.n_components, self.n_features = kernels_for(8), 1, len(powers)
        self.constant, self.tolerance = constant, tolerance
        self.is_discrete, self.row_nanoseconds = True, 0.3 * len(powers)

    cdef void score(self, Tile* tile) noexcept nogil:
        self.kernels.score_shares(tile.x, tile.n_rows, self.n_features, doubles(self.powers), doubles(self.scales),
                                  self.constant, self.tolerance, tile.scores, tile.ahead)
