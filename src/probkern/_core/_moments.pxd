cimport numpy as cnp

from probkern._core._rebuilt cimport Rebuilt
from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport ck_kernels


cdef class Accumulator(Rebuilt):
    cdef const ck_kernels* kernels
    cdef readonly Py_ssize_t n_features, n_components, n_statistics
    cdef double row_nanoseconds
    cdef Py_ssize_t extra_work  # bytes

    cdef void add(self, Tile* tile, const void* weights, double* statistics) noexcept nogil


cdef class Moments(Accumulator):
    cdef cnp.ndarray centres
    cdef const void* centre_data
    cdef bint diagonal

    cdef void add_reweighted(self, Tile* tile, const void* weights, const void* responsibilities,
                             double* statistics) noexcept nogil
