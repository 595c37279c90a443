"""Three of NumPy's functions, without the microseconds that would dominate a small call."""
cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.math cimport INFINITY, fabs

import numpy as np

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(type subtype, cnp.dtype dtype, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides,
                                void* data, int flags, void* unused)

cdef enum:
    MOST_AXES = 64


def common_shape(tuple first not None, tuple second not None):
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


def broadcast(cnp.ndarray array not None, tuple shape not None):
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


def all_finite(cnp.ndarray array not None):
    """np.isfinite(array).all()"""
    if cnp.PyArray_TYPE(array) != cnp.NPY_DOUBLE or not cnp.PyArray_ISCARRAY_RO(array):
        return bool(np.isfinite(array).all())
    cdef const double* values = <double*>cnp.PyArray_DATA(array)
    cdef Py_ssize_t i
    cdef double faults = 0
    for i in range(cnp.PyArray_SIZE(array)):
        faults = faults if fabs(values[i]) < INFINITY else 1
    return faults == 0
