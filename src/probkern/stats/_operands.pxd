cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from cpython.long cimport PyLong_Check

from probkern._core._jobs cimport Job
from probkern._core.ckernels cimport CK_A, CK_LOC, CK_N_OPERANDS, CK_SCALE, ck_formulas, ck_operand

cdef enum:
    BLOCK = 512  # values per call of a formula, so that converted operands stay in the first-level cache


cdef inline int slot(Py_ssize_t position, Py_ssize_t n_parameters) noexcept:
    """Which operand a parameter is."""
    return CK_SCALE if position == n_parameters - 1 else CK_LOC if position == n_parameters - 2 else CK_A + position


cdef inline bint read_number(object value, double* number) except -1:
    if PyFloat_Check(value):
        number[0] = PyFloat_AS_DOUBLE(value)
    elif PyLong_Check(value) or isinstance(value, (cnp.integer, cnp.floating)):
        number[0] = value
    else:
        return False
    return True


cdef struct Few:
    # Operands that one call of a kernel can take: numbers, and vectors of one length n, which is -1 without any.
    Py_ssize_t n
    ck_operand[CK_N_OPERANDS] operands
    double[CK_N_OPERANDS][BLOCK] values


cdef bint read_few(x, tuple parameters, Few* few) except -1
cpdef bint has_lazy(x, tuple parameters) except -1


@cython.final
cdef class Operands:
    cdef double[CK_N_OPERANDS] numbers
    cdef list arrays
    cdef tuple shape

    cdef int add(self, int which, value, str name) except -1
    cdef Py_ssize_t n_varying(self)
    cdef bint is_fortran(self)


cdef class Elementwise(Job):
    cdef const ck_formulas* formulas
    cdef int index
    cdef Py_ssize_t n, chunk_size, block
    cdef bint needs_buffers, takes_integers
    cdef const double* integers  # x, if it is plain int64 that the kernel converts as it goes
    cdef double[CK_N_OPERANDS] numbers
    cdef Py_ssize_t[CK_N_OPERANDS] column_strides
    cdef list keep_alive
    cdef void* readers[CK_N_OPERANDS]  # FlatReaders, or NULL for a number
    cdef bint[CK_N_OPERANDS] varies

    cdef double value_nanoseconds(self) noexcept
    cdef int start(self, int index, Operands given, tuple shape, Py_ssize_t n_columns) except -1
    cdef void read(self, Py_ssize_t first, Py_ssize_t n, Py_ssize_t column, double* buffers,
                   ck_operand* operands) noexcept nogil
    cdef void process(self, Py_ssize_t first, Py_ssize_t n, double* buffers, double* sums) noexcept nogil


cdef inline cnp.ndarray new_vector(cnp.npy_intp n, int type_number):
    """Without axes if n is -1."""
    return cnp.PyArray_EMPTY(n >= 0, &n, type_number, 0)
