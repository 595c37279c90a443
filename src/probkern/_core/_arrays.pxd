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


cdef inline double* doubles(cnp.ndarray array) noexcept nogil:
    """Of an array that is known to be packed float64."""
    return <double*>cnp.PyArray_DATA(array)


cdef inline Py_ssize_t* integers(cnp.ndarray array) noexcept nogil:
    """Of an array that is known to be packed intp."""
    return <Py_ssize_t*>cnp.PyArray_DATA(array)


cdef inline cnp.ndarray packed(values, int ndim):
    """As packed float64 of so many axes, copied only if need be."""
    if (cnp.PyArray_CheckExact(values) and cnp.PyArray_TYPE(values) == cnp.NPY_DOUBLE
            and cnp.PyArray_NDIM(values) == ndim and cnp.PyArray_ISCARRAY_RO(values)):
        return values
    return cnp.PyArray_FROMANY(values, cnp.NPY_DOUBLE, ndim, ndim, cnp.NPY_ARRAY_CARRAY_RO)


cdef inline cnp.ndarray packed_copy(values, int least_axes, int most_axes):
    """Where the most is 0, any number will do."""
    return cnp.PyArray_FROMANY(values, cnp.NPY_DOUBLE, least_axes, most_axes,
                               cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_ENSURECOPY)


cdef inline cnp.ndarray zeros(Py_ssize_t n_rows, Py_ssize_t n_columns=-1):
    """A vector, unless it is given columns."""
    cdef cnp.npy_intp[2] shape = [n_rows, n_columns]
    return cnp.PyArray_ZEROS(1 + (n_columns >= 0), shape, cnp.NPY_DOUBLE, 0)


cdef inline cnp.ndarray packed_mask(values, Py_ssize_t length):
    cdef cnp.ndarray mask = cnp.PyArray_FROMANY(values, cnp.NPY_BOOL, 1, 1, cnp.NPY_ARRAY_CARRAY_RO)
    if cnp.PyArray_DIM(mask, 0) != length:
        raise ValueError(f"Expected a mask of length {length}.")
    return mask


cdef inline cnp.ndarray packed_square(values):
    cdef cnp.ndarray matrix = packed(values, 2)
    if cnp.PyArray_DIM(matrix, 0) != cnp.PyArray_DIM(matrix, 1):
        raise ValueError("Expected a square matrix.")
    return matrix
