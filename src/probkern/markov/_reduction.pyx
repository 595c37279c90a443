"""Solves a chain by removing one state at a time (Grassmann, Taksar and Heyman).

The chance of leaving a state is the sum of its ways out, never 1 - P[i, i]. With no subtraction,
each result is accurate relative to its own size, however weakly the chain is coupled.
"""
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport frexp, ldexp

import numpy as np

cdef extern from "<fenv.h>" nogil:
    enum:
        FE_OVERFLOW
        FE_UNDERFLOW
    int feclearexcept(int flags)
    int fetestexcept(int flags)

cdef struct Wide:  # fraction * 2^exponent, for chains whose odds outgrow a double on the way
    double fraction
    int exponent

ctypedef fused number:
    double
    Wide


def stationary(transitions):
    """The stationary distribution of an irreducible chain."""
    return solved(transitions, 0).diagonal().copy()


def expected_totals(transitions, exits, rewards):
    """Solves X = rewards + transitions @ X, where row i lacks exits[i] and every state leads to an exit."""
    return solved(np.column_stack([transitions, exits, rewards]), 1)[:, len(exits) + 1:]


cdef object solved(matrix, Py_ssize_t n_exits):
    cdef double[:, ::1] cells = np.array(matrix, dtype=np.float64, order="C")
    cdef Py_ssize_t n = cells.shape[0], width = cells.shape[1], i
    if n == 0:
        return cells.base
    feclearexcept(FE_OVERFLOW | FE_UNDERFLOW)
    solve(&cells[0, 0], n, width, n_exits)
    if not fetestexcept(FE_OVERFLOW | FE_UNDERFLOW):
        return cells.base

    cdef double[::1] flat = np.array(matrix, dtype=np.float64, order="C").ravel()
    cdef unsigned char[::1] memory = np.empty(n * width * sizeof(Wide), np.uint8)
    cdef Wide* wide = <Wide*>&memory[0]
    for i in range(n * width):
        wide[i] = widened(flat[i], 0)
    solve(wide, n, width, n_exits)
    for i in range(n * width):
        flat[i] = ldexp(wide[i].fraction, wide[i].exponent)
    return flat.base.reshape(n, width)


cdef int solve(number* cells, Py_ssize_t n, Py_ssize_t width, Py_ssize_t n_exits) except -1:
    """The columns are n states, `n_exits` ways out of them, and rewards."""
    cdef Py_ssize_t k
    for k in range(n if n_exits else n - 1):
        with nogil:
            remove_state(cells, k, n, width, n_exits)
        PyErr_CheckSignals()
    if n_exits == 0:
        balance(cells, n)
        return 0
    for k in reversed(range(n)):
        with nogil:
            collect_rewards(cells, k, n, width)
        PyErr_CheckSignals()
    return 0


cdef void remove_state(number* cells, Py_ssize_t k, Py_ssize_t n, Py_ssize_t width, Py_ssize_t n_exits) noexcept nogil:
    """Send whatever enters k on to where k leads. Its diagonal keeps the chance of leaving it."""
    cdef number* row = cells + k * width
    cdef Py_ssize_t i, j
    row[k] = row[k + 1]
    for j in range(k + 2, n + n_exits):
        row[k] = plus(row[k], row[j])
    for j in range(k + 1, width):
        row[j] = over(row[j], row[k])
    for i in range(k + 1, n):
        add_multiple(cells + i * width + k + 1, cells[i * width + k], row + k + 1, width - k - 1)


cdef void collect_rewards(number* cells, Py_ssize_t k, Py_ssize_t n, Py_ssize_t width) noexcept nogil:
    """Add to k's rewards those of the states that were removed after it."""
    cdef Py_ssize_t j
    for j in range(k + 1, n):
        add_multiple(cells + k * width + n, cells[k * width + j], cells + j * width + n, width - n)


cdef void balance(number* cells, Py_ssize_t n) noexcept nogil:
    """Put the states back, last first. Each diagonal gets the mass that makes outflow equal inflow."""
    cdef number total, inflow
    cdef Py_ssize_t diagonal = n + 1, i, k
    if number is double:
        total = 1
    else:
        total = widened(1, 0)
    cells[(n - 1) * diagonal] = total
    for k in reversed(range(n - 1)):
        inflow = times(cells[(k + 1) * diagonal], cells[(k + 1) * n + k])
        for i in range(k + 2, n):
            inflow = plus(inflow, times(cells[i * diagonal], cells[i * n + k]))
        cells[k * diagonal] = over(inflow, cells[k * diagonal])
        total = plus(total, cells[k * diagonal])
    for k in range(n):
        cells[k * diagonal] = over(cells[k * diagonal], total)


cdef inline void add_multiple(number* out, number factor, number* row, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    if not is_zero(factor):
        for j in range(n):
            out[j] = plus(out[j], times(factor, row[j]))


cdef inline Wide widened(double value, int exponent) noexcept nogil:
    cdef Wide result
    result.fraction = frexp(value, &result.exponent)
    result.exponent += exponent
    return result


cdef inline bint is_zero(number a) noexcept nogil:
    if number is double:
        return a == 0
    else:
        return a.fraction == 0


cdef inline number plus(number a, number b) noexcept nogil:
    if number is double:
        return a + b
    else:
        if is_zero(a) or is_zero(b):
            return b if is_zero(a) else a
        if a.exponent < b.exponent:
            a, b = b, a
        return widened(a.fraction + ldexp(b.fraction, b.exponent - a.exponent), a.exponent)


cdef inline number times(number a, number b) noexcept nogil:
    if number is double:
        return a * b
    else:
        return b if is_zero(b) else widened(a.fraction * b.fraction, a.exponent + b.exponent)


cdef inline number over(number a, number b) noexcept nogil:
    if number is double:
        return a / b
    else:
        return widened(a.fraction / b.fraction, a.exponent - b.exponent)
