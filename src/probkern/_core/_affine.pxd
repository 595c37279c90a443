cimport numpy as cnp

from probkern._core._scoring cimport Scorer


cdef class Affine(Scorer):
    cdef cnp.ndarray matrix, constants, centre, ones

    cdef void apply(self, const void* x, Py_ssize_t n_rows, void* out, Py_ssize_t ahead) noexcept nogil
