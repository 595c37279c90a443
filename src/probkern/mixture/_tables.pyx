"""Categorical components, in float64: a table with a row per category and a column per component."""
cimport cython
cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t

from probkern._core._arrays cimport doubles, empty, integers, packed
from probkern._core._dispatch cimport current_formulas, kernels_for
from probkern._core._moments cimport Accumulator
from probkern._core._rebuilt cimport Rebuilt
from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport ck_block, round_up

import numpy as np

cnp.import_array()

cdef enum:
    MISSING_ROW, UNKNOWN_ROW, COMMON_ROW, FIRST_ROW  # as locate_cells has them
    MOST_LANES = 8


@cython.final
cdef class Layout(Rebuilt):
    """Where the categories lie in a table. `values` has each column's, as the whole numbers that stand for them."""

    cdef const double[:, ::1] columns
    cdef cnp.ndarray positions
    cdef dict small_places  # by the length of a table in registers
    cdef Py_ssize_t n_rows

    def __cinit__(self, list values not None):
        cdef double[:, ::1] columns = np.empty((len(values), 3))
        cdef cnp.ndarray own, positions = empty((sum(map(len, values)),), cnp.NPY_INTP)
        cdef Py_ssize_t i, j, n_placed = 0
        cdef double[2] ends
        self.columns, self.positions, self.n_rows, self.small_places = columns, positions, FIRST_ROW, {}
        for j in range(len(values)):
            own = packed(values[j], 1)
            current_formulas().find_extremes(doubles(own), len(own), ends)
            if not 0 <= ends[1] - ends[0] < 1 << 31:
                raise ValueError("Expected some whole numbers in a narrow range.")
            columns[j, 0], columns[j, 1], columns[j, 2] = ends[0], ends[1] - ends[0] + 1, self.n_rows
            for i in range(len(own)):
                integers(positions)[n_placed + i] = self.n_rows + <Py_ssize_t>(doubles(own)[i] - ends[0])
            n_placed, self.n_rows = n_placed + len(own), self.n_rows + <Py_ssize_t>columns[j, 1]

    cdef object places_for(self, Py_ssize_t length):
        """The rows that make a table of this length for each column, or None if one needs more."""
        if length not in self.small_places:
            sizes, starts = np.asarray(self.columns).T[1:].astype(np.intp)
            places = None
            if sizes.max() + 2 <= length:
                places = np.minimum(starts[:, None] - 2 + np.arange(length), self.n_rows - 1)
                places[:, :2] = <int>MISSING_ROW, <int>UNKNOWN_ROW
            self.small_places[length] = places
        return self.small_places[length]


@cython.final
cdef class TableScorer(Scorer):
    """`logs` is (n_components, n_categories), column after column. `check(rows)` names a bad cell."""

    cdef Layout layout
    cdef const double[:, ::1] table
    cdef const double[:, :, ::1] small_tables  # a copy by component and column, if each fits the registers
    cdef object check

    def __cinit__(self, Layout layout not None, constants, logs, bint marginalizes, bint skips_unknown, check):
        self.kernels, self.layout, self.check = kernels_for(8), layout, check
        self.n_components, self.n_features = len(logs), layout.columns.shape[0]
        self.marginalizes, self.is_discrete = marginalizes, True
        self.row_nanoseconds = 0.04 * self.n_features * (8 + self.n_components)
        cdef cnp.ndarray common = packed(constants, 1), given = packed(logs, 2)
        cdef Py_ssize_t i, k, n = len(layout.positions), width = round_up(len(logs), MOST_LANES)
        if len(common) != len(given) or cnp.PyArray_DIM(given, 1) != n:
            raise ValueError("Expected a constant for each component, and a log for each category.")
        cdef object table = empty((layout.n_rows, width), cnp.NPY_DOUBLE)
        cdef double* cells = doubles(table)
        for i in range(layout.n_rows * width):  # the first row is for a missing cell
            cells[i] = 0 if (marginalizes if i < width else skips_unknown) else NAN
        for k in range(self.n_components):
            cells[<int>COMMON_ROW * width + k] = doubles(common)[k]
            for i in range(n):
                cells[integers(layout.positions)[i] * width + k] = doubles(given)[k * n + i]
        self.table, self.small_tables = table, None
        if (places := layout.places_for(self.kernels.register_table)) is not None:
            self.small_tables = table.T[: len(logs)].take(places, 1)

    cdef void score(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t k = self.n_components
        cdef int32_t* cells = <int32_t*>tile.work
        cdef const double* columns = &self.layout.columns[0, 0]
        if self.small_tables is not None:
            self.kernels.sum_small_tables(tile.x, tile.n_rows, self.n_features, columns, &self.small_tables[0, 0, 0],
                                          &self.table[<int>COMMON_ROW, 0], k, tile.work, tile.scores, tile.ahead)
            return
        self.kernels.locate_cells(tile.x, tile.n_rows, self.n_features, columns, cells, tile.ahead)
        self.kernels.sum_cells(cells, tile.n_rows, self.n_features, &self.table[0, 0], self.table.shape[1], k,
                               tile.memo)
        self.kernels.load_rows(ck_block(tile.memo, k), tile.n_rows, k, tile.scores)

    def require_valid(self, Rows rows not None):
        self.check(rows)


@cython.final
cdef class TableCounts(Accumulator):
    cdef Layout layout
    cdef Py_ssize_t width

    def __cinit__(self, Layout layout not None, Py_ssize_t n_components):
        self.kernels, self.layout, self.width = kernels_for(8), layout, round_up(n_components, MOST_LANES)
        self.n_components, self.n_features = n_components, layout.columns.shape[0]
        self.n_statistics = layout.n_rows * self.width
        self.row_nanoseconds = 0.06 * self.n_features * self.width

    cdef void add(self, Tile* tile, const void* weights, double* statistics) noexcept nogil:
        cdef int32_t* cells = <int32_t*>tile.work
        self.kernels.locate_cells(tile.x, tile.n_rows, self.n_features, &self.layout.columns[0, 0], cells, 0)
        self.kernels.store_rows(weights, tile.n_rows, self.n_components, tile.memo)
        self.kernels.add_to_cells(cells, tile.n_rows, self.n_features, tile.memo, self.n_components, self.width,
                                  statistics)

    def finish(self, statistics):
        """Each component's weight, and its weight on each category."""
        table = statistics.reshape(-1, self.width)[:, : self.n_components]
        return table[<int>COMMON_ROW].copy(), table[self.layout.positions].T
