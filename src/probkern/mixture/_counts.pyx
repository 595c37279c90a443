"""Components over bits and counts. Their log mass is linear in x, but for a term that they all share."""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, isnan, lgamma
from libc.string cimport memset

from probkern._core._affine cimport Affine
from probkern._core._dispatch cimport current_formulas, formula_named, kernels_for
from probkern._core._moments cimport Accumulator
from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport CK_A, CK_LOC, CK_N_OPERANDS, CK_X, ck_operand, round_up

from functools import cache

import numpy as np

from probkern._core.faults import require_cells

cnp.import_array()

cdef double LOG_OF_ZERO = -1e30  # finite, so that a count of 0 cancels it


cdef class LogLinear(Scorer):
    """constants + on_x @ x, and if `on_rest` is given, + on_rest @ (1 - slope * x). Entries may be -inf.

    A missing cell adds neither term. This class trusts its rows; its subclasses check them.
    """

    cdef Affine map
    cdef double slope
    cdef bint splits, adds_shared

    def __init__(self, constants, on_x, on_rest, double slope, bint marginalizes, Py_ssize_t itemsize):
        matrix = on_x if on_rest is None else np.hstack([on_x, on_rest])
        self.slope, self.splits = slope, on_rest is not None
        self.adds_shared = type(self) is not LogLinear or matrix.min() == -INFINITY
        self.map = Affine(np.maximum(matrix, LOG_OF_ZERO), constants, None, itemsize)
        self.kernels, self.row_nanoseconds = self.map.kernels, self.map.row_nanoseconds
        self.n_components, self.n_features = on_x.shape
        self.marginalizes, self.is_discrete = marginalizes, True

    cdef void score(self, Tile* tile) noexcept nogil:
        if self.splits:
            self.kernels.split_observed(tile.x, tile.n_rows, self.n_features, self.slope, self.marginalizes, tile.work)
            self.map.apply(tile.work, tile.n_rows, tile.scores, 0)
        else:
            self.map.apply(tile.x, tile.n_rows, tile.scores, tile.ahead)
        if self.adds_shared:
            self.find_shared(tile, tile.memo)
            self.kernels.add_to_scores(tile.memo, tile.n_rows, self.n_components, LOG_OF_ZERO / 2, tile.scores)

    cdef void find_shared(self, Tile* tile, void* column) noexcept nogil:
        """The term that all components share, or NaN for a bad row."""
        memset(column, 0, round_up(tile.n_rows, self.kernels.panel_rows) * self.kernels.itemsize)


@cython.final
cdef class Bits(LogLinear):
    cdef void find_shared(self, Tile* tile, void* column) noexcept nogil:
        self.kernels.mark_non_binary(tile.x, tile.n_rows, self.n_features, column)

    def require_valid(self, Rows rows not None):
        require_cells(rows, lambda x: (x == 0) | (x == 1), self.marginalizes,
                      "0 or 1. For other codes, use CategoricalMixture.")


@cache
def _log_inverse_factorials(Py_ssize_t n, bint marginalizes):
    """As look_up reads it: for a bad cell, for the counts below n, for larger ones, and for NaN."""
    return np.array([NAN] + [-lgamma(count + 1) for count in range(n)] + [INFINITY, 0 if marginalizes else NAN])


cdef class Counts(LogLinear):
    """In float64, with the term -log(x!) for each cell. Counts up to about `typical` take the fast way."""

    cdef const double[::1] table
    cdef Affine total
    cdef bint are_small  # as a rule, so that the table's start in registers is worth a try

    def __init__(self, constants, on_x, on_rest, bint marginalizes, double typical):
        super().__init__(constants, on_x, on_rest, 0, marginalizes, 8)
        self.table = _log_inverse_factorials(1 << int(min(2 * typical + 200, 65535)).bit_length(), marginalizes)
        self.total = Affine(np.ones((1, self.n_features)), np.zeros(1), None, 8)
        self.are_small = 0 < typical < 17 and self.kernels.register_table >= 16 and not marginalizes
        self.row_nanoseconds += 0.4 * self.n_features

    cdef void find_shared(self, Tile* tile, void* column) noexcept nogil:
        cdef Py_ssize_t n_rows = round_up(tile.n_rows, self.kernels.panel_rows)
        if self.are_small:
            self.kernels.sum_small_counts(tile.x, n_rows, self.n_features, &self.table[1], column)
            if self.kernels.all_finite(column, n_rows):
                return
        self.find_log_inverse_factorials(<double*>tile.x, n_rows * self.n_features, <double*>tile.work)
        self.total.apply(tile.work, n_rows, column, 0)

    cdef void find_log_inverse_factorials(self, const double* x, Py_ssize_t n, double* out) noexcept nogil:
        cdef Py_ssize_t i
        current_formulas().look_up(&self.table[0], self.table.shape[0], 0, True, ck_operand(x, True, False), n, out)
        for i in range(0 if self.kernels.all_finite(out, n) else n):
            if out[i] == INFINITY:
                out[i] = -lgamma(x[i] + 1) if x[i] < INFINITY else NAN

    def require_valid(self, Rows rows not None):
        require_cells(rows, lambda x: (x >= 0) & (x < np.inf) & (x == np.floor(x)), self.marginalizes,
                      "a count: a whole number of at least 0.")


@cython.final
cdef class Multinomials(Counts):
    """With the term log(n!) too, where n is the row's total."""

    cdef void find_shared(self, Tile* tile, void* column) noexcept nogil:
        cdef Py_ssize_t r, n_rows = round_up(tile.n_rows, self.kernels.panel_rows)
        cdef double* totals = <double*>tile.work
        Counts.find_shared(self, tile, column)
        self.total.apply(tile.x, n_rows, totals, 0)
        self.find_log_inverse_factorials(totals, n_rows, totals + n_rows)
        for r in range(n_rows):
            (<double*>column)[r] -= totals[n_rows + r]


@cython.final
cdef class LargePoissons(Counts):
    """Where x log(rate) - rate - log(x!) would cancel, each cell goes through the distribution's own formula."""

    cdef const double[::1] constants
    cdef const double[:, ::1] rates  # a panel of copies per component
    cdef int formula

    def __init__(self, constants, rates, bint marginalizes):
        super().__init__(constants, rates, None, marginalizes, 0)
        self.constants, self.rates = constants, rates.repeat(self.kernels.panel_rows, axis=1)
        self.formula, self.row_nanoseconds = formula_named("poisson.logpdf"), 2 * rates.size
        self.table = np.array([NAN, 0, 0 if marginalizes else NAN])

    cdef void score(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t start, k, i, panel = self.kernels.panel_rows, size = panel * self.n_features
        cdef double zero = 0, one = 1
        cdef double* masses = <double*>tile.work
        cdef double* scores = <double*>tile.scores
        cdef ck_operand[CK_N_OPERANDS] operands
        for i in range(CK_N_OPERANDS):
            operands[i] = ck_operand(&one, i == <int>CK_X or i == <int>CK_A, False)
        operands[<int>CK_LOC].data = &zero
        for start in range(round_up(tile.n_rows, panel) // panel):
            operands[<int>CK_X].data = <double*>tile.x + start * size
            for k in range(self.n_components):
                operands[<int>CK_A].data = &self.rates[k, 0]
                current_formulas().evaluate(self.formula, operands, size, masses)
                for i in range(size):
                    masses[i] = 0 if isnan(masses[i]) else masses[i]
                self.total.apply(masses, panel, scores, 0)
                for i in range(panel):
                    scores[i] += self.constants[k]
                scores += panel
        self.find_shared(tile, tile.memo)  # only to mark the bad rows
        self.kernels.add_to_scores(tile.memo, tile.n_rows, self.n_components, -INFINITY, tile.scores)


@cython.final
cdef class WeightedSums(Accumulator):
    """Per component, its weight and the sums of x. With missing cells, also those of 1 - slope * x, without them."""

    cdef double slope
    cdef bint splits

    def __cinit__(self, Py_ssize_t n_components, Py_ssize_t n_features, double slope, bint marginalizes,
                  Py_ssize_t itemsize):
        self.kernels, self.slope, self.splits = kernels_for(itemsize), slope, marginalizes
        self.n_components, self.n_features = n_components, n_features
        self.n_statistics = n_components * (1 + (n_features << marginalizes))
        self.row_nanoseconds = 0.016 * self.n_statistics

    cdef void add(self, Tile* tile, const void* weights, double* statistics) noexcept nogil:
        if self.splits:
            self.kernels.split_observed(tile.x, tile.n_rows, self.n_features, self.slope, True, tile.work)
        self.kernels.add_weighted_sums(tile.work if self.splits else tile.x, tile.n_rows,
                                       self.n_features << self.splits, weights, self.n_components, statistics)
