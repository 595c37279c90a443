cdef enum:
    SUCCESS = 0
    REJECTED = 1
    FATAL = -1


cdef class Target:
    cdef readonly Py_ssize_t dim
    cdef readonly bint needs_gil
    cdef Py_ssize_t scratch_size  # bytes
    cdef object error  # why it was FATAL

    cdef int evaluate(self, const double* x, double* gradient, double* log_density, char* scratch) noexcept nogil
    cdef object failure(self)
