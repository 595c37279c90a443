"""Solves a chain by removing one state at a time (Grassmann, Taksar and Heyman).

The chance of leaving a state is the sum of its ways out, never 1 - P[i, i]. With no subtraction,
each result is accurate relative to its own size, however weakly the chain is coupled.
"""
cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport frexp, ldexp
from libc.string cimport memcpy, memset

from probkern._core._arrays cimport doubles, empty, integers, packed_mask, packed_square, zeros
from probkern._core._dispatch cimport kernels_for
from probkern._core.ckernels cimport ck_block, ck_shape, round_up
from probkern.markov._products cimport FE_OVERFLOW, FE_UNDERFLOW, add_matrix_product, feclearexcept, fetestexcept

cnp.import_array()

cdef struct Wide:  # fraction * 2^exponent, for chains whose odds outgrow a double on the way
    double fraction
    int exponent

ctypedef fused number:
    double
    Wide

cdef enum:
    FEW_STATES = 8  # beyond this many, removals are gathered into matrix products


def stationary(transitions, members):
    """The stationary distribution within a recurrent class."""
    cdef System system = System.__new__(System, packed_square(transitions), members, None, 0, False)
    return system.solved().diagonal().copy()


def exit_times(transitions, inside):
    """From each state, the expected steps within the mask `inside`, all of whose states must lead out of it."""
    cdef cnp.ndarray matrix = packed_square(transitions), times = zeros(len(matrix))
    cdef cnp.ndarray mask = packed_mask(inside, len(matrix))
    cdef cnp.ndarray ends = empty((len(matrix),), cnp.NPY_INTP)
    cdef Py_ssize_t i
    for i in range(len(matrix)):
        integers(ends)[i] = -(<cnp.npy_bool*>cnp.PyArray_DATA(mask))[i]
    cdef System system = System.__new__(System, matrix, None, ends, 1, True)
    cdef cnp.ndarray cells = system.solved()
    for i in range(system.n):
        doubles(times)[system.states[i]] = doubles(cells)[(i + 1) * system.width - 1]
    return times


def exit_chances(transitions, ends, Py_ssize_t n_ends):
    """(n_states, n_ends): the chance of reaching each end first. `ends` has each state's, or -1 for one on the way."""
    cdef cnp.ndarray matrix = packed_square(transitions), chances = zeros(len(matrix), n_ends)
    cdef System system = System.__new__(System, matrix, None, ends, n_ends, False)
    cdef cnp.ndarray cells = system.solved()
    cdef Py_ssize_t i, j
    cdef const double* row
    cdef double total
    for i in range(len(matrix)):
        if system.ends[i] >= 0:
            doubles(chances)[i * n_ends + system.ends[i]] = 1
    for i in range(system.n):
        row, total = doubles(cells) + i * system.width + system.n, 0
        for j in range(n_ends):
            total += row[j]
        for j in range(n_ends):
            doubles(chances)[system.states[i] * n_ends + j] = row[j] / total  # a certain end is then exactly 1
    return chances


@cython.final
cdef class System:
    """A row for each of n states. Its columns are those states, their `n_ends` ways out, and perhaps a step's time."""

    cdef cnp.ndarray matrix, state_array, end_array
    cdef Py_ssize_t* states
    cdef const Py_ssize_t* ends
    cdef Py_ssize_t n, n_ends, width

    def __cinit__(self, cnp.ndarray matrix, states, ends, Py_ssize_t n_ends, bint is_timed):
        """Give it either the states, or each state's end, which is -1 for its own."""
        cdef Py_ssize_t i
        self.matrix, self.n_ends = matrix, n_ends
        if ends is None:
            self.state_array = cnp.PyArray_FROMANY(states, cnp.NPY_INTP, 1, 1, cnp.NPY_ARRAY_CARRAY_RO)
            self.states, self.n = integers(self.state_array), len(self.state_array)
        else:
            self.end_array = cnp.PyArray_FROMANY(ends, cnp.NPY_INTP, 1, 1, cnp.NPY_ARRAY_CARRAY_RO)
            self.state_array = empty((len(matrix),), cnp.NPY_INTP)
            self.ends = integers(self.end_array)
            self.states = integers(self.state_array)
            for i in range(len(matrix)):
                self.states[self.n] = i
                self.n += self.ends[i] < 0
        self.width = self.n + n_ends + is_timed

    cdef cnp.ndarray gathered(self):
        """Neighbouring states mostly go to neighbouring columns or to one end, so they are taken run by run."""
        cdef Py_ssize_t i, j, n = self.n, n_states = len(self.matrix)
        cdef cnp.ndarray cells = empty((n, self.width), cnp.NPY_DOUBLE), stops = empty((n_states + n,), cnp.NPY_INTP)
        cdef Py_ssize_t* own_stops = integers(stops)
        cdef Py_ssize_t* end_stops = own_stops + n
        cdef double* source
        cdef double* row
        for j in reversed(range(n)):
            own_stops[j] = own_stops[j + 1] if j + 1 < n and self.states[j + 1] == self.states[j] + 1 else j + 1
        for j in reversed(range(n_states if self.n_ends else 0)):
            end_stops[j] = end_stops[j + 1] if j + 1 < n_states and self.ends[j + 1] == self.ends[j] else j + 1
        for i in range(n):
            source, row = doubles(self.matrix) + self.states[i] * n_states, doubles(cells) + i * self.width
            j = 0
            while j < n:
                memcpy(row + j, source + self.states[j], (own_stops[j] - j) * sizeof(double))
                j = own_stops[j]
            for j in range(n, self.width):
                row[j] = j == n + self.n_ends
            j = 0 if self.n_ends else n_states
            while j < n_states:
                if self.ends[j] >= 0:
                    row[n + self.ends[j]] += total_of(source + j, end_stops[j] - j)
                j = end_stops[j]
        return cells

    cdef cnp.ndarray solved(self):
        cdef cnp.ndarray cells = self.gathered()
        if self.n == 0:
            return cells
        feclearexcept(FE_OVERFLOW | FE_UNDERFLOW)
        solve(self, doubles(cells))
        if not fetestexcept(FE_OVERFLOW | FE_UNDERFLOW):
            return cells
        cells = self.gathered()
        cdef Py_ssize_t i, size = self.n * self.width
        cdef cnp.ndarray memory = empty((size * sizeof(Wide),), cnp.NPY_UINT8)
        cdef Wide* wide = <Wide*>cnp.PyArray_DATA(memory)
        for i in range(size):
            wide[i] = widened(doubles(cells)[i], 0)
        solve(self, wide)
        for i in range(size):
            doubles(cells)[i] = ldexp(wide[i].fraction, wide[i].exponent)
        return cells


cdef int solve(System system, number* cells) except -1:
    cdef Py_ssize_t n = system.n, width = system.width
    remove_states(system, cells, 0, n)
    if system.n_ends == 0:
        balance(cells, n)
        return 0
    # Add to each state's ways out, and its time, those of the states that were removed after it.
    cdef Py_ssize_t k, start, stop = n
    while stop > 0:
        start = max(0, stop - FEW_STATES)
        add_product(cells, width, start, stop, stop, n, n, width)
        for k in reversed(range(start, stop)):
            add_product(cells, width, k, k + 1, k + 1, stop, n, width)
        stop = start
    return 0


cdef inline Py_ssize_t halfway(Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    return start + round_up((stop - start) // 2, FEW_STATES)


cdef int remove_states(System system, number* cells, Py_ssize_t start, Py_ssize_t stop) except -1:
    """Among their own rows, send whatever enters each on to where it leads. A diagonal keeps the chance of leaving."""
    cdef Py_ssize_t k, width = system.width, last = system.n + system.n_ends, middle = halfway(start, stop)
    cdef number* row
    if stop - start > FEW_STATES:
        remove_states(system, cells, start, middle)
        pass_through(cells, width, middle, stop, start, middle)
        add_product(cells, width, middle, stop, start, middle, middle, width)
        return remove_states(system, cells, middle, stop)
    for k in range(start, stop):
        row = cells + k * width
        pass_through(cells, width, k, k + 1, start, k)
        add_product(cells, width, k, k + 1, start, k, k, width)
        if k + 1 < last:
            row[k] = total_of(row + k + 1, last - k - 1)
            divide(row + k + 1, width - k - 1, row[k])
    return 0


cdef int pass_through(number* cells, Py_ssize_t width, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t start,
                      Py_ssize_t stop) except -1:
    """In rows `top` to `bottom`, add to what enters each of some removed states what comes by earlier ones."""
    cdef Py_ssize_t middle = halfway(start, stop)
    if stop - start > FEW_STATES:
        pass_through(cells, width, top, bottom, start, middle)
        add_product(cells, width, top, bottom, start, middle, middle, stop)
        return pass_through(cells, width, top, bottom, middle, stop)
    cdef number* rows = cells + top * width + start
    if number is double:
        if stop - start == FEW_STATES <= kernels_for(8).panel_rows and bottom - top > FEW_STATES:
            return pass_through_at_once(rows, bottom - top, cells + start * (width + 1), width)
    pass_through_few(rows, bottom - top, cells + start * (width + 1), width, stop - start)
    return 0


cdef int pass_through_at_once(double* rows, Py_ssize_t n_rows, double* corner, Py_ssize_t width) except -1:
    """By one product with the chances of coming from each of the states to each later one, on any way."""
    cdef double[FEW_STATES][FEW_STATES] ways
    cdef Py_ssize_t i, j, k
    memset(ways, 0, sizeof(ways))
    for i in reversed(range(FEW_STATES)):
        for k in range(i + 1, FEW_STATES):
            ways[i][k] += corner[i * width + k]
            for j in range(k + 1, FEW_STATES):
                ways[i][j] += corner[i * width + k] * ways[k][j]
    return add_matrix_product(ck_shape(n_rows, FEW_STATES, FEW_STATES), ck_block(rows, width),
                              ck_block(&ways[0][0], FEW_STATES), ck_block(rows, width))


cdef inline void pass_through_few(number* row, Py_ssize_t n_rows, number* corner, Py_ssize_t width,
                                  Py_ssize_t n) noexcept nogil:
    cdef number[FEW_STATES] inflows
    cdef Py_ssize_t j, k
    for _ in range(n_rows):
        for j in range(n):
            inflows[j] = row[j]
            for k in range(j):
                inflows[j] = plus(inflows[j], times(inflows[k], corner[k * width + j]))
        for j in range(n):
            row[j] = inflows[j]
        row += width


cdef inline int add_product(number* cells, Py_ssize_t width, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t start,
                            Py_ssize_t stop, Py_ssize_t left, Py_ssize_t right) except -1:
    """cells[top:bottom, left:right] += cells[top:bottom, start:stop] @ cells[start:stop, left:right]"""
    cdef Py_ssize_t i, k
    if number is double:
        return add_matrix_product(
            ck_shape(bottom - top, stop - start, right - left), ck_block(cells + top * width + start, width),
            ck_block(cells + start * width + left, width), ck_block(cells + top * width + left, width))
    else:
        for i in range(top, bottom):
            with nogil:
                for k in range(start, stop):
                    add_multiple(cells + i * width + left, cells[i * width + k], cells + k * width + left, right - left)
            PyErr_CheckSignals()
        return 0


cdef inline void divide(number* values, Py_ssize_t n, number divisor) noexcept nogil:
    cdef number inverse = over(over(divisor, divisor), divisor)
    cdef Py_ssize_t j
    for j in range(n):
        values[j] = times(values[j], inverse)


cdef inline number total_of(number* values, Py_ssize_t n) noexcept nogil:
    """Of at least one. Four sums take turns, so that none waits for its last addition."""
    cdef number[4] sums
    cdef Py_ssize_t i, lane, whole = n // 4 * 4
    for lane in range(4):
        sums[lane] = values[min(lane, n - 1)]
    for i in range(4, whole, 4):
        for lane in range(4):
            sums[lane] = plus(sums[lane], values[i + lane])
    if whole:
        sums[0] = plus(plus(sums[0], sums[1]), plus(sums[2], sums[3]))
    for i in range(max(whole, 1), n):
        sums[0] = plus(sums[0], values[i])
    return sums[0]


cdef void balance(number* cells, Py_ssize_t n) noexcept nogil:
    """Put the states back, last first. Each diagonal gets the mass that makes outflow equal inflow."""
    cdef number total
    cdef number* inflows = cells + (n - 1) * n  # so far, all from the last state, whose mass is 1
    cdef Py_ssize_t diagonal = n + 1, k
    if number is double:
        total = 1
    else:
        total = widened(1, 0)
    cells[(n - 1) * diagonal] = total
    for k in reversed(range(n - 1)):
        if k < n - 2:
            add_multiple(inflows, cells[(k + 1) * diagonal], cells + (k + 1) * n, k + 1)
        cells[k * diagonal] = over(inflows[k], cells[k * diagonal])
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
