from probkern._core._rows cimport Rows
from probkern._core._tiles cimport Tile, TileJob
from probkern._core.ckernels cimport ck_kernels


cdef class PairedJob(TileJob):
    cdef Rows targets
    cdef Py_ssize_t y_offset, spare_offset

    cdef int pair(self, Rows features, Rows targets, const ck_kernels* kernels, Py_ssize_t n_scores,
                  Py_ssize_t widest, double row_nanoseconds) except -1
    cdef Py_ssize_t reserve_tile(self, Py_ssize_t n_columns) noexcept
    cdef char* scratch(self, Tile* tile, Py_ssize_t offset) noexcept nogil
