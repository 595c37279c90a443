"""Loops over the cells of one column."""
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF, Py_XINCREF
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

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

cdef int MOST_SLOT_BITS = 15


def factorize(cnp.ndarray values not None):
    """For a vector of any type, each cell's index among the distinct ones, and those as objects. NaN becomes None."""
    if cnp.PyArray_NDIM(values) != 1:
        raise ValueError("Expected a vector.")
    cdef int32_t[::1] codes = np.empty(len(values), np.int32)
    cdef dict index = {}
    # A column mostly repeats a few values, or the addresses of a few objects. So a cell's bytes are first compared with
    # those of an earlier cell, which their hash picks.
    cdef int bits = min((<object>len(values)).bit_length() + 1, MOST_SLOT_BITS)
    cdef Py_ssize_t[::1] earlier = np.zeros(1 << bits, np.intp)
    cdef Py_ssize_t i, slot, size = cnp.PyArray_ITEMSIZE(values)
    cdef char* cell
    for i in range(codes.shape[0]):
        cell = <char*>cnp.PyArray_GETPTR1(values, i)
        slot = hash_of(cell, size) >> (64 - bits)
        if i > 0 and are_same(cell, <char*>cnp.PyArray_GETPTR1(values, earlier[slot]), size):
            codes[i] = codes[earlier[slot]]
            continue
        value = cnp.PyArray_GETITEM(values, cell)
        if (known := index.get(value)) is None:
            known = index.setdefault(None if isinstance(value, (float, np.floating)) and value != value else value,
                                     len(index))
        earlier[slot], codes[i] = i, known
    return codes.base, list(index)


cdef inline uint64_t hash_of(const char* cell, Py_ssize_t size) noexcept:
    """Its high bits are the well-mixed ones."""
    cdef uint64_t word = 0, mixed = 0
    cdef Py_ssize_t at
    for at in range(size // 8):
        memcpy(&word, cell + 8 * at, 8)
        mixed = (mixed ^ word ^ word >> 32) * 0x9e3779b97f4a7c15ULL
    for at in range(size // 8 * 8, size):
        word = word << 8 | <uint8_t>cell[at]
    return (mixed ^ mixed >> 32 ^ word) * 0x9e3779b97f4a7c15ULL


cdef inline bint are_same(const char* a, const char* b, Py_ssize_t size) noexcept:
    return (memcmp(a, b, 8) if size == 8 else memcmp(a, b, size)) == 0  # a constant size needs no call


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


def labels_in_use(const code[:] codes, list labels not None):
    """Those that have a code here. A code out of range has none."""
    cdef Py_ssize_t i
    cdef size_t n = len(labels)
    cdef uint8_t[::1] occurs = np.zeros(n + 1, np.uint8)
    with nogil:
        for i in range(codes.shape[0]):
            occurs[min(<size_t><int64_t>codes[i], n)] = True
    return [label for i, label in enumerate(labels) if occurs[i]]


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
