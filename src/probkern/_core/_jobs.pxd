cdef double now() noexcept nogil  # in nanoseconds


cdef class Job:
    cdef Py_ssize_t n_chunks
    cdef double nanoseconds  # a rough cost of the whole job on one core
    cdef bint is_serial  # its chunks must run one after the other
    cdef Py_ssize_t scratch_size  # bytes, per thread
    cdef Py_ssize_t n_totals
    cdef double* totals  # owned by the subclass

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* sums) noexcept nogil
    cdef void combine(self, const double* sums) noexcept nogil
    cdef Py_ssize_t split(self, Py_ssize_t n_items, double item_nanoseconds, Py_ssize_t step) noexcept
    cdef Py_ssize_t reserve(self, Py_ssize_t n_bytes) noexcept
    cdef object new_totals(self, Py_ssize_t n)
    cdef int run(self) except -1
