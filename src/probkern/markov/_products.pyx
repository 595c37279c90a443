"""Matrix products on our own threads, whose number does not change the bits."""
cimport cython

from probkern._core._dispatch cimport kernels_for
from probkern._core._jobs cimport Job

cdef double NANOSECONDS_PER_TERM = 0.016, LEAST_JOB_NANOSECONDS = 100e3


cdef int add_matrix_product(ck_shape shape, ck_block left, ck_block right, ck_block out) except -1:
    """As the kernel does. An overflow or underflow on any thread shows in the caller's flags."""
    cdef double row_nanoseconds = NANOSECONDS_PER_TERM * shape.length * shape.inner
    if shape.outer * row_nanoseconds < LEAST_JOB_NANOSECONDS:
        kernels_for(8).add_matrix_product(shape, left, right, out)
        return 0
    cdef Product job = Product.__new__(Product)
    job.shape, job.left, job.right, job.out = shape, left, right, out
    job.is_out_of_range = fetestexcept(FE_OVERFLOW | FE_UNDERFLOW)
    job.chunk_rows = job.split(shape.outer, row_nanoseconds, 96)
    job.run()
    return feraiseexcept(FE_UNDERFLOW) if job.is_out_of_range else 0


@cython.final
cdef class Product(Job):
    cdef ck_shape shape
    cdef ck_block left, right, out
    cdef Py_ssize_t chunk_rows
    cdef bint is_out_of_range

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        cdef Py_ssize_t first = chunk * self.chunk_rows
        cdef ck_shape shape = self.shape
        shape.outer = min(self.chunk_rows, shape.outer - first)
        feclearexcept(FE_OVERFLOW | FE_UNDERFLOW)
        kernels_for(8).add_matrix_product(shape, from_row(self.left, first), self.right, from_row(self.out, first))
        if fetestexcept(FE_OVERFLOW | FE_UNDERFLOW):
            self.is_out_of_range = True


cdef inline ck_block from_row(ck_block matrix, Py_ssize_t row) noexcept nogil:
    return ck_block(<double*>matrix.data + row * matrix.stride, matrix.stride)
