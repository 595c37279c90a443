"""A few of NumPy's functions, without the microseconds that would dominate a small call."""
cimport numpy as cnp
from cpython.long cimport PyLong_CheckExact
from cpython.ref cimport Py_INCREF

import numpy as np

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(type subtype, cnp.dtype dtype, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides,
                                void* data, int flags, void* unused)

cdef enum:
    MOST_AXES = 64


cdef cnp.ndarray empty(tuple shape, int type_number):
    cdef cnp.npy_intp[MOST_AXES] lengths
    cdef int axis, ndim = len(shape)
    if ndim > MOST_AXES:
        return np.empty(shape)  # for its complaint
    for axis in range(ndim):
        if not PyLong_CheckExact(shape[axis]) or shape[axis] >> 62:
            return np.empty(shape, cnp.PyArray_DescrFromType(type_number))
        lengths[axis] = shape[axis]
    return cnp.PyArray_EMPTY(ndim, lengths, type_number, 0)


cdef tuple shape_of(cnp.ndarray array):
    if cnp.PyArray_NDIM(array) == 1:
        return (cnp.PyArray_DIM(array, 0),)
    return (<object>array).shape


cdef bint has_shape(cnp.ndarray array, tuple shape) except -1:
    cdef int axis
    if cnp.PyArray_NDIM(array) != len(shape):
        return False
    for axis in range(len(shape)):
        if cnp.PyArray_DIM(array, axis) != <Py_ssize_t>shape[axis]:
            return False
    return True


cpdef tuple common_shape(tuple first, tuple second):
    """np.broadcast_shapes"""
    if len(first) < len(second):
        first, second = second, first
    cdef list shape = list(first)
    cdef Py_ssize_t axis, extra = len(first) - len(second)
    for axis in range(len(second)):
        if shape[extra + axis] == 1:
            shape[extra + axis] = second[axis]
        elif second[axis] != 1 and second[axis] != shape[extra + axis]:
            return np.broadcast_shapes(first, second)  # for its complaint
    return tuple(shape)


cpdef cnp.ndarray broadcast(cnp.ndarray array, tuple shape):
    """np.broadcast_to"""
    cdef cnp.npy_intp[MOST_AXES] lengths
    cdef cnp.npy_intp[MOST_AXES] strides
    cdef int axis, ndim = len(shape), extra = ndim - cnp.PyArray_NDIM(array)
    if extra < 0 or ndim > MOST_AXES:
        return np.broadcast_to(array, shape)  # for its complaint
    for axis in range(ndim):
        lengths[axis], strides[axis] = shape[axis], 0
        if axis >= extra and cnp.PyArray_DIM(array, axis - extra) != 1:
            if cnp.PyArray_DIM(array, axis - extra) != lengths[axis]:
                return np.broadcast_to(array, shape)
            strides[axis] = cnp.PyArray_STRIDE(array, axis - extra)
    dtype = array.dtype
    Py_INCREF(dtype)  # the view takes this reference over
    view = PyArray_NewFromDescr(np.ndarray, dtype, ndim, lengths, strides, cnp.PyArray_DATA(array), 0, NULL)
    cnp.set_array_base(view, array)
    return view


def frozen_copy(cnp.ndarray array not None):
    """A read-only copy in float64 and C order."""
    cdef cnp.ndarray copy = cnp.PyArray_FROMANY(
        array, cnp.NPY_DOUBLE, 0, 0,
        cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_ENSURECOPY | cnp.NPY_ARRAY_ENSUREARRAY | cnp.NPY_ARRAY_FORCECAST)
    cnp.PyArray_CLEARFLAGS(copy, cnp.NPY_ARRAY_WRITEABLE)
    return copy


cpdef bint all_finite(cnp.ndarray array) except -1:
    """np.isfinite(array).all()"""
    if array is None or cnp.PyArray_TYPE(array) != cnp.NPY_DOUBLE or not cnp.PyArray_ISCARRAY_RO(array):
        return np.isfinite(array).all()
    cdef const double* values = <double*>cnp.PyArray_DATA(array)
    cdef Py_ssize_t i, lane, n = cnp.PyArray_SIZE(array)
    cdef double[8] zeros = [0, 0, 0, 0, 0, 0, 0, 0]
    for i in range(0, n - 7, 8):
        for lane in range(8):
            zeros[lane] += values[i + lane] * 0
    for i in range(n - n % 8, n):
        zeros[0] += values[i] * 0
    for lane in range(1, 8):
        zeros[0] += zeros[lane]
    return zeros[0] == 0
