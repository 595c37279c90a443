"""What the emissions of states need beyond the mixtures' components."""
cimport cython
from libc.math cimport INFINITY, NAN, isnan
from libc.string cimport memcpy, memset

from probkern._core._dispatch cimport kernels_for
from probkern._core._moments cimport Accumulator
from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport LONGEST_COLUMN, Tile, TileJob
from probkern._core.ckernels cimport ck_block, round_up

import numpy as np

from probkern._core.faults import first_fault


def accumulate(Accumulator accumulator not None, Rows rows not None, const double[:, ::1] shares not None):
    """The statistics of the rows, of which each component has these shares."""
    if ((shares.shape[0], shares.shape[1]) != (rows.n_rows, accumulator.n_components)
            or (accumulator.n_features, accumulator.kernels.itemsize) != (rows.n_features, 8)):
        raise ValueError("Expected a float64 accumulator for these rows, and a share per row and component.")
    cdef Accumulation job = Accumulation.__new__(Accumulation)
    job.accumulator, job.shares, job.extra_work = accumulator, &shares[0, 0], accumulator.extra_work
    totals = job.new_totals(accumulator.n_statistics)
    job.plan(rows, accumulator.kernels, accumulator.n_components,
             accumulator.row_nanoseconds + 0.3 * accumulator.n_components, rows.has_zero_weights, True)
    job.run()
    return totals


@cython.final
cdef class Accumulation(TileJob):
    cdef Accumulator accumulator
    cdef const double* shares

    cdef void process(self, Tile* tile, double* sums) noexcept nogil:
        cdef Py_ssize_t j, k = self.accumulator.n_components, panel = self.kernels.panel_rows
        cdef Py_ssize_t used = tile.n_rows % panel
        self.kernels.load_rows(ck_block(<void*>(self.shares + tile.start * k), k), tile.n_rows, k, tile.scores)
        for j in range(k if used else 0):
            memset(<double*>tile.scores + (tile.n_rows - used) * k + j * panel + used, 0, (panel - used) * 8)
        self.accumulator.add(tile, tile.scores, sums)


@cython.final
cdef class Grouped(Scorer):
    """Each of its components is a mixture of `size` adjacent components of `members`."""

    cdef readonly Scorer members
    cdef Py_ssize_t size

    def __cinit__(self, Scorer members not None, Py_ssize_t size):
        self.members, self.size, self.kernels = members, size, members.kernels
        self.n_components, self.n_features = members.n_components // size, members.n_features
        self.row_nanoseconds = members.row_nanoseconds + 0.3 * members.n_components
        self.extra_work = members.extra_work + members.n_components * LONGEST_COLUMN
        self.marginalizes = members.marginalizes

    cdef Tile split(self, Tile* tile, const void* weights, void* totals) noexcept nogil:
        """Set the groups' log totals. Given weights, the tile that it returns has the members' responsibilities.

        The members' scores are laid out as if each group had rows of its own, so one posterior serves all groups.
        """
        cdef Py_ssize_t n_rows = round_up(tile.n_rows, self.kernels.panel_rows)
        cdef Tile inner = tile[0]
        inner.scores, inner.work = tile.work, <double*>tile.work + n_rows * self.members.n_components
        self.members.score(&inner)
        self.kernels.posterior(inner.scores, n_rows * self.n_components, self.size, -50, weights, totals)
        return inner

    cdef void score(self, Tile* tile) noexcept nogil:
        self.split(tile, NULL, tile.scores)


@cython.final
cdef class GroupedSums(Accumulator):
    """Shares out each group's weight among its members, for an accumulator of theirs."""

    cdef Grouped groups
    cdef Accumulator members

    def __cinit__(self, Grouped groups not None, Accumulator members not None):
        if members.kernels != groups.kernels or members.n_components != groups.members.n_components:
            raise ValueError("Expected an accumulator for the groups' members.")
        self.groups, self.members, self.kernels = groups, members, members.kernels
        self.n_components, self.n_features = groups.n_components, groups.n_features
        self.n_statistics, self.extra_work = members.n_statistics, groups.extra_work + members.extra_work
        self.row_nanoseconds = groups.row_nanoseconds + members.row_nanoseconds

    cdef void add(self, Tile* tile, const void* weights, double* statistics) noexcept nogil:
        cdef Tile inner = self.groups.split(tile, weights, tile.memo)
        self.members.add(&inner, inner.scores, statistics)


@cython.final
cdef class Given(Scorer):
    """The rows are the scores. A missing one is 0."""

    def __cinit__(self, Py_ssize_t n_components, bint marginalizes):
        self.kernels, self.n_components, self.n_features = kernels_for(8), n_components, n_components
        self.marginalizes, self.is_discrete = marginalizes, True

    cdef void score(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t i, panel = self.kernels.panel_rows, size = panel * self.n_components
        cdef Py_ssize_t n = round_up(tile.n_rows, panel) * self.n_components
        cdef double* scores = <double*>tile.scores
        memcpy(scores, tile.x, n * sizeof(double))
        for i in range(0 if self.kernels.all_finite(scores, n) else n):
            if isnan(scores[i]) and self.marginalizes:
                scores[i] = 0
            elif not scores[i] < INFINITY:  # the first state's score marks the row
                scores[i] = scores[i - i % size + i % panel] = NAN

    def require_valid(self, Rows rows not None):
        if fault := first_fault(rows, lambda x: np.isposinf(x) | (np.isnan(x) & (not self.marginalizes))):
            raise ValueError(f"X has {fault[1]} in {fault[0]}, but a log likelihood must be finite or -inf.")
