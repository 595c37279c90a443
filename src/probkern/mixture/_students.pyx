"""Multivariate t components, on top of the Gaussians that share their locations and shapes."""
cimport cython

from probkern._core._moments cimport Accumulator, Moments
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport ck_students, round_up
from probkern.mixture._incomplete cimport Marginals, kept_as_table


@cython.final
cdef class StudentScorer(Scorer):
    """`gaussians` is `Marginals`, or a scorer whose constants are zero. ckernels.h describes the rest.

    It leaves the Gaussians' distances in the tile's memo.
    """

    cdef readonly Scorer gaussians
    cdef ck_students students
    cdef list arrays

    def __cinit__(self, Scorer gaussians not None, dfs, gaussian_peaks, peak_gains, digamma_gaps):
        self.gaussians, self.kernels, self.arrays = gaussians, gaussians.kernels, []
        self.n_components, self.n_features = k, d = gaussians.n_components, gaussians.n_features
        self.marginalizes, self.extra_work = isinstance(gaussians, Marginals), gaussians.extra_work
        self.sorts_by_gaps = gaussians.sorts_by_gaps
        self.row_nanoseconds = gaussians.row_nanoseconds + 0.3 * k
        self.students = ck_students(d, k, self.keep(dfs.reshape(k)), self.keep(gaussian_peaks.reshape(k)),
                                    self.keep(peak_gains.reshape(k, d + 1)), self.keep(digamma_gaps.reshape(k, d + 1)))

    cdef const void* keep(self, values) except NULL:
        return kept_as_table(values, self.kernels, self.arrays)

    cdef void* n_observed(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t column = round_up(tile.n_rows, self.kernels.panel_rows) * self.kernels.itemsize
        return <char*>tile.memo + self.n_components * column if self.marginalizes else NULL

    cdef void score(self, Tile* tile) noexcept nogil:
        cdef Tile distances = tile[0]
        distances.scores = tile.memo
        if self.marginalizes:
            self.kernels.score_marginals(tile.x, tile.n_rows, &(<Marginals>self.gaussians).gaussians, tile.work,
                                         tile.scores, tile.memo, self.n_observed(tile))
        else:
            self.gaussians.score(&distances)
        self.kernels.score_students(tile.memo, tile.n_rows, &self.students, self.n_observed(tile), tile.scores)


@cython.final
cdef class StudentSums(Accumulator):
    """Per component, its weight and the weighted E (u - 1 - log u). Then `moments`, with rows weighed by E u too."""

    cdef StudentScorer scorer
    cdef Moments moments

    def __cinit__(self, StudentScorer scorer not None, Moments moments not None):
        if moments.kernels != scorer.kernels or moments.n_components != scorer.n_components:
            raise ValueError("Expected moments for the scorer's components.")
        self.scorer, self.moments, self.kernels = scorer, moments, moments.kernels
        self.n_components, self.n_features = moments.n_components, moments.n_features
        self.n_statistics, self.extra_work = 2 * self.n_components + moments.n_statistics, moments.extra_work
        self.row_nanoseconds = moments.row_nanoseconds + 0.3 * self.n_components

    cdef void add(self, Tile* tile, const void* weights, double* statistics) noexcept nogil:
        self.kernels.weigh_students(tile.memo, tile.n_rows, &self.scorer.students, self.scorer.n_observed(tile),
                                    weights, statistics)
        self.moments.add_reweighted(tile, tile.memo, weights, statistics + 2 * self.n_components)
