"""Draws from the families that have a parameter per class: categorical, multinomial and Dirichlet.

Each takes valid `tables` (..., n_classes), whose stack broadcasts to the `shape` of the draws.
"""
cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from probkern._core._arrays cimport broadcast, common_shape, doubles, empty, packed, packed_copy, shape_of
from probkern._core._convert cimport FlatReader
from probkern._core._dispatch cimport current_formulas, kernels_for
from probkern._core._jobs cimport Job
from probkern._core.ckernels cimport (
    CK_A,
    CK_B,
    CK_DRAW_BLOCK,
    CK_KEY_WORDS,
    CK_LOC,
    CK_N_OPERANDS,
    CK_SCALE,
    ck_formulas,
    ck_operand,
)
from probkern.stats._classes cimport search
from probkern.stats._samplers cimport take_key

import numpy as np

cnp.import_array()

cdef int UNIFORM = current_formulas().sampler_named(b"uniform"), EXPON = current_formulas().sampler_named(b"expon")
cdef int GAMMA = current_formulas().sampler_named(b"gamma"), BINOM = current_formulas().sampler_named(b"binom")
cdef Py_ssize_t CELLS_PER_GROUP = 4096
# Nanoseconds for a cell. They set the size of a chunk, so to change them changes what a seed draws.
cdef double CLASS_COST = 4, COUNT_COST = 5, SHARE_COST = 3
cdef int STREAM_BITS = 24  # a chunk has 2^24 blocks of the stream to itself
cdef double LEAST_PLAIN_SHAPE = 0.1  # below it, a gamma draw can underflow


def draw_classes(tables, tuple shape not None, rng, cnp.ndarray out=None):
    """int64 classes with these masses. `out`, which is packed float64, may be larger than the memory."""
    if not (out is None or (cnp.PyArray_TYPE(out) == cnp.NPY_DOUBLE and cnp.PyArray_ISCARRAY(out)
                            and shape_of(out) == shape)):
        raise ValueError("Expected packed float64 of the draws' shape.")
    cdef Classes job = Classes.__new__(Classes)
    job.take_tables(packed_copy(tables, 1, 0), shape)
    cdef double* passed = doubles(job.tables)
    cdef Py_ssize_t i, j
    for i in range(cnp.PyArray_SIZE(job.tables) // job.n_classes):
        for j in range(i * job.n_classes + 1, (i + 1) * job.n_classes):
            passed[j] += passed[j - 1]
    return job.fill(empty(shape, cnp.NPY_INT64) if out is None else out, 1, CLASS_COST, rng)


def draw_counts(tables, trials, tuple shape not None, rng):
    """The counts of each class in so many trials: an int, or integers that broadcast to `shape` too."""
    cdef Counts job = Counts.__new__(Counts)
    job.take_tables(tables, shape)
    out = empty(shape + (job.n_classes,), cnp.NPY_INT64)
    if type(trials) is int:
        job.trials = trials
    else:
        job.trials = -1
        out[..., job.n_classes - 1] = trials
    return job.fill(out, job.n_classes, COUNT_COST, rng)


def draw_shares(tables, tuple shape not None, rng):
    """Gamma draws with these shapes, over their sum."""
    cdef Shares job = Shares.__new__(Shares)
    job.take_tables(tables, shape)
    return job.fill(empty(shape + (job.n_classes,), cnp.NPY_DOUBLE), job.n_classes, SHARE_COST, rng)


cdef struct Group:
    # The draws that are made together, with room for three floats per cell.
    Py_ssize_t first, n
    const double* members
    double* work
    uint64_t block


cdef class ClassDraws(Job):
    cdef const ck_formulas* formulas
    cdef uint64_t[CK_KEY_WORDS] key
    cdef cnp.ndarray tables, out
    cdef FlatReader members  # which table each draw has, unless there is only one
    cdef Py_ssize_t n, n_classes, group_size, chunk_size
    cdef bint failed

    cdef int take_tables(self, cnp.ndarray tables, tuple shape) except -1:
        cdef int n_axes = cnp.PyArray_NDIM(tables)
        self.n_classes = cnp.PyArray_DIM(tables, n_axes - 1) if n_axes else 0
        if self.n_classes == 0:
            raise ValueError("A table needs at least one class.")
        self.tables = packed(tables, n_axes)
        cdef Py_ssize_t n_members = cnp.PyArray_SIZE(tables) // self.n_classes
        if n_members != 1:
            members = np.arange(n_members, dtype=np.float64).reshape(shape_of(tables)[:n_axes - 1])
            if common_shape(shape, members.shape) != (1,) * (members.ndim - len(shape)) + shape:
                raise ValueError("The tables do not broadcast to the draws.")
            self.members = FlatReader(broadcast(members, common_shape(shape, members.shape)))
        return 0

    cdef object fill(self, cnp.ndarray out, Py_ssize_t cells_each, double cell_nanoseconds, rng):
        self.formulas, self.out, self.n = current_formulas(), out, cnp.PyArray_SIZE(out) // cells_each
        self.group_size = max(1, min(CELLS_PER_GROUP // cells_each, <Py_ssize_t>CK_DRAW_BLOCK, self.n))
        self.reserve(self.group_size * (1 + 3 * cells_each) * sizeof(double))
        self.chunk_size = self.split(self.n, cells_each * cell_nanoseconds, self.group_size)
        take_key(rng, self.key)
        self.run()
        if self.failed:
            raise ValueError("A parameter is invalid.")
        return out

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        cdef Group group = Group(chunk * self.chunk_size, 0, NULL, <double*>scratch + self.group_size,
                                 <uint64_t>chunk << STREAM_BITS)
        cdef Py_ssize_t stop = min(group.first + self.chunk_size, self.n)
        while group.first < stop:
            group.n = min(self.group_size, stop - group.first)
            if self.members is not None:
                group.members = <const double*>self.members.read(group.first, group.n, scratch, 8, 0)
            self.draw_group(&group)
            group.first += group.n

    cdef void draw_group(self, Group* group) noexcept nogil:
        pass

    @cython.final
    cdef inline const double* table(self, const Group* group, Py_ssize_t i) noexcept nogil:
        return doubles(self.tables) + (0 if group.members == NULL else <Py_ssize_t>group.members[i] * self.n_classes)

    @cython.final
    cdef bint draw(self, Group* group, int sampler, const double* a, const double* b, Py_ssize_t n,
                   double* out) noexcept nogil:
        """n standard draws, which may overwrite their shapes. A shape that the family lacks is NULL."""
        cdef double zero = 0, one = 1
        cdef ck_operand unit = ck_operand(&one, False, False)
        cdef ck_operand[CK_N_OPERANDS] operands
        operands[<int>CK_LOC], operands[<int>CK_SCALE] = ck_operand(&zero, False, False), unit
        cdef Py_ssize_t done = 0
        while done < n:
            operands[<int>CK_A] = unit if a == NULL else ck_operand(a + done, True, False)
            operands[<int>CK_B] = unit if b == NULL else ck_operand(b + done, True, False)
            if not self.formulas.draw(sampler, self.key, group.block, operands,
                                      min(n - done, <Py_ssize_t>CK_DRAW_BLOCK), out + done):
                self.failed = True
                return False
            done, group.block = done + <int>CK_DRAW_BLOCK, group.block + 1
        return True


@cython.final
cdef class Classes(ClassDraws):
    """Its tables hold running sums. A uniform in (0, total] never stops at a class without mass."""

    cdef void draw_group(self, Group* group) noexcept nogil:
        cdef Py_ssize_t i, found, k = self.n_classes
        cdef const double* passed
        cdef double* out = doubles(self.out) + group.first
        cdef bint as_floats = cnp.PyArray_TYPE(self.out) == cnp.NPY_DOUBLE
        self.draw(group, UNIFORM, NULL, NULL, group.n, group.work)
        for i in range(group.n):
            passed = self.table(group, i)
            found = search(passed, k, group.work[i] * passed[k - 1])
            if as_floats:
                out[i] = found
            else:
                (<int64_t*>out)[i] = found


@cython.final
cdef class Counts(ClassDraws):
    """Classes are joined in pairs, over and over. Each pair then parts its count by one binomial draw."""

    cdef int64_t trials  # -1 if each draw has its own, which then waits in its last cell of `out`

    cdef void draw_group(self, Group* group) noexcept nogil:
        cdef Py_ssize_t i, j, n = group.n, k = self.n_classes
        cdef const double* table
        cdef double* masses = group.work
        cdef int64_t* counts = <int64_t*>(masses + k * n)
        cdef int64_t* out = <int64_t*>doubles(self.out) + group.first * k
        for i in range(n):
            table = self.table(group, i)
            for j in range(k):
                masses[j * n + i] = table[j]
            counts[(k - 1) * n + i] = self.trials if self.trials >= 0 else out[i * k + k - 1]
        if self.part(group, k, masses, counts):
            for i in range(n):
                for j in range(k):
                    out[i * k + j] = counts[j * n + i]

    cdef bint part(self, Group* group, Py_ssize_t n_classes, double* masses, int64_t* counts) noexcept nogil:
        """Both are (n_classes, group.n). The last row of counts holds the trials, and the masses are used up."""
        cdef Py_ssize_t i, half = n_classes // 2 * group.n
        cdef double first, second
        cdef double* drawn = group.work + 2 * self.n_classes * group.n
        cdef double* chances = drawn + half
        cdef int64_t rare, both
        if half == 0:
            return True
        # The rarer of a pair is drawn, as 1 - p would round a tiny chance away. The sign tells which that is.
        for i in range(half):
            first, second = masses[i], masses[half + i]
            masses[half + i] = first + second
            masses[i] = copysign(min(first, second) / max(first + second, 1e-300), second - first)
        if not self.part(group, n_classes - n_classes // 2, masses + half, counts + half):
            return False
        for i in range(half):
            drawn[i], chances[i] = counts[half + i], fabs(masses[i])
        if not self.draw(group, BINOM, drawn, chances, half, drawn):
            return False
        for i in range(half):
            rare, both = <int64_t>drawn[i], counts[half + i]
            counts[i] = rare if copysign(1, masses[i]) > 0 else both - rare
            counts[half + i] = both - counts[i]
        return True


@cython.final
cdef class Shares(ClassDraws):
    cdef void draw_group(self, Group* group) noexcept nogil:
        cdef Py_ssize_t i, j, k = self.n_classes, size = group.n * k
        cdef double* shapes = group.work
        cdef double* out = doubles(self.out) + group.first * k
        cdef double[2] extremes
        cdef double total
        for i in range(group.n):
            memcpy(shapes + i * k, self.table(group, i), k * sizeof(double))
        self.formulas.find_extremes(shapes, k if group.members == NULL else size, extremes)
        if extremes[0] < LEAST_PLAIN_SHAPE:
            self.draw_in_proportion(group, shapes, out)
        else:
            self.draw(group, GAMMA, shapes, NULL, size, out)
        for i in range(group.n):
            total = 0
            for j in range(k):
                total += out[i * k + j]
            for j in range(k):
                out[i * k + j] /= total

    cdef void draw_in_proportion(self, Group* group, double* shapes, double* out) noexcept nogil:
        """A gamma(a) is a gamma(a + 1) times exp(-E / a). Each row is scaled so that its greatest exp is 1."""
        cdef Py_ssize_t i, j, k = self.n_classes, size = group.n * k
        cdef double* powers = shapes + size
        cdef double unit, least
        self.draw(group, EXPON, NULL, NULL, size, powers)
        for i in range(group.n):
            unit, least = 0, INFINITY  # in units of the greatest shape, one power at least cannot overflow
            for j in range(i * k, i * k + k):
                unit = max(unit, shapes[j])
            for j in range(i * k, i * k + k):
                powers[j] *= unit / shapes[j]
                least = min(least, powers[j])
            for j in range(i * k, i * k + k):
                powers[j], shapes[j] = (least - powers[j]) / unit, shapes[j] + 1
        kernels_for(8).exp(powers, size, powers)
        self.draw(group, GAMMA, shapes, NULL, size, out)
        for i in range(size):
            out[i] *= powers[i]
