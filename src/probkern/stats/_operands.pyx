"""The numbers and arrays that a formula takes, and the loop over blocks of them."""
cimport cython
cimport numpy as cnp

from probkern._core._arrays cimport broadcast, common_shape, has_shape, is_real_array, shape_of
from probkern._core._convert cimport FlatReader, Strided, convert, is_plain, is_ready, strided
from probkern._core._dispatch cimport current_formulas
from probkern._core.ckernels cimport CK_X

from probkern._core._lists import from_list
from probkern._core.intake import real_array
from probkern._core.shards import is_lazy

cnp.import_array()

cdef Py_ssize_t LONG_BLOCK = 16384  # where nothing is converted, the second level of cache will do


cdef bint read_few(x, tuple parameters, Few* few) except -1:
    """Whether they are few. Then they need no job, which would take longer to set up than to run."""
    cdef Py_ssize_t i, n = len(parameters)
    few.n = -1
    for i in range(CK_N_OPERANDS):
        few.values[i][0], few.operands[i] = 1, ck_operand(&few.values[i][0], False, False)
    if not (2 <= n < CK_N_OPERANDS and read_one(x, CK_X, few)):
        return False
    for i in range(n):
        if not read_one(parameters[i], slot(i, n), few):
            return False
    return True


cdef inline bint read_one(given, int which, Few* few) except -1:
    value = from_list(given) if type(given) is list and len(given) <= BLOCK else given
    if not is_real_array(value):
        return read_number(value, few.values[which])
    cdef cnp.ndarray array = value
    cdef Py_ssize_t n = cnp.PyArray_SIZE(array)
    if not (cnp.PyArray_NDIM(array) == 1 and 0 < n <= BLOCK and few.n in (-1, n)):
        return False
    cdef Strided values = strided(array, 0, cnp.PyArray_STRIDE(array, 0))
    few.n, few.operands[which].varies = n, n > 1
    if is_ready(values, 8) and value is given:
        few.operands[which].data = <const double*>values.data
    else:
        convert(values, 1, n, few.values[which], 8)
    return True


def is_plain_operand(value):
    """A Python number, or an array that `real_array` would return as it is."""
    return PyFloat_Check(value) or PyLong_Check(value) or is_real_array(value)


cpdef bint has_lazy(x, tuple parameters) except -1:
    for parameter in parameters:
        if is_lazy_operand(parameter):
            return True
    return is_lazy_operand(x)


cdef inline bint is_lazy_operand(value) except -1:
    """The usual ones are told at once."""
    if PyFloat_Check(value) or PyLong_Check(value) or value is None or cnp.PyArray_Check(value):
        return False
    return is_lazy(value)


@cython.final
@cython.no_gc
cdef class Operands:
    """Each operand as a number or as an array, and the shape that they broadcast to."""

    def __cinit__(self, x, tuple parameters):
        cdef Py_ssize_t i, n = len(parameters)
        if not 2 <= n < CK_N_OPERANDS:
            raise ValueError("Expected loc, scale and at most two shapes.")
        self.numbers, self.arrays, self.shape = [0, 0, 1, 1, 1], [None] * <int>CK_N_OPERANDS, ()
        self.add(CK_X, x, "x")
        for i in range(n):
            self.add(slot(i, n), parameters[i], "A parameter")

    cdef int add(self, int which, value, str name) except -1:
        if read_number(value, &self.numbers[which]):
            return 0
        cdef cnp.ndarray array = value if is_real_array(value) else real_array(value, name)
        self.arrays[which] = array
        if not self.shape:
            self.shape = shape_of(array)
        elif not has_shape(array, self.shape):
            try:
                self.shape = common_shape(self.shape, shape_of(array))
            except ValueError:
                raise ValueError(f"Arguments of shapes {self.shape} and {shape_of(array)} do not broadcast.") from None
        return 0

    cdef Py_ssize_t n_varying(self):
        return sum([array is not None and array.size != 1 for array in self.arrays])

    cdef bint is_fortran(self):
        """Whether x alone is an array, and is best read by columns."""
        x = self.arrays[CK_X]
        return (len(self.shape) > 1 and x is not None and x.flags.fnc
                and sum([array is not None for array in self.arrays]) == 1)


cdef class Elementwise(Job):
    """Calls `process` on blocks of the flattened operands."""

    cdef double value_nanoseconds(self) noexcept:
        return self.formulas.nanoseconds(self.index)

    cdef int start(self, int index, Operands given, tuple shape, Py_ssize_t n_columns) except -1:
        cdef FlatReader reader
        cdef int i
        self.formulas, self.index = current_formulas(), index
        self.numbers, self.keep_alive, self.n = given.numbers, [], 1
        for length in shape:
            self.n *= <Py_ssize_t>length
        for i, array in enumerate(given.arrays):
            if array is not None:
                reader = FlatReader.__new__(
                    FlatReader, array if cnp.PyArray_SIZE(array) in (1, self.n) else broadcast(array, shape))
                self.keep_alive.append(reader)
                self.readers[i], self.varies[i] = <void*>reader, not reader.is_constant()
                if i == CK_X and self.takes_integers and self.varies[i] and reader.ndim == 1 and is_plain(
                        reader.last_axes, cnp.NPY_INT64):
                    self.integers = <const double*>reader.last_axes.data
                else:
                    self.needs_buffers |= self.varies[i] and not reader.is_direct(8)
        self.reserve((CK_N_OPERANDS + 2) * BLOCK * sizeof(double))
        self.chunk_size = self.split(self.n, n_columns * (self.value_nanoseconds() + 0.1 * len(self.keep_alive)), BLOCK)
        self.block = BLOCK if self.needs_buffers else LONG_BLOCK
        return self.run()

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* sums) noexcept nogil:
        cdef Py_ssize_t first = chunk * self.chunk_size, stop = min(first + self.chunk_size, self.n)
        while first < stop:
            self.process(first, min(self.block, stop - first), <double*>scratch, sums)
            first += self.block

    cdef void read(self, Py_ssize_t first, Py_ssize_t n, Py_ssize_t column, double* buffers,
                   ck_operand* operands) noexcept nogil:
        """Uses the buffers from the third on."""
        cdef int i
        for i in range(CK_N_OPERANDS):
            operands[i] = ck_operand(&self.numbers[i], self.varies[i], i == CK_X and self.integers != NULL)
            if operands[i].is_int64:
                operands[i].data = self.integers + first
            elif self.readers[i] != NULL:
                operands[i].data = <const double*>(<FlatReader>self.readers[i]).read(
                    first if self.varies[i] else 0, n if self.varies[i] else 1, buffers + (2 + i) * BLOCK, 8,
                    column * self.column_strides[i])

    cdef void process(self, Py_ssize_t first, Py_ssize_t n, double* buffers, double* sums) noexcept nogil:
        pass
