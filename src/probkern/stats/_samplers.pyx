"""Random draws from the families of ckernels/distributions."""
cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uint64_t
from numpy.random cimport BitGenerator, bitgen_t

from probkern._core._arrays cimport common_shape, doubles, empty
from probkern._core._dispatch cimport current_formulas, kernels_for
from probkern._core._rebuilt cimport Rebuilt
from probkern._core.ckernels cimport CK_DRAW_BLOCK, CK_KEY_WORDS, CK_LOC, CK_N_OPERANDS, ck_operand, plain_values
from probkern.stats._operands cimport BLOCK, Elementwise, Few, Operands, new_vector, read_few

from numpy.random import Generator

from probkern._core.output import deliver, direct_output, float_itemsize
from probkern.stats._drawing import TOO_LARGE, is_whole, shape_of_draws, shifted_counts

cnp.import_array()

assert <int>BLOCK == <int>CK_DRAW_BLOCK

cdef tuple DEFAULTS = ((0, 1.0), (1.0,), ())


def rvs(self, *args, size=None, random_state=None, rng=None, out=None, dtype=None, **kwds):
    """Random draws. As in SciPy, `size` may follow the parameters by position."""
    # This is `Family.rvs`. In Python, its arguments alone would take longer than NumPy takes for a few draws.
    if size is None and len(args) == len(self._parameter_names) + 1:
        args, size = args[:len(args) - 1], args[len(args) - 1]
    sampler = self._draw
    parameters = None if kwds or type(sampler) is not Sampler else (<Sampler>sampler).completed(args)
    if parameters is None:
        family, parameters = self._parse(*args, **kwds)
        sampler = family._draw
    source = random_state if rng is None else rng if random_state is None else None
    if type(source) is not Generator:
        source = self._source(rng, random_state)
    if type(sampler) is Sampler:
        draws = (<Sampler>sampler).draw(parameters, size, source, out, dtype)
    else:
        draws = sampler(parameters, size, source, out, dtype)
    return self._at(args, kwds)._refuse_to_draw() if draws is None else draws


@cython.final
cdef class Sampler(Rebuilt):
    cdef int index
    cdef Py_ssize_t n_shapes
    cdef bint of_counts

    def __cinit__(self, str family, Py_ssize_t n_shapes, bint of_counts):
        self.n_shapes = n_shapes
        self.index, self.of_counts = current_formulas().sampler_named(family.encode()), of_counts
        if self.index < 0:
            raise KeyError(family)

    cdef tuple completed(self, tuple given):
        """With the default loc and scale, or None unless these are plainly the first parameters."""
        if not self.n_shapes <= len(given) <= self.n_shapes + 2 - self.of_counts:
            return None
        for value in given:
            if value is None:
                return None
        return given + DEFAULTS[len(given) - self.n_shapes]

    def __call__(self, tuple parameters not None, size, rng, out=None, dtype=None):
        """None if a parameter is invalid. Counts are integers unless `out`, `dtype` or `loc` says otherwise."""
        return self.draw(parameters, size, rng, out, dtype)

    cdef object draw(self, tuple parameters, size, rng, out, dtype):
        cdef Few few
        if out is None and dtype is None and read_few(0.0, parameters, &few):
            loc = parameters[len(parameters) - 2]
            if ((size is None or (type(size) is int and 0 < size <= <int>BLOCK and few.n in (-1, size)))
                    and (not self.of_counts or (type(loc) is int and not loc))):
                return self.draw_few(few.operands, few.n if size is None else size, rng)
        cdef Operands given = Operands.__new__(Operands, 0.0, parameters)
        cdef tuple shape = shape_of_draws(getattr(out, "shape", None) if size is None else size, given.shape)
        if size is not None and 0 in shape and self(parameters, None, rng, None, float) is None:
            return None
        if self.of_counts and out is None and dtype is None:
            loc = parameters[len(parameters) - 2] if given.arrays[CK_LOC] is None else given.arrays[CK_LOC]
            if type(loc) is int or is_whole(loc):
                given.numbers[<int>CK_LOC], given.arrays[CK_LOC] = 0, None
                if (counts := self.fill(given, shape, rng, empty(shape, cnp.NPY_INT64))) is None:
                    return None
                return counts if shape and type(loc) is int and loc == 0 else shifted_counts(counts, loc)
        result = None if out is None else direct_output(out, shape, 8, *[a for a in given.arrays if a is not None])
        if result is None:
            result = empty(shape, cnp.NPY_DOUBLE if dtype is None or float_itemsize(dtype) == 8 else cnp.NPY_FLOAT)
        if self.fill(given, shape, rng, result) is None:
            return None
        return result if out is None and shape else deliver(result, out)

    cdef object draw_few(self, const ck_operand* operands, Py_ssize_t n, rng):
        """One number if n is -1."""
        cdef uint64_t[CK_KEY_WORDS] key
        cdef double[BLOCK] counts
        cdef cnp.ndarray result = new_vector(n, cnp.NPY_INT64 if self.of_counts else cnp.NPY_DOUBLE)
        take_key(rng, key)
        if not current_formulas().draw(self.index, key, 0, operands, abs(n),
                                       <double*>counts if self.of_counts else doubles(result)):
            return None
        if self.of_counts and not current_formulas().to_counts(counts, abs(n), <int64_t*>doubles(result)):
            raise ValueError(TOO_LARGE)
        return result if n > 0 else result.item() if self.of_counts else result[()]

    cdef object fill(self, Operands given, tuple shape, rng, cnp.ndarray result):
        cdef Draws job = Draws.__new__(Draws)
        job.out, job.type_number, job.needs_buffers = cnp.PyArray_BYTES(result), cnp.PyArray_TYPE(result), True
        take_key(rng, job.key)
        job.start(self.index, given, common_shape(shape, given.shape) if given.shape else shape, 1)
        if job.overflowed and not job.failed:
            raise ValueError(TOO_LARGE)
        return None if job.failed else result


cdef int take_key(rng, uint64_t* key) except -1:
    """NumPy's generators give one number per call through a pointer, so they only seed vectors of our own."""
    cdef BitGenerator bit_generator = rng.bit_generator
    cdef bitgen_t* source = &bit_generator._bitgen
    cdef int i
    lock = bit_generator.lock
    lock.acquire(False) or lock.acquire()  # to be ready to wait would take a look at the clock
    for i in range(CK_KEY_WORDS):
        key[i] = source.next_uint64(source.state)
    lock.release()
    return 0


@cython.final
cdef class Draws(Elementwise):
    cdef uint64_t[CK_KEY_WORDS] key
    cdef char* out
    cdef int type_number
    cdef bint failed, overflowed

    cdef double value_nanoseconds(self) noexcept:
        return 1.5

    cdef void process(self, Py_ssize_t first, Py_ssize_t n, double* buffers, double* unused) noexcept nogil:
        cdef ck_operand[CK_N_OPERANDS] operands
        cdef double* draws = <double*>self.out + first if self.type_number == cnp.NPY_DOUBLE else buffers
        self.read(first, n, 0, buffers, operands)
        if self.failed or not self.formulas.draw(self.index, self.key, first // BLOCK, operands, n, draws):
            self.failed = True
        elif self.type_number == cnp.NPY_FLOAT:
            kernels_for(4).convert(plain_values(draws, 8), n, <float*>self.out + first)
        elif self.type_number != cnp.NPY_DOUBLE and not self.formulas.to_counts(draws, n, <int64_t*>self.out + first):
            self.overflowed = True
