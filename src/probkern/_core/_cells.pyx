"""Loops over the cells of one column."""
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t

import numpy as np

cnp.import_array()

ctypedef fused code:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    N_REMEMBERED = 64


def factorize(cnp.ndarray values not None):
    """For a vector of objects, each one's index among the distinct ones, and those. NaN becomes None."""
    if cnp.PyArray_TYPE(values) != cnp.NPY_OBJECT or cnp.PyArray_NDIM(values) != 1:
        raise ValueError("Expected a vector of objects.")
    cdef int32_t[::1] codes = np.empty(len(values), np.int32)
    cdef dict index = {}
    # A column mostly repeats a few objects, so their addresses are looked up first.
    cdef PyObject* addresses[N_REMEMBERED]
    cdef int32_t[N_REMEMBERED] remembered
    cdef Py_ssize_t i, slot
    cdef PyObject* address
    for slot in range(N_REMEMBERED):
        addresses[slot] = NULL
    for i in range(codes.shape[0]):
        address = (<PyObject**>cnp.PyArray_GETPTR1(values, i))[0]
        slot = (<size_t>address >> 4) * 2654435761u >> 16 & (N_REMEMBERED - 1)
        if address != addresses[slot] or address == NULL:
            value = None if address == NULL else <object>address
            if isinstance(value, (float, np.floating)) and value != value:
                value = None
            addresses[slot], remembered[slot] = address, index.setdefault(value, len(index))
        codes[i] = remembered[slot]
    return codes.base, list(index)


def translate(const code[:] codes, const int32_t[::1] meanings, int32_t[::1] out):
    """out = meanings[codes], where a code out of range means the last. Returns the least of them."""
    cdef Py_ssize_t i
    cdef size_t last = meanings.shape[0] - 1
    cdef int32_t least = 0
    if out.shape[0] != codes.shape[0] or meanings.shape[0] == 0:
        raise ValueError("Expected one result per code.")
    with nogil:
        for i in range(codes.shape[0]):
            out[i] = meanings[min(<size_t><int64_t>codes[i], last)]
            least = min(least, out[i])
    return least


def unfilled(cnp.npy_intp n, cnp.dtype dtype not None):
    """As np.empty, which spends longer on filling an array of objects with None than we do on its labels."""
    return cnp.PyArray_SimpleNew(1, &n, dtype.num)


def take_objects(tuple objects not None, const int32_t[::1] codes, cnp.ndarray out not None):
    """out = objects[codes], where a code out of range means the last."""
    if not (objects and cnp.PyArray_ISCARRAY(out) and cnp.PyArray_ISOBJECT(out) and out.size == codes.shape[0]):
        raise ValueError("Expected one object per code.")
    cdef PyObject** cells = <PyObject**>cnp.PyArray_DATA(out)
    cdef PyObject* chosen
    cdef size_t last = len(objects) - 1
    cdef Py_ssize_t i
    for i in range(codes.shape[0]):
        chosen = <PyObject*>objects[min(<size_t>codes[i], last)]
        Py_XINCREF(chosen)
        Py_XDECREF(cells[i])
        cells[i] = chosen
