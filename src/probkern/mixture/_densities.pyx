"""Univariate components, scored without a call of each one's method."""
cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport NAN

from probkern._core._affine cimport Affine
from probkern._core._dispatch cimport current_formulas, kernels_for
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport CK_N_OPERANDS, CK_X, ceil_div, ck_formulas, ck_operand, ck_values, plain_values

import numpy as np


@cython.final
cdef class Densities(Scorer):
    """`formulas` are log densities, as `Formula.bound` gives them. A pole, or no density at all, may give NaN."""

    cdef const ck_formulas* table
    cdef const int[::1] indices
    cdef const double[:, ::1] numbers
    cdef const double[::1] offsets, ones

    def __cinit__(self, list formulas not None, log_weights):
        self.kernels, self.table, self.is_discrete = kernels_for(8), current_formulas(), True
        self.n_components, self.n_features = len(formulas), 1
        self.indices = np.array([index for index, _ in formulas], np.intc)
        self.numbers = np.array([numbers for _, numbers in formulas], np.float64)
        self.offsets, self.ones = -np.reshape(log_weights, len(formulas)), np.ones(len(formulas))
        self.row_nanoseconds = sum([self.table.nanoseconds(index) for index, _ in formulas])

    cdef void score(self, Tile* tile) noexcept nogil:
        cdef ck_operand[CK_N_OPERANDS] operands
        cdef ck_values logs = plain_values(tile.memo, 8)
        cdef Py_ssize_t i, k
        for k in range(self.n_components):
            for i in range(CK_N_OPERANDS):
                operands[i] = ck_operand(&self.numbers[k, i], False, False)
            operands[<int>CK_X] = ck_operand(<double*>tile.x, True, False)
            self.table.evaluate(self.indices[k], operands, tile.n_rows, <double*>tile.memo)
            self.kernels.load_columns(&logs, 1, 0, tile.n_rows, self.n_components,
                                      <double*>tile.scores + k * self.kernels.panel_rows)
        self.kernels.standardize(tile.scores, tile.n_rows, self.n_components, &self.offsets[0], &self.ones[0],
                                 tile.scores)


@cython.final
cdef class Gammas(Scorer):
    """constants + matrix @ (z, log z), where z = x / unit. It is not finite unless z is a normal positive number."""

    cdef Affine map
    cdef double inverse_unit

    def __cinit__(self, matrix, constants, double unit):
        self.map, self.inverse_unit, self.is_discrete = Affine(matrix, constants, None, 8), 1 / unit, True
        if self.map.n_features != 2:
            raise ValueError("Expected the factors of z and log z.")
        self.kernels, self.n_components, self.n_features = self.map.kernels, self.map.n_components, 1
        self.row_nanoseconds = 0.5 + self.map.row_nanoseconds

    cdef void score(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t r, panel = self.kernels.panel_rows
        cdef const double* x = <double*>tile.x
        cdef double* z = <double*>tile.work
        cdef double inverse_unit = self.inverse_unit
        for _ in range(ceil_div(tile.n_rows, panel)):
            for r in range(panel):
                z[r] = x[r] * inverse_unit if x[r] * inverse_unit >= DBL_MIN else NAN
            self.kernels.log(z, panel, z + panel)
            x, z = x + panel, z + 2 * panel
        self.map.apply(tile.work, tile.n_rows, tile.scores, 0)
