"""A transition matrix in the forms that the recursions read."""
cimport cython
from libc.math cimport exp

from probkern._core.ckernels cimport CK_ALIGNMENT, CK_LOG_LEAST_RATIO, ck_chain, round_up

import numpy as np

from probkern._core._dispatch import log_in_place


@cython.final
cdef class Transitions:
    def __cinit__(self, const double[:, :] matrix not None):
        cdef Py_ssize_t i, j, k = matrix.shape[0], width = round_up(k, 8), size = width * width
        if matrix.shape[1] != k or not 0 < k < 1 << 16:
            raise ValueError("Expected a square matrix of fewer than 65,536 states.")
        cdef double[::1] memory = np.zeros(3 * size + CK_ALIGNMENT)
        cdef Py_ssize_t start = (-<size_t>&memory[0]) % CK_ALIGNMENT // sizeof(double)
        cdef double* forwards = &memory[start]
        cdef double least = exp(CK_LOG_LEAST_RATIO)
        cdef int32_t[::1] spans = np.zeros(width // 4, np.int32)
        for i in range(k):
            for j in range(k):
                if matrix[i, j] > 0:
                    forwards[i * width + j] = forwards[size + j * width + i] = max(matrix[i, j], least)
                    forwards[2 * size + i * width + j] = matrix[i, j]
                    if spans[j // 8 * 2 + 1] == 0:
                        spans[j // 8 * 2] = <int32_t>i
                    spans[j // 8 * 2 + 1] = <int32_t>i + 1
        log_in_place(memory.base[start + 2 * size : start + 3 * size])
        self.matrices, self.spans = memory, spans
        self.chain = ck_chain(k, width, forwards, forwards + size, forwards + 2 * size, &spans[0])
