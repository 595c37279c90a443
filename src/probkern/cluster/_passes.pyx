"""The passes over rows that choose centres and judge them."""
cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from probkern._core._dispatch cimport dtype_of
from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer, ScoringJob
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport real
from probkern.cluster._centres cimport Centres

import numpy as np

cnp.import_array()

cdef enum:
    PADDING = 64  # the most rows in a panel
    DRAW_BLOCK = 64


def new_costs(Py_ssize_t n_rows, Py_ssize_t itemsize):
    """Each row's cost with no centre yet, and room for the last panel."""
    return np.full(n_rows + PADDING, np.inf, np.float32 if itemsize == 4 else np.float64)


def total_costs(Scorer centres not None, Rows rows not None, cnp.ndarray costs not None, bint keep):
    """The total cost that each centre would leave. With `keep`, `costs` takes them all on."""
    if not (cnp.PyArray_ISCARRAY(costs) and costs.dtype == dtype_of(centres.kernels)
            and cnp.PyArray_SIZE(costs) == rows.n_rows + PADDING):
        raise ValueError("costs must come from new_costs.")
    cdef Costs job = Costs.__new__(Costs)
    job.costs, job.keep = cnp.PyArray_BYTES(costs), keep
    totals = job.new_totals(centres.n_components)
    job.prepare(centres, rows, 0, True, False)
    job.run()
    return totals


@cython.final
cdef class Costs(ScoringJob):
    cdef char* costs
    cdef bint keep

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        self.scorer.score(tile)
        self.kernels.seeding_costs(tile.scores, tile.n_rows, self.scorer.n_components, tile.weights,
                                   self.costs + tile.start * self.kernels.itemsize, self.keep, sums)


def locate(const real[::1] masses, const double[::1] positions):
    """The index at which the running sum of `masses` passes each of the ascending `positions`."""
    cdef Py_ssize_t[::1] found = np.empty(positions.shape[0], np.intp)
    cdef Py_ssize_t n = masses.shape[0], i = 0, p, last
    cdef double passed = 0, block
    with nogil:
        for p in range(positions.shape[0]):
            while i < n:
                if i % DRAW_BLOCK == 0 and i + DRAW_BLOCK <= n:
                    block = block_sum(&masses[i])
                    if passed + block <= positions[p]:
                        passed, i = passed + block, i + DRAW_BLOCK
                        continue
                if passed + masses[i] > positions[p]:
                    break
                passed, i = passed + masses[i], i + 1
            last = min(i, n - 1)
            while last > 0 and masses[last] == 0:  # rounding took the position past the total
                last -= 1
            found[p] = last
    return found.base


cdef inline double block_sum(const real* masses) noexcept nogil:
    cdef real[8] sums
    cdef Py_ssize_t i, lane
    for lane in range(8):
        sums[lane] = masses[lane]
    for i in range(1, DRAW_BLOCK // 8):
        for lane in range(8):
            sums[lane] += masses[8 * i + lane]
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))


def survey(Centres centres not None, Rows rows not None, int32_t[::1] labels, bint with_utilities=False):
    """Set each row's label, if `labels` is given. Returns three rows: each cluster's weight, its inertia, and
    if asked, its utility: the inertia that removing its centre would add."""
    if labels is not None and labels.shape[0] != rows.n_rows:
        raise ValueError("Expected a label per row.")
    cdef Survey job = Survey.__new__(Survey)
    job.labels, job.with_utilities = NULL, with_utilities
    if labels is not None:
        job.labels = &labels[0]
    totals = job.new_totals(3 * centres.n_components)
    job.prepare(centres, rows, 1, True, False)
    job.finish(True)
    return totals.reshape(-1, 3).T


@cython.final
cdef class Survey(ScoringJob):
    cdef int32_t* labels
    cdef bint with_utilities

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        if self.with_utilities:
            (<Centres>self.scorer).pick_two(tile, tile.memo)
        else:
            self.find_best(tile)
        if self.labels != NULL:
            memcpy(self.labels + tile.start, tile.labels, tile.n_rows * sizeof(int32_t))
        if self.kernels.itemsize == 4:
            tally(tile, <float*>tile.values, self.with_utilities, sums)
        else:
            tally(tile, <double*>tile.values, self.with_utilities, sums)


cdef void tally(Tile* tile, const real* best, bint with_utilities, double* sums) noexcept nogil:
    cdef Py_ssize_t r
    cdef double weight
    cdef double* cluster
    for r in range(tile.n_rows):
        weight, cluster = (<real*>tile.weights)[r], sums + 3 * max(tile.labels[r], 0)
        cluster[0] += weight
        cluster[1] -= weight * best[r]
        if with_utilities:
            cluster[2] += weight * (best[r] - (<real*>tile.memo)[r])
