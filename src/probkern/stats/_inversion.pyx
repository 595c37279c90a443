"""Where functions that change sign once do so, for many at a time."""
cimport numpy as cnp
from libc.math cimport isfinite
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.string cimport memcpy

from probkern._core._arrays cimport doubles, packed

import numpy as np

cnp.import_array()

cdef double MOST_KEPT = 0.8  # once no more than this share of the rows is still open, the others are set aside
cdef int STEPS_TO_HALVE = 3


cdef struct Bracket:
    double low, high, at_low, at_high
    int last_moved  # -1 for the low end, and 1 for the high one
    int n_steps  # since its floats were last halved
    uint64_t n_floats  # at that time


def first_crossing(excess, low, high, *given, bint smooth):
    """The least float in [low, high] at which excess(x, *given) is not negative, or else `high`. All have one shape.

    Bisection halves the number of floats in the bracket, so it needs 64 steps at any scale. If `smooth`, it only
    steps in where false position (the Illinois rule) does not keep pace, and an exact zero ends the search.
    """
    cdef cnp.ndarray ends = packed(np.stack([low, high, excess(low, *given), excess(high, *given)], -1), low.ndim + 1)
    cdef cnp.ndarray store = np.empty((*low.shape, sizeof(Bracket)), np.uint8), x = np.empty(low.shape), values
    cdef Py_ssize_t i
    if ends.size != 4 * x.size:
        raise ValueError("Expected two ends, and an excess at each.")
    for i in range(cnp.PyArray_SIZE(x)):
        brackets(store)[i] = opened(doubles(ends) + 4 * i)
    found, rows = np.empty(low.shape), np.arange(len(low))
    while len(rows):
        left = propose(store, smooth, x)
        if len(left) <= MOST_KEPT * len(rows):
            found[rows] = x
            rows, store, x, given = rows[left], store.take(left, 0), x.take(left, 0), tuple([g[left] for g in given])
        if len(rows):
            values = packed(np.reshape(excess(x, *given), x.size), 1)
            for i in range(cnp.PyArray_SIZE(x)):
                narrow(brackets(store) + i, doubles(x)[i], doubles(values)[i], smooth)
    return found + 0.0


cdef inline Bracket* brackets(cnp.ndarray store) noexcept:
    return <Bracket*>cnp.PyArray_DATA(store)


cdef Bracket opened(const double* ends) noexcept:
    cdef double high = ends[0] if ends[2] >= 0 else ends[1], low = high if ends[3] < 0 else ends[0]
    return Bracket(low, high, ends[2], ends[3], 0, 0, n_floats(low, high))


cdef object propose(cnp.ndarray store, bint smooth, cnp.ndarray x):
    """Fill x with each bracket's next point, or its answer. Returns the rows in which some bracket is open."""
    cdef cnp.ndarray is_open = np.zeros(len(x), bool)
    cdef Py_ssize_t i, row_size = cnp.PyArray_SIZE(x) // len(x)
    cdef Bracket* bracket
    for i in range(cnp.PyArray_SIZE(x)):
        bracket = brackets(store) + i
        doubles(x)[i] = bracket.high
        if n_floats(bracket.low, bracket.high) > 1:
            doubles(x)[i], cnp.PyArray_BYTES(is_open)[i // row_size] = inner_point(bracket, smooth), True
    return is_open.nonzero()[0]


cdef double inner_point(const Bracket* b, bint smooth) noexcept:
    cdef int64_t first = rank_of(b.low), last = rank_of(b.high)
    cdef double guess = b.low + (b.high - b.low) * (b.at_low / (b.at_low - b.at_high))
    if smooth and b.n_steps < STEPS_TO_HALVE and isfinite(guess) and isfinite(b.at_high):
        return float_of(min(max(rank_of(guess), first + 1), last - 1))
    return float_of(first + <int64_t>(n_floats(b.low, b.high) >> 1))


cdef void narrow(Bracket* b, double x, double at_x, bint smooth) noexcept:
    if n_floats(b.low, b.high) <= 1:
        return
    if at_x < 0:
        b.low, b.at_low, b.at_high, b.last_moved = x, at_x, b.at_high / (2 if b.last_moved < 0 else 1), -1
    else:
        b.high, b.at_high, b.at_low, b.last_moved = x, at_x, b.at_low / (2 if b.last_moved > 0 else 1), 1
    if smooth and at_x == 0:
        b.low = x
    b.n_steps += 1
    if b.n_steps > STEPS_TO_HALVE or n_floats(b.low, b.high) <= b.n_floats >> 1:
        b.n_steps, b.n_floats = 0, n_floats(b.low, b.high)


cdef inline uint64_t n_floats(double low, double high) noexcept:
    """In (low, high]."""
    return <uint64_t>rank_of(high) - <uint64_t>rank_of(low) if low < high else 0


cdef inline int64_t rank_of(double x) noexcept:
    """An integer in the order of the floats."""
    cdef int64_t bits
    memcpy(&bits, &x, sizeof(x))
    return bits ^ INT64_MAX if bits < 0 else bits


cdef inline double float_of(int64_t rank) noexcept:
    cdef int64_t bits = rank ^ INT64_MAX if rank < 0 else rank
    cdef double x
    memcpy(&x, &bits, sizeof(x))
    return x
