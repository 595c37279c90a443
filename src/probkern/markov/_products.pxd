from probkern._core.ckernels cimport ck_block, ck_shape


cdef extern from "<fenv.h>" nogil:
    enum:
        FE_OVERFLOW
        FE_UNDERFLOW
    int feclearexcept(int flags)
    int feraiseexcept(int flags)
    int fetestexcept(int flags)


cdef int add_matrix_product(ck_shape shape, ck_block left, ck_block right, ck_block out) except -1
