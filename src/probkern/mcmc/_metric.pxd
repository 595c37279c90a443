cdef class Metric:
    cdef Py_ssize_t dim, rank
    cdef const double[::1] scales
    cdef const double[:, ::1] left, inverse_left, right

    cdef void stretch(self, const double* z, double* x, double* work) noexcept nogil
    cdef void shrink(self, double* x, double* work) noexcept nogil
    cdef void pull_back(self, const double* gradient, double* force, double* work) noexcept nogil
