"""Reads lists of plain numbers, or of like vectors, in one pass. NumPy takes two, to be ready for anything."""
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.list cimport PyList_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_CheckExact
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

cnp.import_array()

ctypedef fused number:
    double
    int64_t
    cnp.npy_bool


cdef inline Py_ssize_t length_if_plain(values) noexcept:
    """Of a list or tuple, and 0 for anything else."""
    return PySequence_Fast_GET_SIZE(values) if PyList_CheckExact(values) or PyTuple_CheckExact(values) else 0


def from_list(values):
    """np.array(values) for floats and integers, or booleans, in a list or in equal lists. None for anything else."""
    if not length_if_plain(values):
        return None
    cdef bint is_nested = length_if_plain(values[0]) > 0
    rows = values if is_nested else [values]
    cdef cnp.npy_intp[2] shape = [len(values), len(rows[0])]
    cdef cnp.ndarray array
    if type(rows[0][0]) is bool:
        array = cnp.PyArray_EMPTY(1 + is_nested, shape, cnp.NPY_BOOL, 0)
        return array if fill(rows, shape[1], <cnp.npy_bool*>cnp.PyArray_DATA(array)) else None
    if not (PyLong_CheckExact(rows[0][0]) or PyFloat_CheckExact(rows[0][0])):
        return None
    if PyLong_CheckExact(rows[0][0]):
        array = cnp.PyArray_EMPTY(1 + is_nested, shape, cnp.NPY_INT64, 0)
        if fill(rows, shape[1], <int64_t*>cnp.PyArray_DATA(array)):
            return array
    array = cnp.PyArray_EMPTY(1 + is_nested, shape, cnp.NPY_DOUBLE, 0)
    return array if fill(rows, shape[1], <double*>cnp.PyArray_DATA(array)) else None


cdef bint fill(rows, Py_ssize_t width, number* out) except -1:
    cdef Py_ssize_t j
    cdef int overflow = 0
    cdef PyObject** cells
    for row in rows:
        if length_if_plain(row) != width:
            return False
        cells = PySequence_Fast_ITEMS(row)
        for j in range(width):
            if number is cnp.npy_bool:
                if type(<object>cells[j]) is not bool:
                    return False
                out[j] = <object>cells[j] is True
            elif number is double and PyFloat_CheckExact(<object>cells[j]):
                out[j] = <number>PyFloat_AS_DOUBLE(<object>cells[j])
            elif PyLong_CheckExact(<object>cells[j]):
                out[j] = <number>PyLong_AsLongLongAndOverflow(<object>cells[j], &overflow)
                if overflow:
                    return False
            else:
                return False
        out += width
    return True


def from_vectors(list vectors not None):
    """np.array(vectors)"""
    cdef cnp.ndarray each, first = vectors[0] if vectors else None
    for each in vectors:
        if not (cnp.PyArray_ISCARRAY_RO(each) and cnp.PyArray_NDIM(each) == 1 and cnp.PyArray_SAMESHAPE(each, first)
                and cnp.PyArray_TYPE(each) == cnp.PyArray_TYPE(first) and cnp.PyArray_ISNUMBER(each)):
            return np.array(vectors)
    cdef cnp.npy_intp[2] shape = [len(vectors), len(first)]
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(2, shape, cnp.PyArray_TYPE(first), 0)
    cdef Py_ssize_t i, size = cnp.PyArray_NBYTES(first)
    for i, each in enumerate(vectors):
        memcpy(cnp.PyArray_BYTES(array) + i * size, cnp.PyArray_DATA(each), size)
    return array
