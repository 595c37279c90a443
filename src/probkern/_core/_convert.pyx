"""Reads any real NumPy array as float32 or float64, a piece at a time and without the GIL."""
cimport cython
cimport numpy as cnp
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from probkern._core._dispatch cimport kernels_for
from probkern._core.ckernels cimport (CK_FLOAT32, CK_FLOAT64, CK_INT32, CK_INT64, CK_N_TYPES, CK_UINT8, ck_values,
                                      real)

cnp.import_array()

ctypedef long double longdouble

cdef struct half:
    uint16_t bits

cdef enum:
    SWAPPED = 128  # values at a time

ctypedef fused number:
    half
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double
    longdouble


cdef Strided strided(cnp.ndarray array, Py_ssize_t run_stride, Py_ssize_t stride) except *:
    cdef int type_number = cnp.PyArray_TYPE(array)
    if not (cnp.PyTypeNum_ISNUMBER(type_number) and not cnp.PyTypeNum_ISCOMPLEX(type_number)):
        raise TypeError(f"Expected real numbers, not {array.dtype}.")
    return Strided(cnp.PyArray_BYTES(array), run_stride, stride, type_number, cnp.PyArray_ITEMSIZE(array),
                   cnp.PyArray_ISBYTESWAPPED(array), cnp.PyArray_CHKFLAGS(array, cnp.NPY_ARRAY_ALIGNED),
                   kernel_type(array))


cdef inline ck_type kernel_type(cnp.ndarray array) noexcept:
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array)
    if cnp.PyArray_ISBYTESWAPPED(array) or size not in (1, 4, 8):
        return CK_N_TYPES
    if cnp.PyArray_ISFLOAT(array):
        return CK_FLOAT32 if size == 4 else CK_FLOAT64
    if cnp.PyArray_ISSIGNED(array):
        return CK_INT32 if size == 4 else CK_INT64 if size == 8 else CK_N_TYPES
    return CK_UINT8 if size == 1 else CK_N_TYPES


cdef inline void cast_run(const char* data, Py_ssize_t stride, Py_ssize_t count, number value,
                          real* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&value, data + i * stride, sizeof(number))
        if number is half:
            out[i] = widened(value.bits)
        else:
            out[i] = <real>value


cdef void cast(Strided source, Py_ssize_t n_runs, Py_ssize_t count, number kind, real* out) noexcept nogil:
    """`kind` only carries the type."""
    cdef Py_ssize_t r
    for r in range(n_runs):
        if source.stride == sizeof(number):  # a constant stride lets the compiler vectorise
            cast_run(source.data + r * source.run_stride, sizeof(number), count, kind, out + r * count)
        else:
            cast_run(source.data + r * source.run_stride, source.stride, count, kind, out + r * count)


cdef inline float widened(uint16_t narrow) noexcept nogil:
    """Without branches, so that a loop of them is vectorised. An exponent's bias is 15 there, and 127 here."""
    cdef uint32_t size = narrow & 0x7fff
    cdef uint32_t bits = (size << 13) + (112 << 23) + (size >= 0x7c00) * (112 << 23) + (size < 0x400) * (1 << 23)
    cdef uint32_t implied = (size < 0x400) * (113 << 23)  # a subnormal has no leading 1
    cdef float value, excess
    memcpy(&value, &bits, 4)
    memcpy(&excess, &implied, 4)
    value -= excess
    memcpy(&bits, &value, 4)
    bits |= <uint32_t>(narrow >> 15) << 31
    memcpy(&value, &bits, 4)
    return value


cdef inline void reverse_bytes(Strided source, Py_ssize_t count, Py_ssize_t size, char* out) noexcept nogil:
    cdef Py_ssize_t i, b
    cdef char[16] value
    for i in range(count):
        memcpy(value, source.data + i * source.stride, size)
        for b in range(size):
            out[i * size + b] = value[size - 1 - b]


cdef void convert_swapped(Strided source, Py_ssize_t count, real* out) noexcept nogil:
    """One run in foreign byte order."""
    cdef longdouble[SWAPPED] room
    cdef Strided native = source
    cdef Py_ssize_t n, size = source.itemsize
    native.data, native.stride, native.swapped = <char*>room, size, False
    while (n := min(count, SWAPPED)) > 0:
        if size == 8:  # a constant size makes it one instruction
            reverse_bytes(source, n, 8, <char*>room)
        elif size == 4:
            reverse_bytes(source, n, 4, <char*>room)
        else:
            reverse_bytes(source, n, size, <char*>room)
        convert_to(native, 1, n, out)
        source.data += n * source.stride
        out += n
        count -= n


cdef void convert_to(Strided source, Py_ssize_t n_runs, Py_ssize_t count, real* out) noexcept nogil:
    cdef int kind = source.type_number, size = source.itemsize
    cdef Py_ssize_t r
    if source.swapped:
        for r in range(n_runs):
            convert_swapped(source, count, out + r * count)
            source.data += source.run_stride
    elif kind == cnp.NPY_FLOAT16:
        cast[half, real](source, n_runs, count, half(0), out)
    elif kind == cnp.NPY_DOUBLE:
        cast(source, n_runs, count, <double>0, out)
    elif kind == cnp.NPY_FLOAT:
        cast(source, n_runs, count, <float>0, out)
    elif kind == cnp.NPY_LONGDOUBLE:
        cast(source, n_runs, count, <longdouble>0, out)
    elif cnp.PyTypeNum_ISSIGNED(kind):
        if size == 1:
            cast[int8_t, real](source, n_runs, count, 0, out)
        elif size == 2:
            cast[int16_t, real](source, n_runs, count, 0, out)
        elif size == 4:
            cast[int32_t, real](source, n_runs, count, 0, out)
        else:
            cast[int64_t, real](source, n_runs, count, 0, out)
    elif size == 1:
        cast[uint8_t, real](source, n_runs, count, 0, out)
    elif size == 2:
        cast[uint16_t, real](source, n_runs, count, 0, out)
    elif size == 4:
        cast[uint32_t, real](source, n_runs, count, 0, out)
    else:
        cast[uint64_t, real](source, n_runs, count, 0, out)


cdef void convert(Strided source, Py_ssize_t n_runs, Py_ssize_t count, void* out,
                  Py_ssize_t itemsize) noexcept nogil:
    """Write `n_runs` runs of `count` values end to end, as floats of `itemsize` bytes."""
    if source.run_stride == count * source.stride:
        n_runs, count = 1, n_runs * count
    cdef Py_ssize_t r
    if source.type != CK_N_TYPES and count >= 32:
        for r in range(n_runs):
            kernels_for(itemsize).convert(ck_values(source.data + r * source.run_stride, source.stride, source.type),
                                          count, <char*>out + r * count * itemsize)
    elif itemsize == 4:
        convert_to(source, n_runs, count, <float*>out)
    else:
        convert_to(source, n_runs, count, <double*>out)


@cython.final
cdef class FlatReader:
    """An array of any layout, read as if it had been flattened in C order."""

    def __cinit__(self, cnp.ndarray array not None):
        cdef Py_ssize_t length, stride
        cdef int axis, n = 0
        self.array = array
        # Axes are kept innermost first, and merged where one continues the other.
        for axis in reversed(range(cnp.PyArray_NDIM(array))):
            length, stride = cnp.PyArray_DIM(array, axis), cnp.PyArray_STRIDE(array, axis)
            if n > 0 and stride == self.shape[n - 1] * self.strides[n - 1]:
                self.shape[n - 1] *= length
            elif length != 1:
                self.shape[n], self.strides[n] = length, stride
                n += 1
        if n == 0:
            self.shape[0], self.strides[0], n = 1, cnp.PyArray_ITEMSIZE(array), 1
        self.ndim = n
        self.last_axes = strided(array, self.strides[1], self.strides[0])

    cdef bint is_direct(self, Py_ssize_t itemsize) noexcept nogil:
        return self.ndim == 1 and is_ready(self.last_axes, itemsize)

    cdef bint is_constant(self) noexcept nogil:
        return self.ndim == 1 and (self.shape[0] == 1 or self.strides[0] == 0)

    cdef void copy(self, Py_ssize_t start, Py_ssize_t count, void* out, Py_ssize_t itemsize,
                   Py_ssize_t shift) noexcept nogil:
        cdef Py_ssize_t width = self.shape[0], position, length, n_runs
        cdef Strided part = self.last_axes
        cdef int axis
        while count > 0:
            part.data, position = self.last_axes.data + shift, start
            for axis in range(self.ndim):
                part.data += position % self.shape[axis] * self.strides[axis]
                position //= self.shape[axis]
            length, n_runs = min(count, width - start % width), 1
            if length == width and self.ndim > 1:
                n_runs = min(count // width, self.shape[1] - start // width % self.shape[1])
            convert(part, n_runs, length, out, itemsize)
            start += n_runs * length
            count -= n_runs * length
            out = <char*>out + n_runs * length * itemsize

    cdef const void* read(self, Py_ssize_t start, Py_ssize_t count, void* buffer,
                          Py_ssize_t itemsize, Py_ssize_t shift) noexcept nogil:
        """The values where they lie, or else in `buffer`. `shift` moves the whole array by so many bytes."""
        if self.is_direct(itemsize):
            return self.last_axes.data + shift + start * itemsize
        self.copy(start, count, buffer, itemsize, shift)
        return buffer
