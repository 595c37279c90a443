"""One step of a traceback: the logs of the settings of some variables, given those that are set already."""
cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t

from probkern._core._arrays cimport doubles, empty, integers, packed, zeros

import numpy as np

cnp.import_array()


@cython.final
cdef class Choice:
    """A setting numbers the states of the `unset` variables, with the last one's running fastest."""

    cdef cnp.ndarray unset, sizes
    cdef list factors
    cdef readonly Py_ssize_t n_settings

    def __cinit__(self, list unset not None, sizes, buffers):
        """`sizes` has those of all variables. The `buffers` hold the tables whose logs add up."""
        self.unset, self.sizes = np.array(unset, np.intp), np.array([sizes[v] for v in unset], np.intp)
        self.n_settings, self.factors = self.sizes.prod(), []
        for buffer in buffers:
            strides, stride = {}, 1
            for v in reversed(buffer.layout):
                strides[v], stride = stride, stride * sizes[v]
            moves = np.array([strides.pop(v, 0) for v in unset], np.intp)
            self.factors.append((buffer.is_constant, buffer.offset, moves, np.array([*strides.items()], np.intp)))

    def logs(self, arena, constants, cnp.ndarray codes not None):
        """(n_rows, n_settings), for packed int32 codes (n_variables, n_rows)."""
        cdef Py_ssize_t i, row, at, offset, n_rows = cnp.PyArray_DIM(codes, 1), n = self.n_settings
        cdef cnp.ndarray table, moves, known, result = zeros(n_rows, n), places = empty((n,), cnp.NPY_INTP)
        cdef const int32_t* states = <int32_t*>cnp.PyArray_DATA(codes)
        for is_constant, offset, moves, known in self.factors:
            table = packed(constants if is_constant else arena, 1)
            self.place_settings(integers(moves), integers(places))
            with nogil:
                for row in range(n_rows):
                    at = offset
                    for i in range(cnp.PyArray_DIM(known, 0)):
                        at += states[integers(known)[2 * i] * n_rows + row] * integers(known)[2 * i + 1]
                    for i in range(n):
                        doubles(result)[row * n + i] += doubles(table)[at + integers(places)[i]]
        return result

    cdef void place_settings(self, const Py_ssize_t* moves, Py_ssize_t* places) noexcept:
        cdef Py_ssize_t i, j, n_placed = 1
        places[0] = 0
        for j in reversed(range(len(self.unset))):
            for i in range(n_placed, n_placed * integers(self.sizes)[j]):
                places[i] = places[i - n_placed] + moves[j]
            n_placed *= integers(self.sizes)[j]

    def adopt(self, settings, cnp.ndarray codes not None):
        """Write each row's setting into those codes."""
        cdef cnp.ndarray chosen = cnp.PyArray_FROMANY(settings, cnp.NPY_INTP, 1, 1, cnp.NPY_ARRAY_CARRAY_RO)
        cdef Py_ssize_t j, row, rest, n_rows = len(chosen)
        cdef int32_t* states = <int32_t*>cnp.PyArray_DATA(codes)
        for row in range(n_rows):
            rest = integers(chosen)[row]
            for j in reversed(range(len(self.unset))):
                states[integers(self.unset)[j] * n_rows + row] = <int32_t>(rest % integers(self.sizes)[j])
                rest //= integers(self.sizes)[j]
