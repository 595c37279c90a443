"""Per-element picks from, and searches in, tables with one entry per class."""
cimport cython
cimport numpy as cnp
from libc.math cimport NAN, fabs

from probkern._core._convert cimport FlatReader
from probkern._core._jobs cimport Job

import numpy as np

cnp.import_array()

cdef enum:
    BLOCK = 512


def pick(tables, x, double below, double above, bint whole_only, double tolerance=-1):
    """tables[..., floor(x)]. Off the table, or with `whole_only` for a fraction, it is `below` or `above`.

    Given a tolerance, it is NaN where the table is not probabilities that sum to 1 within it.
    """
    cdef PerClass job = PerClass.__new__(PerClass)
    job.below, job.above, job.whole_only, job.tolerance = below, above, whole_only, tolerance
    return job.collect(tables, x)


def count_below(tables, x):
    """How many entries of each ascending table are less than x."""
    cdef PerClass job = PerClass.__new__(PerClass)
    job.searches = True
    return job.collect(tables, x)


@cython.final
cdef class PerClass(Job):
    cdef const double* tables
    cdef FlatReader x, members
    cdef double* out
    cdef Py_ssize_t n, n_classes, chunk_size, step
    cdef double below, above, tolerance
    cdef bint whole_only, searches

    cdef object collect(self, stack_of_tables, x):
        cdef cnp.ndarray tables = np.ascontiguousarray(stack_of_tables, np.float64)
        stack = (<object>tables).shape[: tables.ndim - 1]
        shape = np.broadcast_shapes(stack, x.shape)
        cdef cnp.ndarray out = np.empty(shape)
        self.tables, self.n_classes = <double*>cnp.PyArray_DATA(tables), cnp.PyArray_DIM(tables, tables.ndim - 1)
        self.out, self.n = <double*>cnp.PyArray_DATA(out), cnp.PyArray_SIZE(out)
        if self.n_classes == 0:
            raise ValueError("A table needs at least one class.")
        self.x = FlatReader(np.broadcast_to(x, shape))
        cdef Py_ssize_t n_members = cnp.PyArray_SIZE(tables) // self.n_classes
        if n_members == self.n:
            self.step = 1
        elif n_members > 1:
            self.members = FlatReader(np.broadcast_to(np.arange(n_members, dtype=np.float64).reshape(stack), shape))
        self.reserve(2 * BLOCK * sizeof(double))
        self.chunk_size = self.split(self.n, 3 if self.searches else 1 + 0.3 * self.n_classes * (self.tolerance >= 0), BLOCK)
        self.run()
        return out

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        cdef Py_ssize_t i, count, k = self.n_classes, first = chunk * self.chunk_size
        cdef Py_ssize_t stop = min(first + self.chunk_size, self.n)
        cdef const double* x
        cdef const double* members = NULL
        cdef const double* table
        cdef const double* tables = self.tables
        cdef double* out = self.out
        cdef Py_ssize_t step = self.step
        cdef double below = self.below, above = self.above, tolerance = self.tolerance, at
        cdef bint whole_only = self.whole_only, searches = self.searches
        while first < stop:
            count = min(<Py_ssize_t>BLOCK, stop - first)
            x = <const double*>self.x.read(first, count, scratch, 8, 0)
            if self.members is not None:
                members = <const double*>self.members.read(first, count, <double*>scratch + <int>BLOCK, 8, 0)
            for i in range(count):
                table, at = tables + k * (<Py_ssize_t>members[i] if members != NULL else (first + i) * step), x[i]
                if searches:
                    out[first + i] = search(table, k, at)
                elif tolerance >= 0 and not is_distribution(table, k, tolerance):
                    out[first + i] = NAN
                elif 0 <= at < k:
                    out[first + i] = table[<Py_ssize_t>at] if not whole_only or <Py_ssize_t>at == at else below
                else:
                    out[first + i] = below if at < 0 else above if at > 0 else NAN
            first += count


cdef inline bint is_distribution(const double* p, Py_ssize_t n, double tolerance) noexcept nogil:
    cdef double total = -1, least = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += p[i]
        least = p[i] if p[i] < least else least
    return least == 0 and fabs(total) <= tolerance


cdef inline double search(const double* table, Py_ssize_t n, double x) noexcept nogil:
    """Bisection without a branch to mispredict."""
    cdef Py_ssize_t first = 0, half
    while n > 1:
        half = n >> 1
        first += half * (table[first + half - 1] < x)
        n -= half
    return first + (table[first] < x)
