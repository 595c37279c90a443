"""The passes over rows that k-means++ and Lloyd's algorithm make."""
cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t

from probkern._core._dispatch cimport dtype_of
from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer, ScoringJob
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport real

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


def assign(Scorer scorer not None, centres, Rows rows not None, cnp.ndarray labels not None):
    """Give each row to its nearest centre, in `labels`.

    Returns the inertia, the number of labels that changed, the number of empty clusters, and the
    clusters' means. An empty cluster keeps its centre.
    """
    cdef Py_ssize_t i, j, k = scorer.n_components, d = scorer.n_features, n_empty = 0
    cdef cnp.ndarray origins = np.ascontiguousarray(centres, dtype_of(scorer.kernels))
    if not (cnp.PyArray_ISCARRAY(labels) and cnp.PyArray_TYPE(labels) == cnp.NPY_INT32
            and cnp.PyArray_SIZE(labels) == rows.n_rows and cnp.PyArray_SIZE(origins) == k * d):
        raise ValueError("Expected the scorer's centres, and an int32 label per row.")
    cdef Assignment job = Assignment.__new__(Assignment)
    job.labels, job.origins = <int32_t*>cnp.PyArray_DATA(labels), cnp.PyArray_DATA(origins)
    _totals = job.new_totals(2 + k * (1 + d))
    job.prepare(scorer, rows, 1 + 0.3 * d, True, False)
    job.finish(True)

    cdef cnp.ndarray means = origins.astype(np.float64)
    cdef const double* sums
    for i in range(k):
        sums = job.totals + 2 + i * (1 + d)
        n_empty += sums[0] == 0
        for j in range(d if sums[0] else 0):
            (<double*>cnp.PyArray_DATA(means))[i * d + j] += sums[1 + j] / sums[0]
    return job.totals[0], job.totals[1], n_empty, means


@cython.final
cdef class Assignment(ScoringJob):
    cdef int32_t* labels
    cdef const void* origins

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        cdef int32_t* stored = self.labels + tile.start
        cdef const int32_t* found = tile.labels
        cdef Py_ssize_t r, n_rows = tile.n_rows
        cdef int32_t n_changed = 0
        self.find_best(tile)
        if self.saw_nonfinite:  # a label may be -1
            return
        for r in range(n_rows):
            n_changed += stored[r] != found[r]
            stored[r] = found[r]
        sums[0] -= self.kernels.weighted_sum(tile.values, tile.weights, n_rows)
        sums[1] += n_changed
        self.kernels.add_by_label(tile.x, n_rows, self.scorer.n_features, found, tile.weights, self.origins, sums + 2)
