"""The E step and the sums of the M step, fused per tile."""
cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from probkern._core._moments cimport Accumulator
from probkern._core._rows cimport Rows, tile_offset
from probkern._core._scoring cimport Scorer, ScoringJob
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport real


def expect(Rows rows not None, Scorer scorer not None, Accumulator accumulator not None):
    """The statistics under the responsibilities, and after them the weighted sum of the log likelihoods."""
    if (accumulator.kernels.itemsize != scorer.kernels.itemsize
            or accumulator.kernels.panel_rows != scorer.kernels.panel_rows
            or (accumulator.n_components, accumulator.n_features) != (scorer.n_components, scorer.n_features)):
        raise ValueError("The scorer and the accumulator are for different tiles.")
    cdef Expectation job = Expectation.__new__(Expectation)
    job.accumulator, job.extra_work, job.may_regroup = accumulator, accumulator.extra_work, True
    totals = job.new_totals(1 + accumulator.n_statistics)
    job.prepare(scorer, rows, accumulator.row_nanoseconds, True, True)
    job.finish(True)
    return totals


@cython.final
cdef class Expectation(ScoringJob):
    cdef Accumulator accumulator

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        # Responsibilities too small to change a sum become zero, and the accumulator skips them.
        self.find_posterior(tile, self.negligible(), tile.weights)
        sums[self.n_totals - 1] += self.kernels.weighted_sum(tile.values, tile.weights, tile.n_rows)
        self.accumulator.add(tile, tile.scores, sums)


@cython.final
cdef class Labelled(Scorer):
    """Rules out all components but its own for each row whose label is not negative."""

    cdef Scorer scorer
    cdef const int32_t[::1] labels

    def __cinit__(self, Scorer scorer not None, const int32_t[::1] labels not None):
        self.scorer, self.labels, self.kernels = scorer, labels, scorer.kernels
        self.n_components, self.n_features = scorer.n_components, scorer.n_features
        self.row_nanoseconds, self.extra_work = scorer.row_nanoseconds + 1, scorer.extra_work
        self.marginalizes, self.is_discrete = scorer.marginalizes, scorer.is_discrete

    cdef void score(self, Tile* tile) noexcept nogil:
        self.scorer.score(tile)
        if self.kernels.itemsize == 4:
            rule_out(self, tile, <float*>tile.scores)
        else:
            rule_out(self, tile, <double*>tile.scores)

    def require_valid(self, Rows rows not None):
        self.scorer.require_valid(rows)


cdef void rule_out(Labelled scorer, Tile* tile, real* scores) noexcept nogil:
    cdef Py_ssize_t r, k, label, step = scorer.kernels.panel_rows
    cdef real* row
    for r in range(min(tile.n_rows, scorer.labels.shape[0] - tile.start)):
        label = scorer.labels[tile.start + r]
        if label >= 0:
            row = scores + tile_offset(scorer.kernels, r, 0, scorer.n_components)
            for k in range(scorer.n_components):
                if k != label:
                    row[k * step] -= INFINITY  # a NaN stays
