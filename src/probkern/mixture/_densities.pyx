"""Univariate components, each scored by the formula of its own family."""
cimport cython

from probkern._core._dispatch cimport current_formulas, kernels_for
from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport CK_N_OPERANDS, CK_X, ck_formulas, ck_operand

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
        cdef Py_ssize_t i, k
        for k in range(self.n_components):
            for i in range(CK_N_OPERANDS):
                operands[i] = ck_operand(&self.numbers[k, i], False, False)
            operands[<int>CK_X] = ck_operand(<double*>tile.x, True, False)
            self.table.evaluate(self.indices[k], operands, tile.n_rows, <double*>tile.memo)
            self.kernels.load_column(tile.memo, tile.n_rows, k, self.n_components, tile.scores)
        self.kernels.standardize(tile.scores, tile.n_rows, self.n_components, &self.offsets[0], &self.ones[0],
                                 tile.scores)
