cdef object array_of(const double* values, Py_ssize_t n)
cdef int read_vector(object value, Py_ssize_t n, double* out, str what) except -1
cdef int read_number(object value, double* out, str what) except -1
