cimport numpy as cnp


cdef struct Strided:
    # Element [r][i] lies at data + r * run_stride + i * stride.
    const char* data
    Py_ssize_t run_stride, stride
    int type_number, itemsize
    bint swapped
    bint is_plain_float  # float32 or float64 that the kernels can read where it lies


cdef Strided strided(cnp.ndarray array, Py_ssize_t run_stride, Py_ssize_t stride) except *
cdef void convert(Strided source, Py_ssize_t n_runs, Py_ssize_t count, void* out,
                  Py_ssize_t itemsize) noexcept nogil


cdef inline bint is_ready(Strided source, Py_ssize_t itemsize) noexcept nogil:
    """Whether each run is already a plain array of the wanted floats."""
    return source.is_plain_float and source.itemsize == itemsize and source.stride == itemsize


cdef class FlatReader:
    cdef cnp.ndarray array
    cdef Strided last_axes
    cdef int ndim
    cdef Py_ssize_t[64] shape
    cdef Py_ssize_t[64] strides

    cdef bint is_direct(self, Py_ssize_t itemsize) noexcept nogil
    cdef void copy(self, Py_ssize_t start, Py_ssize_t count, void* out, Py_ssize_t itemsize) noexcept nogil
    cdef const void* read(self, Py_ssize_t start, Py_ssize_t count, void* buffer,
                          Py_ssize_t itemsize) noexcept nogil
