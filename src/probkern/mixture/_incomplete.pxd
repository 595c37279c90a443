from probkern._core._scoring cimport Scorer
from probkern._core.ckernels cimport ck_kernels, ck_marginals


cdef class Marginals(Scorer):
    cdef ck_marginals gaussians
    cdef Scorer whole
    cdef list arrays

    cdef const void* keep(self, values) except NULL


cdef const void* kept_as_table(values, const ck_kernels* kernels, list owner) except NULL
