"""Passes over the neighbouring pairs of sequences that lie end to end.

Both index a table of shape (n_states + 2, n_states + 1) by (previous code + 1, code + 1). So its first
row and column stand for a missing label, and its last row for the start of a sequence.

`cuts` are the borders of the sequences, or else their number and their one length.
"""
cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from probkern._core._arrays cimport doubles, packed, zeros
from probkern._core._jobs cimport Job

cnp.import_array()

cdef double NANOSECONDS_PER_STEP = 0.5

cdef enum:
    SMALL_TABLE = 256

ctypedef fused code:
    int32_t
    int64_t


def counts_from_zero(states):
    """Whether it is a range or a tuple of the integers 0, 1, ..."""
    if type(states) is range:
        return states.start == 0 and states.step == 1 and states.stop > 0
    if type(states) is not tuple:
        return False
    cdef Py_ssize_t i = 0
    for state in <tuple>states:
        if type(state) is not int or state != i:
            return False
        i += 1
    return i > 0


cdef bint is_wide(cnp.ndarray codes) except -1:
    if not (cnp.PyArray_ISSIGNED(codes) and cnp.PyArray_ITEMSIZE(codes) >= 4 and cnp.PyArray_ISCARRAY_RO(codes)):
        raise ValueError("Expected packed int32 or int64.")
    return cnp.PyArray_ITEMSIZE(codes) == 8


def are_codes(cnp.ndarray codes not None, Py_ssize_t n_states):
    """Whether int32 or int64 values can be read where they lie, and are all from 0 to n_states - 1."""
    if not cnp.PyArray_ISCARRAY_RO(codes):
        return False
    cdef Checking job = Checking.__new__(Checking)
    job.prepare(codes, (1, cnp.PyArray_SIZE(codes)), n_states, 0.15)
    job.run()
    return not job.saw_stranger


def count_pairs(cnp.ndarray codes not None, cuts, weights, Py_ssize_t n_states):
    """The table of each pair's total weight, given one weight per sequence or None."""
    cdef Counting job = Counting.__new__(Counting)
    counts = job.new_totals((n_states + 2) * (n_states + 1))
    job.prepare(codes, cuts, n_states, NANOSECONDS_PER_STEP)
    cdef cnp.ndarray held = None if weights is None else packed(weights, 1)
    job.weights = NULL if held is None else doubles(held)
    job.run()
    return counts.reshape(n_states + 2, n_states + 1)


def sum_pairs(cnp.ndarray codes not None, cuts, table):
    """For each sequence, the sum of its pairs' entries."""
    cdef Summing job = Summing.__new__(Summing)
    cdef cnp.ndarray entries = packed(table, 2)
    job.prepare(codes, cuts, cnp.PyArray_DIM(entries, 1) - 1, NANOSECONDS_PER_STEP)
    cdef cnp.ndarray sums = zeros(job.n_sequences), carries = zeros(job.n_chunks)
    job.table, job.sums, job.carries = doubles(entries) + job.n_states + 2, doubles(sums), doubles(carries)
    job.run()
    cdef Py_ssize_t chunk
    for chunk in range(1, job.n_chunks):
        job.sums[job.sequence_at(chunk * job.chunk_size)] += job.carries[chunk]
    return sums


cdef class Pass(Job):
    """Chunks are equal stretches of steps, so one long sequence is shared out as well as many short ones."""

    cdef cnp.ndarray border_array
    cdef const void* codes
    cdef const int64_t* borders  # NULL if all have one `length`
    cdef Py_ssize_t n_steps, n_sequences, length, n_states, chunk_size
    cdef bint is_wide

    cdef int prepare(self, cnp.ndarray codes, cuts, Py_ssize_t n_states, double step_nanoseconds) except -1:
        self.is_wide, self.codes, self.n_steps = is_wide(codes), cnp.PyArray_DATA(codes), cnp.PyArray_SIZE(codes)
        if isinstance(cuts, tuple):
            self.n_sequences, self.length = cuts
        else:
            self.border_array = cnp.PyArray_FROMANY(cuts, cnp.NPY_INT64, 1, 1, cnp.NPY_ARRAY_CARRAY_RO)
            self.borders, self.n_sequences = <int64_t*>cnp.PyArray_DATA(self.border_array), len(cuts) - 1
        self.n_states, self.chunk_size = n_states, self.split(self.n_steps, step_nanoseconds, 1)
        return 0

    @cython.final
    cdef inline Py_ssize_t border(self, Py_ssize_t sequence) noexcept nogil:
        return sequence * self.length if self.borders == NULL else self.borders[sequence]

    @cython.final
    cdef Py_ssize_t sequence_at(self, Py_ssize_t step) noexcept nogil:
        cdef Py_ssize_t low = 0, high = self.n_sequences, middle
        while high - low > 1:
            middle = (low + high) // 2
            if self.border(middle) <= step:
                low = middle
            else:
                high = middle
        return low


@cython.final
cdef class Checking(Pass):
    cdef bint saw_stranger

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* unused) noexcept nogil:
        cdef Py_ssize_t start = chunk * self.chunk_size, n = min(self.chunk_size, self.n_steps - start)
        if (has_stranger(<int64_t*>self.codes + start, n, <int64_t>self.n_states - 1) if self.is_wide
                else has_stranger(<int32_t*>self.codes + start, n, <int32_t>(self.n_states - 1))):
            self.saw_stranger = True


cdef inline bint has_stranger(const code* codes, Py_ssize_t n, code last) noexcept nogil:
    """By sign bits, which any vectors can gather."""
    cdef code signs = 0
    cdef Py_ssize_t i
    for i in range(n):
        signs |= codes[i] | <code>(<size_t>last - <size_t>codes[i])
    return signs < 0


@cython.final
cdef class Counting(Pass):
    cdef const double* weights

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* totals) noexcept nogil:
        if self.is_wide:
            visit_sequences(self, <int64_t*>self.codes, chunk, totals)
        else:
            visit_sequences(self, <int32_t*>self.codes, chunk, totals)


@cython.final
cdef class Summing(Pass):
    cdef const double* table  # at the entry for codes (0, 0)
    cdef double* sums
    cdef double* carries  # per chunk, its part of a sequence that began in an earlier one

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* totals) noexcept nogil:
        if self.is_wide:
            visit_sequences(self, <int64_t*>self.codes, chunk, totals)
        else:
            visit_sequences(self, <int32_t*>self.codes, chunk, totals)


ctypedef fused visitor:
    Counting
    Summing


cdef void visit_sequences(visitor job, const code* codes, Py_ssize_t chunk, double* totals) noexcept nogil:
    cdef Py_ssize_t start = chunk * job.chunk_size, end = min(start + job.chunk_size, job.n_steps), stop
    cdef Py_ssize_t sequence = job.sequence_at(start), width = job.n_states + 1
    cdef Py_ssize_t length = job.length
    cdef const int64_t* borders = job.borders
    cdef Py_ssize_t previous = job.n_states if start == job.border(sequence) else codes[start - 1]
    cdef Py_ssize_t first = start
    cdef bint counts_at_once = False
    if visitor is Counting:
        # All neighbours are counted as if they were one sequence, and each border then mends its own pair.
        if not job.weights and job.n_steps > 4 * job.n_sequences:
            counts_at_once = pays_to_take_turns(end - start, width)
        if counts_at_once:
            count_by_turns(codes + start, end - start, width, 1, totals)
    while start < end:
        stop = min(borders[sequence + 1] if borders else (sequence + 1) * length, end)
        if visitor is Counting:
            if not counts_at_once:
                count(previous, codes + start, stop - start, width, job.weights[sequence] if job.weights else 1, totals)
            elif start < stop:
                totals[(previous + 1) * width + codes[start] + 1] += 1
                if start > first:
                    totals[(codes[start - 1] + 1) * width + codes[start] + 1] -= 1
        elif previous == width - 1:
            job.sums[sequence] = add_up(previous, codes + start, stop - start, width, job.table)
        else:
            job.carries[chunk] = add_up(previous, codes + start, stop - start, width, job.table)
        start, sequence, previous = stop, sequence + 1, width - 1


cdef inline bint pays_to_take_turns(Py_ssize_t n_steps, Py_ssize_t width) noexcept nogil:
    return n_steps > 256 + 4 * width * width and (width + 1) * width <= SMALL_TABLE


cdef inline void count(Py_ssize_t previous, const code* codes, Py_ssize_t n, Py_ssize_t width, double weight,
                       double* totals) noexcept nogil:
    cdef double* counts = totals + width + 1
    cdef Py_ssize_t i
    if pays_to_take_turns(n, width):
        count_by_turns(codes, n, width, weight, totals)
        n = 1
    for i in range(n):
        counts[previous * width + codes[i]] += weight
        previous = codes[i]


cdef void count_by_turns(const code* codes, Py_ssize_t n, Py_ssize_t width, double weight,
                         double* totals) noexcept nogil:
    """With few states, each count would wait for the last one of its pair. So four tables of integers take turns."""
    cdef int32_t[4][SMALL_TABLE] tables
    cdef Py_ssize_t i, turn
    memset(tables, 0, sizeof(tables))
    for i in range(1, n - 3, 4):
        for turn in range(4):
            tables[turn][(codes[i + turn - 1] + 1) * width + codes[i + turn] + 1] += 1
    for i in range(n - (n - 1) % 4, n):
        tables[0][(codes[i - 1] + 1) * width + codes[i] + 1] += 1
    for i in range((width + 1) * width):
        totals[i] += weight * (tables[0][i] + tables[1][i] + tables[2][i] + tables[3][i])


cdef inline double add_up(Py_ssize_t previous, const code* codes, Py_ssize_t n, Py_ssize_t width,
                          const double* table) noexcept nogil:
    cdef double total = 0, other = 0  # two sums, so that neither waits for its last addition
    cdef Py_ssize_t i = 0
    while i + 1 < n:
        total += table[previous * width + codes[i]]
        other += table[codes[i] * width + codes[i + 1]]
        previous, i = codes[i + 1], i + 2
    return total + other + (table[previous * width + codes[i]] if i < n else 0)
