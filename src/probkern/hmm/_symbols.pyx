"""One column of symbols, whose shifted scores and ratios the recursions can copy from a table."""
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport round_up

import numpy as np

from probkern._core._dispatch import log_in_place

cdef enum:
    FIRST_ROW = 2  # locate_cells has two for other values


cdef class Symbols(Scorer):
    """`general` scores the same `probabilities` (n_states, n_symbols), and takes any tile that has other values."""

    def __cinit__(self, Scorer general not None, probabilities):
        self.general, self.kernels, self.n_features = general, general.kernels, 1
        self.n_components = k = general.n_components
        self.row_nanoseconds, self.marginalizes, self.is_discrete = general.row_nanoseconds, general.marginalizes, True
        logs = np.zeros((FIRST_ROW + probabilities.shape[1], round_up(k, 8)))
        logs[<int>FIRST_ROW :, :k] = probabilities.T
        log_in_place(logs.ravel())
        self.peaks = peaks = logs.max(axis=1)
        self.logs = logs - np.where(peaks > -INFINITY, peaks, 0)[:, None]
        cdef double[:, ::1] ratios = np.empty_like(logs)
        self.kernels.find_ratios(&self.logs[0, 0], logs.size, &ratios[0, 0])
        self.ratios = ratios

    cdef void score(self, Tile* tile) noexcept nogil:
        self.general.score(tile)

    def require_valid(self, Rows rows not None):
        self.general.require_valid(rows)

    cdef bint read(self, Tile* tile) noexcept nogil:
        """Set `labels` to the symbols' rows and `values` to their peaks, unless some cell is no symbol."""
        cdef double[3] column = [0, self.peaks.shape[0] - FIRST_ROW, FIRST_ROW]
        cdef const double* peaks = &self.peaks[0]
        cdef const int32_t* places = tile.labels
        cdef double* values = <double*>tile.values
        cdef int32_t least = FIRST_ROW
        cdef Py_ssize_t r
        self.kernels.locate_cells(tile.x, tile.n_rows, 1, column, tile.labels, tile.ahead)
        for r in range(tile.n_rows):
            values[r], least = peaks[places[r]], min(least, places[r])
        return least == FIRST_ROW

    cdef void copy_rows(self, Tile* tile, bint of_ratios, double* rows) noexcept nogil:
        """After `read`. Each row may run over by three values."""
        cdef const double* table = &self.ratios[0, 0] if of_ratios else &self.logs[0, 0]
        cdef const int32_t* places = tile.labels
        cdef Py_ssize_t r, k = self.n_components, width = self.logs.shape[1]
        if k <= 4:
            for r in range(tile.n_rows):
                memcpy(rows + r * k, table + places[r] * width, 4 * sizeof(double))
        else:
            for r in range(tile.n_rows):
                memcpy(rows + r * k, table + places[r] * width, k * sizeof(double))
