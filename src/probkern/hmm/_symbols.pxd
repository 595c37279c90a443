from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile


cdef class Symbols(Scorer):
    cdef Scorer general
    cdef const double[:, ::1] logs, ratios
    cdef const double[::1] peaks

    cdef bint read(self, Tile* tile) noexcept nogil
    cdef void copy_rows(self, Tile* tile, bint of_ratios, double* rows) noexcept nogil
