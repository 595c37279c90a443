cimport numpy as cnp

from probkern._core._scoring cimport Scorer
from probkern._core._tiles cimport Tile


cdef class Centres(Scorer):
    cdef cnp.ndarray packed
    cdef char* points
    cdef char* constants
    cdef char* offsets
    cdef char* scales
    cdef bint standardizes

    cdef void pick_two(self, Tile* tile, void* second) noexcept nogil
    cdef const void* standardized(self, Tile* tile, Py_ssize_t* ahead) noexcept nogil
