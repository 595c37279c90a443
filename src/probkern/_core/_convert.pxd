cimport numpy as cnp

from probkern._core.ckernels cimport ck_type


cdef struct Strided:
    # Element [r][i] lies at data + r * run_stride + i * stride.
    const char* data
    Py_ssize_t run_stride, stride
    int type_number, itemsize
    bint swapped, aligned
    ck_type type  # CK_N_TYPES if the kernels cannot read it


cdef Strided strided(cnp.ndarray array, Py_ssize_t run_stride, Py_ssize_t stride) except *
cdef void convert(Strided source, Py_ssize_t n_runs, Py_ssize_t count, void* out,
                  Py_ssize_t itemsize) noexcept nogil


cdef inline bint is_plain(Strided source, int type_number) noexcept nogil:
    return (source.type_number == type_number and source.stride == source.itemsize and source.aligned
            and not source.swapped)


cdef inline bint is_ready(Strided source, Py_ssize_t itemsize) noexcept nogil:
    """Whether each run is already a plain array of the wanted floats."""
    return is_plain(source, cnp.NPY_FLOAT if itemsize == 4 else cnp.NPY_DOUBLE)


cdef class FlatReader:
    cdef cnp.ndarray array
    cdef Strided last_axes
    cdef int ndim
    cdef Py_ssize_t[64] shape
    cdef Py_ssize_t[64] strides

    cdef bint is_direct(self, Py_ssize_t itemsize) noexcept nogil
    cdef bint is_constant(self) noexcept nogil
    cdef void copy(self, Py_ssize_t start, Py_ssize_t count, void* out, Py_ssize_t itemsize,
                   Py_ssize_t shift) noexcept nogil
    cdef const void* read(self, Py_ssize_t start, Py_ssize_t count, void* buffer,
                          Py_ssize_t itemsize, Py_ssize_t shift) noexcept nogil
