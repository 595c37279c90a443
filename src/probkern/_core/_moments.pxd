from probkern._core._tiles cimport Tile
from probkern._core.ckernels cimport ck_kernels


cdef class Accumulator:
    cdef const ck_kernels* kernels
    cdef readonly Py_ssize_t n_features, n_components, n_statistics
    cdef double row_nanoseconds

    cdef void add(self, Tile* tile, const void* weights, double* statistics) noexcept nogil
