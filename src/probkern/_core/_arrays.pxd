cimport numpy as cnp


cpdef tuple common_shape(tuple first, tuple second)
cpdef cnp.ndarray broadcast(cnp.ndarray array, tuple shape)
cpdef bint all_finite(cnp.ndarray array) except -1
cdef cnp.ndarray empty(tuple shape, int type_number)
cdef tuple shape_of(cnp.ndarray array)
cdef bint has_shape(cnp.ndarray array, tuple shape) except -1


cdef inline bint is_real_array(value) noexcept:
    """Whether `real_array` would return it as it is."""
    return cnp.PyArray_CheckExact(value) and (cnp.PyArray_ISFLOAT(value) or cnp.PyArray_ISINTEGER(value))


cdef inline double* doubles(cnp.ndarray array) noexcept:
    """Of an array that is known to be packed float64."""
    return <double*>cnp.PyArray_DATA(array)
