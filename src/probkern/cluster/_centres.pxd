cimport numpy as cnp

from probkern._core._scoring cimport Scorer


cdef class Centres(Scorer):
    cdef cnp.ndarray packed
    cdef char* points
    cdef char* constants
    cdef char* offsets
    cdef char* scales
    cdef bint standardizes
