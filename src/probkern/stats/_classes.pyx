"""Per-element picks from, and searches in, tables with one entry per class."""
cimport cython
cimport numpy as cnp
from libc.math cimport NAN

from probkern._core._convert cimport FlatReader
from probkern._core._dispatch cimport current_formulas
from probkern._core._jobs cimport Job
from probkern._core.ckernels cimport ck_operand

import numpy as np

from probkern._core._arrays import broadcast, common_shape
from probkern._core.intake import packed_floats

cnp.import_array()

cdef enum:
    BLOCK = 128


def pick(tables, x, double below, double above, bint whole_only, tolerance=None):
    """tables[..., floor(x)]. Off the table, or with `whole_only` for a fraction, it is `below` or `above`.

    Given a tolerance, it is NaN where the table is not probabilities that sum to 1 within it.
    Each table must then have an x of its own.
    """
    cdef PerClass job = PerClass.__new__(PerClass)
    job.below, job.above, job.whole_only = below, above, whole_only
    job.checks, job.tolerance = tolerance is not None, tolerance or 0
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
    cdef bint checks
    cdef bint whole_only, searches

    cdef object collect(self, stack_of_tables, x):
        cdef cnp.ndarray tables = packed_floats(stack_of_tables)
        stack = (<object>tables).shape[: tables.ndim - 1]
        shape = common_shape(stack, x.shape)
        cdef cnp.ndarray out = np.empty(shape)
        self.tables, self.n_classes = <double*>cnp.PyArray_DATA(tables), cnp.PyArray_DIM(tables, tables.ndim - 1)
        self.out, self.n = <double*>cnp.PyArray_DATA(out), cnp.PyArray_SIZE(out)
        if self.n_classes == 0:
            raise ValueError("A table needs at least one class.")
        self.x = FlatReader(broadcast(np.asarray(x), shape))
        cdef Py_ssize_t n_members = cnp.PyArray_SIZE(tables) // self.n_classes
        if n_members == self.n:
            self.step = 1
        elif self.checks:
            raise ValueError("Only tables with one x each can be checked.")
        elif n_members > 1:
            self.members = FlatReader(broadcast(np.arange(n_members, dtype=np.float64).reshape(stack), shape))
        self.reserve(2 * BLOCK * sizeof(double))
        self.chunk_size = self.split(self.n, 3 if self.searches else 1 + 0.3 * self.n_classes * self.checks, BLOCK)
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
        cdef double* sums = <double*>scratch + <int>BLOCK  # in the place of `members`, which checks do not have
        cdef double unit = 1
        cdef ck_operand one = ck_operand(&unit, False, False)
        cdef Py_ssize_t step = self.step
        cdef double below = self.below, above = self.above, at
        cdef bint whole_only = self.whole_only, searches = self.searches
        while first < stop:
            count = min(<Py_ssize_t>BLOCK, stop - first)
            x = <const double*>self.x.read(first, count, scratch, 8, 0)
            if self.members is not None:
                members = <const double*>self.members.read(first, count, <double*>scratch + <int>BLOCK, 8, 0)
            if self.checks:
                current_formulas().sum_probabilities(tables + first * k, count, k, sums)
            for i in range(count):
                table, at = tables + k * (<Py_ssize_t>members[i] if members != NULL else (first + i) * step), x[i]
                if searches:
                    out[first + i] = search(table, k, at)
                elif 0 <= at < k:
                    out[first + i] = table[<Py_ssize_t>at] if not whole_only or <Py_ssize_t>at == at else below
                else:
                    out[first + i] = below if at < 0 else above if at > 0 else NAN
            if self.checks:
                current_formulas().mark_misses(sums, one, self.tolerance, NAN, count, out + first)
            first += count
