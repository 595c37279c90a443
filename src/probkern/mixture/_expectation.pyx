"""The E step and the sums of the M step, fused per tile."""
cimport cython

from probkern._core._moments cimport Accumulator
from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer, ScoringJob
from probkern._core._tiles cimport Tile


def expect(Scorer scorer not None, Accumulator accumulator not None, Rows rows not None):
    """Return the weighted mean log likelihood, and the statistics under the responsibilities."""
    if (accumulator.kernels.itemsize != scorer.kernels.itemsize
            or accumulator.kernels.panel_rows != scorer.kernels.panel_rows
            or (accumulator.n_components, accumulator.n_features) != (scorer.n_components, scorer.n_features)):
        raise ValueError("The scorer and the accumulator are for different tiles.")
    cdef Expectation job = Expectation.__new__(Expectation)
    job.accumulator = accumulator
    totals = job.new_totals(1 + accumulator.n_statistics)
    job.prepare(scorer, rows, accumulator.row_nanoseconds, True, True)
    job.finish(True)
    return job.totals[0] / rows.total_weight, totals[1:]


@cython.final
cdef class Expectation(ScoringJob):
    cdef Accumulator accumulator

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        # Responsibilities too small to change a sum become zero, and the accumulator skips them.
        self.find_posterior(tile, self.negligible(), tile.weights)
        sums[0] += self.kernels.weighted_sum(tile.values, tile.weights, tile.n_rows)
        self.accumulator.add(tile, tile.scores, sums + 1)
