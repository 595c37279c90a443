cimport numpy as cnp

from probkern._core._rows cimport Rows
from probkern._core._scoring cimport Scorer


cdef class Affine(Scorer):
    cdef cnp.ndarray matrix, constants, centre, ones
    cdef cnp.ndarray origin  # the centre, or zeros
    cdef bint is_lower

    cdef void apply(self, const void* x, Py_ssize_t n_rows, void* out, Py_ssize_t ahead) noexcept nogil
    cdef bint suits_dots(self, Rows rows) noexcept
    cdef bint dots(self, Rows rows, Py_ssize_t start, Py_ssize_t n, char* scratch, void* out) noexcept nogil
