"""Passes over the neighbouring pairs of sequences that lie end to end.

Both index a table of shape (n_states + 2, n_states + 1) by (previous code + 1, code + 1). So its first
row and column stand for a missing label, and its last row for the start of a sequence.
"""
cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from probkern._core._jobs cimport Job

import numpy as np

cdef double NANOSECONDS_PER_STEP = 0.6

cdef enum:
    SMALL_TABLE = 64


def count_pairs(const int32_t[::1] codes, const int64_t[::1] borders, const double[::1] weights, Py_ssize_t n_states):
    """The table of each pair's total weight, given one weight per sequence."""
    cdef Counting job = Counting.__new__(Counting)
    counts = job.new_totals((n_states + 2) * (n_states + 1))
    job.prepare(codes, borders, n_states)
    job.weights = weights
    job.run()
    return counts.reshape(n_states + 2, n_states + 1)


def sum_pairs(const int32_t[::1] codes, const int64_t[::1] borders, const double[:, ::1] table):
    """For each sequence, the sum of its pairs' entries."""
    cdef Summing job = Summing.__new__(Summing)
    job.prepare(codes, borders, table.shape[1] - 1)
    sums = np.zeros(borders.shape[0] - 1)
    job.table, job.sums = &table[1, 1], sums
    job.carries, job.owners = np.zeros(job.n_chunks), np.zeros(job.n_chunks, np.int64)
    job.run()
    cdef Py_ssize_t chunk
    for chunk in range(job.n_chunks):
        job.sums[job.owners[chunk]] += job.carries[chunk]
    return sums


cdef class Pass(Job):
    """Chunks are equal stretches of steps, so one long sequence is shared out as well as many short ones."""

    cdef const int32_t[::1] codes
    cdef const int64_t[::1] borders  # sequence i is codes[borders[i]:borders[i + 1]]
    cdef Py_ssize_t n_states, chunk_size

    cdef int prepare(self, const int32_t[::1] codes, const int64_t[::1] borders, Py_ssize_t n_states) except -1:
        self.codes, self.borders, self.n_states = codes, borders, n_states
        self.chunk_size = self.split(codes.shape[0], NANOSECONDS_PER_STEP, 1)
        return 0

    cdef void work(self, Py_ssize_t chunk, char* scratch, double* totals) noexcept nogil:
        cdef Py_ssize_t start = chunk * self.chunk_size, end = min(start + self.chunk_size, self.codes.shape[0])
        cdef Py_ssize_t sequence = self.sequence_at(start), stop, previous
        while start < end:
            stop = min(<Py_ssize_t>self.borders[sequence + 1], end)
            previous = self.n_states if start == self.borders[sequence] else self.codes[start - 1]
            self.visit(chunk, sequence, previous, &self.codes[start], stop - start, totals)
            start, sequence = stop, sequence + 1

    cdef Py_ssize_t sequence_at(self, Py_ssize_t step) noexcept nogil:
        cdef Py_ssize_t low = 0, high = self.borders.shape[0] - 1, middle
        while high - low > 1:
            middle = (low + high) // 2
            if self.borders[middle] <= step:
                low = middle
            else:
                high = middle
        return low

    cdef void visit(self, Py_ssize_t chunk, Py_ssize_t sequence, Py_ssize_t previous, const int32_t* codes,
                    Py_ssize_t n, double* totals) noexcept nogil:
        """Take the n steps of a sequence that lie in this chunk."""


@cython.final
cdef class Counting(Pass):
    cdef const double[::1] weights

    cdef void visit(self, Py_ssize_t chunk, Py_ssize_t sequence, Py_ssize_t previous, const int32_t* codes,
                    Py_ssize_t n, double* totals) noexcept nogil:
        cdef Py_ssize_t width = self.n_states + 1, i
        cdef double* counts = totals + width + 1
        cdef double weight = self.weights[sequence]
        if n > 8 * SMALL_TABLE and (width + 1) * width <= SMALL_TABLE:
            counts[previous * width + codes[0]] += weight
            count_by_turns(codes, n, width, weight, totals)
            return
        for i in range(n):
            counts[previous * width + codes[i]] += weight
            previous = codes[i]


cdef void count_by_turns(const int32_t* codes, Py_ssize_t n, Py_ssize_t width, double weight,
                         double* totals) noexcept nogil:
    """With few states, each count would wait for the last one of its pair. So four tables of integers take turns."""
    cdef int32_t[4][SMALL_TABLE] tables
    cdef Py_ssize_t i
    memset(tables, 0, sizeof(tables))
    for i in range(1, n):
        tables[i & 3][(codes[i - 1] + 1) * width + codes[i] + 1] += 1
    for i in range((width + 1) * width):
        totals[i] += weight * (tables[0][i] + tables[1][i] + tables[2][i] + tables[3][i])


@cython.final
cdef class Summing(Pass):
    cdef const double* table  # at the entry for codes (0, 0)
    cdef double[::1] sums
    cdef double[::1] carries  # per chunk, its part of a sequence that began in an earlier one
    cdef int64_t[::1] owners  # and which sequence that is

    cdef void visit(self, Py_ssize_t chunk, Py_ssize_t sequence, Py_ssize_t previous, const int32_t* codes,
                    Py_ssize_t n, double* totals) noexcept nogil:
        cdef Py_ssize_t width = self.n_states + 1, i
        cdef bint is_start = previous == self.n_states
        cdef const double* table = self.table
        cdef double total = table[previous * width + codes[0]] if n else 0, other = 0
        for i in range(1, n - 1, 2):  # two sums, so that neither waits for its last addition
            total += table[codes[i - 1] * width + codes[i]]
            other += table[codes[i] * width + codes[i + 1]]
        total += other + (table[codes[n - 2] * width + codes[n - 1]] if n > 0 and n % 2 == 0 else 0)
        if is_start:
            self.sums[sequence] = total
        else:
            self.carries[chunk], self.owners[chunk] = total, sequence
