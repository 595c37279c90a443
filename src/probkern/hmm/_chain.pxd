from libc.stdint cimport int32_t

from probkern._core.ckernels cimport ck_chain


cdef class Transitions:
    cdef ck_chain chain
    cdef object matrices
    cdef const int32_t[::1] spans
