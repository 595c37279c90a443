"""Distributions after many steps."""
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs

from probkern._core._arrays cimport doubles, packed, packed_square, zeros
from probkern._core._dispatch cimport current_formulas
from probkern._core.ckernels cimport ck_block, ck_shape
from probkern.markov._products cimport add_matrix_product

import numpy as np

cnp.import_array()

cdef double SETTLED = 1e-8  # rows that agree to this share agree to its square after one more squaring
cdef Py_ssize_t SQUARINGS_PER_RESCALING = 3  # each doubles the error of a row's sum
cdef Py_ssize_t ROWS_PER_THIN_PRODUCT = 4  # to multiply one row takes about as long as so many of a square's


def advance(rows, transitions, list steps not None, multiply=None):
    """Each distribution in `rows` after its own number of steps, of any size, by repeated squaring.

    Without rows, the one number of steps gives that power of the transitions. `multiply` may replace the plain product.
    """
    cdef Py_ssize_t n = len(transitions)
    cdef Py_ssize_t n_squarings = 0
    cdef bint halves, is_settled
    square, times = transitions, multiply or product
    while steps and (most := max(steps)):
        halves = most > 1 and (rows is None or most > 2 * n // max(len(rows), ROWS_PER_THIN_PRODUCT))
        chosen = [i for i, count in enumerate(steps) if (count & 1 if halves else count)]
        if len(chosen) == len(steps):
            rows = square if rows is None else times(rows, square)
        elif rows is not None and chosen:
            rows = rows.copy()
            rows[chosen] = times(rows[chosen], square)
        if halves:
            is_settled = multiply is None and rows_agree(packed_square(square))
            square, steps = times(square, square), [int(c > 1) if is_settled else c >> 1 for c in steps]
            n_squarings += 1
            if multiply is None and n_squarings % SQUARINGS_PER_RESCALING == 0:
                even_out(square)
        else:
            steps = [count and count - 1 for count in steps]
    return np.eye(n) if rows is None else rows.copy() if rows is transitions else rows


def trajectories(rows, transitions, Py_ssize_t length):
    """(len(rows), length, n_states): each distribution after 0, 1, ... steps."""
    cdef cnp.ndarray square = packed_square(transitions)
    cdef Py_ssize_t step, m = len(rows), n = len(square)
    cdef cnp.ndarray paths = np.zeros((m, length, n))
    paths[:, :1] = rows[:, None]
    for step in range(1, length if m else 0):
        add_matrix_product(ck_shape(m, n, n), ck_block(doubles(paths) + (step - 1) * n, length * n),
                           ck_block(doubles(square), n), ck_block(doubles(paths) + step * n, length * n))
        PyErr_CheckSignals()
    return paths


def product(rows, matrix):
    cdef cnp.ndarray left = packed(rows, 2), right = packed_square(matrix)
    cdef Py_ssize_t m = len(left), n = len(right)
    if cnp.PyArray_DIM(left, 1) != n:
        raise ValueError("Expected an entry for each state.")
    cdef cnp.ndarray result = zeros(m, n)
    add_matrix_product(ck_shape(m, n, n), ck_block(doubles(left), n), ck_block(doubles(right), n),
                       ck_block(doubles(result), n))
    return result


cdef void even_out(cnp.ndarray square) noexcept:
    """Bring the rows back to sums of 1, which they have but for rounding."""
    cdef Py_ssize_t j, n = len(square)
    cdef double* row = doubles(square)
    cdef double excess
    for _ in range(n):
        excess = current_formulas().sum(row, NULL, n, False) - 1
        for j in range(n):
            row[j] -= excess * row[j]
        row += n


cdef bint rows_agree(cnp.ndarray square) noexcept:
    cdef const double* cells = doubles(square)
    cdef Py_ssize_t i, j, n = len(square)
    for i in range(1, n):
        for j in range(n):
            if not fabs(cells[i * n + j] - cells[j]) <= SETTLED * cells[j]:
                return False
    return True
