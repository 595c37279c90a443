from probkern._core.ckernels cimport ck_formulas, ck_kernels


cdef const ck_kernels* kernels_for(Py_ssize_t itemsize) noexcept nogil
cdef const ck_kernels* one_lane_kernels() noexcept nogil
cdef const ck_formulas* current_formulas() noexcept nogil
cdef int formula_named(str name) except -1
cdef object dtype_of(const ck_kernels* kernels)
