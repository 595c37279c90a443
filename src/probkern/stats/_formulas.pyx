"""Applies the formulas of ckernels/distributions to scalars and to arrays that broadcast.

Parameters always come as SciPy orders them: (*shapes, loc, scale).
"""
cimport cython
cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int64_t

from probkern._core._arrays cimport broadcast, common_shape, doubles, empty, has_shape, is_real_array, packed
from probkern._core._convert cimport FlatReader
from probkern._core._dispatch cimport current_formulas, formula_named, kernels_for
from probkern._core._rebuilt cimport Rebuilt
from probkern._core.ckernels cimport CK_N_OPERANDS, CK_X, ck_block, ck_operand, plain_values
from probkern.stats._operands cimport BLOCK, Elementwise, Few, Operands, has_lazy, new_vector, read_few

import numpy as np

from probkern._core.intake import real_array
from probkern._core.output import deliver, direct_output, float_itemsize
from probkern.stats._blockwise import lazy_values, sliced_values

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* value, cnp.dtype dtype, void* base)

cdef Py_ssize_t LEAST_TO_TABULATE = 4096
cdef cnp.dtype FLOAT64 = np.dtype(np.float64)


cdef inline bint is_in_place(x, tuple parameters, out) except -1:
    """Whether `out` is x, can take the results as they are, and can hold no parameter."""
    return (out is x and cnp.PyArray_CheckExact(x) and cnp.PyArray_ISCARRAY(x) and cnp.PyArray_TYPE(x) == cnp.NPY_DOUBLE
            and not any([cnp.PyArray_Check(parameter) for parameter in parameters]))


@cython.final
cdef class Formula(Rebuilt):
    """A named formula. `of_counts` says that x is mostly whole numbers, whose results can be tabulated."""

    cdef int index
    cdef bint of_counts, is_mass

    def __cinit__(self, str name, bint of_counts=False):
        self.index = formula_named(name)
        self.of_counts, self.is_mass = of_counts, of_counts and name.endswith("pdf")

    def __call__(self, x, tuple parameters not None, out=None, dtype=None):
        cdef Few few
        cdef double number
        cdef cnp.ndarray result
        if not (dtype is None and (out is None or is_in_place(x, parameters, out)) and read_few(x, parameters, &few)):
            if has_lazy(x, parameters):
                return lazy_values(self, x, parameters, out, dtype)
            if isinstance(out, cnp.ndarray) and not cnp.PyArray_ISCARRAY(out):
                return sliced_values(self.of_arrays, x, parameters, out, dtype)
            return self.of_arrays(x, parameters, out, dtype)
        if few.n < 0:
            current_formulas().evaluate(self.index, few.operands, 1, &number)
            return PyArray_Scalar(&number, FLOAT64, NULL)
        result = new_vector(few.n, cnp.NPY_DOUBLE) if out is None else out
        current_formulas().evaluate(self.index, few.operands, few.n, doubles(result))
        return result

    cpdef object of_arrays(self, x, tuple parameters, out, dtype):
        cdef Operands given = Operands.__new__(Operands, x, parameters)
        cdef Py_ssize_t itemsize = 8 if dtype is None else float_itemsize(dtype)
        if out is None and len(given.shape) > 1 and given.is_fortran():
            return self.of_arrays(given.arrays[CK_X].T, parameters, None, dtype).T
        if dtype is None and out is not None and getattr(out, "itemsize", 8) == 4:
            itemsize = 4
        # Each value is read before its result is written, so `out` may be an operand itself.
        result = None if out is None else direct_output(
            out, given.shape, itemsize, *[array for array in given.arrays if array is not None and array is not out])
        if result is None:
            result = empty(given.shape, cnp.NPY_FLOAT if itemsize == 4 else cnp.NPY_DOUBLE)
        cdef Values job = Values.__new__(Values)
        job.out, job.itemsize, job.needs_buffers = cnp.PyArray_BYTES(result), itemsize, itemsize == 4
        if self.of_counts and current_formulas().nanoseconds(self.index) > 1:
            self.tabulate(job, given, parameters)
        job.takes_integers = job.table is not None or self.is_mass
        job.start(self.index, given, given.shape, 1)
        return result if out is None and given.shape else deliver(result, out)

    cdef int tabulate(self, Values job, Operands given, tuple parameters) except -1:
        """Where many integers span a short range, evaluate the range once."""
        x = given.arrays[CK_X]
        if given.n_varying() != 1 or x is None or x.size < LEAST_TO_TABULATE or x.dtype.kind == "f":
            return 0
        low, high = extremes(x)
        if high - low < min(x.size // 8, 1 << 16) and max(-low, high) < 1 << 52:
            # look_up wants one more entry below, and two above. No integer in x reaches them.
            job.table = self.of_arrays(np.arange(low - 1, high + 3, dtype=FLOAT64), parameters, None, None).ravel()
            job.table_start = low
        return 0

    def bound(self, tuple parameters not None):
        """Its index and its operands, for a loop of one's own. The parameters are numbers."""
        return self.index, Operands(0.0, tuple(map(float, parameters))).numbers

    def total(self, x, tuple parameters not None, weights=None, bint with_squares=False):
        """The weighted sum of the results, and if asked of their squares. A weight of zero leaves its term out."""
        cdef Few few
        cdef double[BLOCK] terms
        cdef double first
        if weights is None and read_few(x, parameters, &few):
            current_formulas().evaluate(self.index, few.operands, abs(few.n), terms)
            first = current_formulas().sum(terms, NULL, abs(few.n), False)
            if with_squares:
                return first, current_formulas().sum(terms, NULL, abs(few.n), True)
            return first
        cdef Operands given = Operands.__new__(Operands, x, parameters)
        cdef Total job = Total.__new__(Total)
        job.needs_buffers = True
        shape = given.shape
        if weights is not None:
            shape = common_shape(shape, weights.shape)
            job.weights = FlatReader(broadcast(weights, shape))
        job.n_totals, job.totals = 1 + with_squares, job.found
        job.start(self.index, given, shape, 1)
        if with_squares:
            return job.found[0], job.found[1]
        return job.found[0]

    def over_last_axis(self, x, tuple parameters not None, expected, double tolerance, double mark, double start=0):
        """`start` plus the sums of the results along the last axis of the broadcast operands.

        Where x itself does not sum to `expected` within the tolerance, `mark` is added: NaN or an infinity.
        """
        cdef Operands given = Operands.__new__(Operands, x, parameters)
        shape, n_columns = given.shape[: len(given.shape) - 1], given.shape[len(given.shape) - 1]
        cdef cnp.ndarray terms, sums = empty(shape, cnp.NPY_DOUBLE)
        cdef Values values
        if n_columns == 0 or cnp.PyArray_SIZE(sums) < min(n_columns, 128):  # columns too short to fill the lanes
            terms, values = empty(given.shape, cnp.NPY_DOUBLE), Values.__new__(Values)
            values.out, values.itemsize = cnp.PyArray_BYTES(terms), 8
            values.start(self.index, given, given.shape, 1)
            sum_few_rows(terms, reader_of(x, given.shape), reader_of(expected, shape), tolerance, mark, sums)
            return raised(sums, start)
        cdef RowSums job = RowSums.__new__(RowSums)
        job.sums, job.n_columns, job.needs_buffers = <double*>cnp.PyArray_DATA(sums), n_columns, True
        job.expected, job.tolerance, job.mark = reader_of(expected, shape), tolerance, mark
        for i, array in enumerate(given.arrays):
            if array is not None:
                array = broadcast(array, given.shape)
                job.column_strides[i], given.arrays[i] = cnp.PyArray_STRIDE(array, len(shape)), array[..., 0]
        job.start(self.index, given, shape, n_columns)
        return raised(sums, start)


cdef cnp.ndarray raised(cnp.ndarray values, double step):
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(values) if step else 0):
        doubles(values)[i] += step
    return values


cdef inline FlatReader reader_of(values, tuple shape):
    cdef cnp.ndarray array = values if cnp.PyArray_Check(values) else np.asarray(values)
    return FlatReader.__new__(FlatReader, array if has_shape(array, shape) else broadcast(array, shape))


cdef int sum_few_rows(cnp.ndarray cells, FlatReader x, FlatReader expected, double tolerance, double mark,
                      cnp.ndarray sums) except -1:
    """`over_last_axis`, row by row."""
    cdef Py_ssize_t row, n = cnp.PyArray_DIM(cells, cnp.PyArray_NDIM(cells) - 1)
    cdef double* out = <double*>cnp.PyArray_DATA(sums)
    cdef double* values
    cdef double wanted
    for row in range(cnp.PyArray_SIZE(sums)):
        values = <double*>cnp.PyArray_DATA(cells) + row * n
        out[row] = current_formulas().sum(values, NULL, n, False)
        x.copy(row * n, n, values, 8, 0)
        expected.copy(row, 1, &wanted, 8, 0)
        if not fabs(current_formulas().sum(values, NULL, n, False) - wanted) <= tolerance:
            out[row] += mark
    return 0


cdef inline bint are_some_integers(x) noexcept:
    """A vector of int64 that is too short for threads."""
    return (cnp.PyArray_CheckExact(x) and cnp.PyArray_TYPE(x) == cnp.NPY_INT64 and cnp.PyArray_NDIM(x) == 1
            and cnp.PyArray_ISBEHAVED_RO(x) and cnp.PyArray_DIM(x, 0) < 1 << 18)


@cython.final
cdef class MassLookUp:
    """The categorical's mass or its log, straight from its tables where it can be, and else by `general`."""

    cdef bint log
    cdef object general

    def __cinit__(self, bint log, general):
        self.log, self.general = log, general

    def __call__(self, k, tuple parameters not None, out, dtype):
        chances, loc, _ = parameters
        tables = chances.padded_tables if out is None and dtype is None and type(loc) is int else None
        if not tables or has_lazy(k, ()):
            return self.general(k, parameters, out, dtype)
        cdef cnp.ndarray result = look_up(tables[self.log], k if is_real_array(k) else real_array(k, "k"), loc, True)
        return result if cnp.PyArray_NDIM(result) else result[()]


cpdef cnp.ndarray look_up(table, x, double loc, bint whole_only):
    """table[1 + floor(x - loc)], held within the table, whose last entry is for NaN alone.

    With `whole_only`, a fraction gets table[0].
    """
    cdef cnp.ndarray result, entries = packed(table, 1)
    cdef Py_ssize_t length = cnp.PyArray_DIM(entries, 0)
    cdef Few few
    if not 1 < length < 1 << 31:
        raise ValueError("A table must have from 1 to 2^31 - 2 entries.")
    if are_some_integers(x) and fabs(loc) < 2.0 ** 52 and loc == <int64_t>loc:
        result = new_vector(cnp.PyArray_DIM(x, 0), cnp.NPY_DOUBLE)
        current_formulas().look_up_integers(doubles(entries), length, <int64_t>loc,
                                            ck_block(cnp.PyArray_DATA(x), cnp.PyArray_STRIDE(x, 0) // 8),
                                            cnp.PyArray_DIM(x, 0), doubles(result))
        return result
    if read_few(x, (0.0, 1.0), &few):
        result = new_vector(few.n, cnp.NPY_DOUBLE)
        current_formulas().look_up(doubles(entries), length, loc, whole_only, few.operands[<int>CK_X], abs(few.n),
                                   doubles(result))
        return result
    cdef Operands given = Operands.__new__(Operands, x, (0.0, 1.0))
    cdef Values job = Values.__new__(Values)
    result = empty(given.shape, cnp.NPY_DOUBLE)
    job.out, job.itemsize, job.takes_integers = cnp.PyArray_BYTES(result), 8, True
    job.table, job.table_start, job.whole_only = entries, loc, whole_only
    job.start(0, given, given.shape, 1)
    return result


def extremes(x):
    """The least and the greatest of some values, as floats. Both are NaN if any is."""
    cdef Few few
    cdef double[2] found
    if read_few(x, (0.0, 1.0), &few):
        current_formulas().find_extremes(few.operands[<int>CK_X].data, abs(few.n), found)
        return found[0], found[1]
    cdef Operands given = Operands.__new__(Operands, x, (0.0, 1.0))
    cdef Extremes job = Extremes.__new__(Extremes)
    job.n_totals, job.totals = 3, job.found
    job.start(0, given, given.shape, 1)
    return job.found[0], job.found[1]


@cython.final
cdef class Extremes(Elementwise):
    """Its sums are the least value, the greatest, and whether it has seen any."""

    cdef double[3] found

    cdef double value_nanoseconds(self) noexcept:
        return 0.05

    cdef void process(self, Py_ssize_t first, Py_ssize_t n, double* buffers, double* sums) noexcept nogil:
        cdef ck_operand[CK_N_OPERANDS] operands
        cdef double[3] own = [0, 0, 1]
        self.read(first, n, 0, buffers, operands)
        self.formulas.find_extremes(operands[<int>CK_X].data, n if operands[<int>CK_X].varies else 1, own)
        widen(sums, own)

    cdef void combine(self, const double* sums) noexcept nogil:
        widen(self.totals, sums)


cdef inline void widen(double* bounds, const double* other) noexcept nogil:
    cdef bint replaces = not bounds[2] or other[0] != other[0]
    bounds[0] = other[0] if replaces or other[0] < bounds[0] else bounds[0]
    bounds[1] = other[1] if replaces or other[1] > bounds[1] else bounds[1]
    bounds[2] = 1


@cython.final
cdef class Values(Elementwise):
    cdef char* out
    cdef Py_ssize_t itemsize
    cdef cnp.ndarray table  # in place of the formula, if given
    cdef double table_start
    cdef bint whole_only

    cdef double value_nanoseconds(self) noexcept:
        return 0.3 if self.table is not None else Elementwise.value_nanoseconds(self)

    cdef void process(self, Py_ssize_t first, Py_ssize_t n, double* buffers, double* sums) noexcept nogil:
        cdef ck_operand[CK_N_OPERANDS] operands
        cdef double* results = <double*>self.out + first if self.itemsize == 8 else buffers
        self.read(first, n, 0, buffers, operands)
        if self.table is None:
            self.formulas.evaluate(self.index, operands, n, results)
        else:
            self.formulas.look_up(<double*>cnp.PyArray_DATA(self.table), cnp.PyArray_DIM(self.table, 0),
                                  self.table_start, self.whole_only, operands[<int>CK_X], n, results)
        if self.itemsize == 4:
            kernels_for(4).convert(plain_values(results, 8), n, <float*>self.out + first)


@cython.final
cdef class Total(Elementwise):
    cdef FlatReader weights
    cdef double[2] found

    cdef void process(self, Py_ssize_t first, Py_ssize_t n, double* buffers, double* sums) noexcept nogil:
        cdef ck_operand[CK_N_OPERANDS] operands
        cdef const double* weights = NULL
        cdef Py_ssize_t power
        self.read(first, n, 0, buffers, operands)
        self.formulas.evaluate(self.index, operands, n, buffers)
        if self.weights is not None:
            weights = <const double*>self.weights.read(first, n, buffers + BLOCK, 8, 0)
        for power in range(self.n_totals):
            sums[power] += self.formulas.sum(buffers, weights, n, power == 1)


@cython.final
cdef class RowSums(Elementwise):
    """Goes column by column, so that a parameter that belongs to a column is a number."""

    cdef double* sums
    cdef FlatReader expected
    cdef double tolerance, mark
    cdef Py_ssize_t n_columns

    cdef void process(self, Py_ssize_t first, Py_ssize_t n, double* buffers, double* unused) noexcept nogil:
        cdef ck_operand[CK_N_OPERANDS] operands
        cdef Py_ssize_t column
        for column in range(self.n_columns):
            self.read(first, n, column, buffers, operands)
            self.formulas.evaluate(self.index, operands, n, buffers)
            self.formulas.accumulate(ck_operand(buffers, True, False), n, column > 0, self.sums + first)
            self.formulas.accumulate(operands[<int>CK_X], n, column > 0, buffers + BLOCK)
        cdef bint varies = not self.expected.is_constant()
        cdef const void* expected = self.expected.read(first if varies else 0, n if varies else 1, buffers, 8, 0)
        self.formulas.mark_misses(buffers + BLOCK, ck_operand(<const double*>expected, varies, False), self.tolerance,
                                  self.mark, n, self.sums + first)
