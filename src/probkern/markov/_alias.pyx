"""Walks a chain with one random word and one table look-up a step (Walker's alias method)."""
cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t, uint64_t
from numpy.random cimport bitgen_t

from probkern._core._rebuilt cimport Rebuilt

import numpy as np

cdef double WORDS = 2.0 ** 64
cdef double BELOW_ONE = 1 - 2.0 ** -53

cdef enum:
    PATHS_AT_ONCE = 2


@cython.final
cdef class AliasTables(Rebuilt):
    """Each row of `weights` (n_rows, n_states) spread over 2^bits equally likely slots.

    A slot is one word: the chance of keeping the slot's own state in the high bits, and the state
    that takes the rest in the low ones.
    """

    cdef uint64_t[:, ::1] slots
    cdef int bits
    cdef readonly Py_ssize_t n_states

    def __cinit__(self, const double[:, ::1] weights):
        if not 0 < weights.shape[1] <= weights.shape[0]:
            raise ValueError("Expected a row for each state.")
        self.n_states, self.bits = weights.shape[1], int(weights.shape[1] - 1).bit_length()
        self.slots = np.empty((weights.shape[0], 1 << self.bits), np.uint64)
        cdef double[::1] shares = np.empty(1 << self.bits)
        cdef Py_ssize_t[::1] stacks = np.empty(1 << self.bits, np.intp)
        cdef Py_ssize_t row
        with nogil:
            for row in range(weights.shape[0]):
                fill_slots(&weights[row, 0], weights.shape[1], self.slots[row], &shares[0], &stacks[0])

    def walk(self, const int64_t[:] origins, int64_t[:, :] paths, bit_generator):
        """Fill each path with the steps that follow its origin, which is the index of a row."""
        if origins.shape[0] != paths.shape[0]:
            raise ValueError("Expected one origin per path.")
        cdef bitgen_t* source = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
        cdef Py_ssize_t first = 0
        with bit_generator.lock, nogil:
            while first + PATHS_AT_ONCE <= paths.shape[0]:
                walk_some(self, source, origins, paths, first, PATHS_AT_ONCE)
                first += PATHS_AT_ONCE
            for first in range(first, paths.shape[0]):
                walk_some(self, source, origins, paths, first, 1)


cdef inline void walk_some(AliasTables tables, bitgen_t* source, const int64_t[:] origins, int64_t[:, :] paths,
                           Py_ssize_t first, int n_paths) noexcept nogil:
    """Each step waits for the last, so several paths take turns."""
    cdef const uint64_t* slots = &tables.slots[0, 0]
    cdef int i, bits = tables.bits
    cdef uint64_t low = tables.slots.shape[1] - 1, word, slot, keep
    cdef uint64_t[PATHS_AT_ONCE] states
    cdef Py_ssize_t step
    for i in range(n_paths):
        states[i] = origins[first + i]
    for step in range(paths.shape[1]):
        for i in range(n_paths):
            word = source.next_uint64(source.state)
            slot = (slots + (word & low))[states[i] << bits]
            keep = -<uint64_t>((word | low) < slot)  # a mask, as a branch here could not be predicted
            states[i] = (slot & low) ^ ((slot ^ word) & low & keep)
            paths[first + i, step] = states[i]


cdef void fill_slots(const double* weights, Py_ssize_t n_states, uint64_t[::1] slots, double* shares,
                     Py_ssize_t* stacks) noexcept nogil:
    """States short of one slot's worth stack up from the front of `stacks`, and those with more from the back."""
    cdef Py_ssize_t n_slots = slots.shape[0], n_short = 0, top = n_slots, likeliest = 0, i, donor
    cdef double total = 0
    for i in range(n_states):
        total += weights[i]
        if weights[i] > weights[likeliest]:
            likeliest = i
    for i in range(n_slots):
        shares[i] = weights[i] / total * n_slots if i < n_states else 0
        slots[i] = likeliest  # takes what rounding leaves over, so that no impossible state does
        if shares[i] >= 1:
            top -= 1
            stacks[top] = i
        else:
            stacks[n_short] = i
            n_short += 1
    while n_short > 0 and top < n_slots:
        i, donor = stacks[n_short - 1], stacks[top]
        slots[i] = donor
        shares[donor] -= 1 - shares[i]
        if shares[donor] < 1:
            stacks[n_short - 1] = donor
            top += 1
        else:
            n_short -= 1
    for i in range(n_states):
        if shares[i] > 0:
            slots[i] |= <uint64_t>(min(shares[i], BELOW_ONE) * WORDS) & -<uint64_t>n_slots
