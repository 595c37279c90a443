"""Many steps at once, by repeated squaring."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from probkern._core.threads import serial_blas
from probkern._core.types import Floats
from probkern.markov._stochastic import product, rows_agree
from probkern.special import log_softmax, logsumexp

SETTLED = 1e-8  # rows that agree to this share agree to its square after one more squaring
ROWS_PER_THIN_PRODUCT = 6  # to multiply one row takes about as long as so many of a square's


def log_product(rows: Floats, matrix: Floats) -> Floats:
    result = np.empty_like(rows)
    for row, out in zip(rows, result, strict=True):
        possible = row > -np.inf
        out[:] = log_softmax(logsumexp(row[possible, None] + matrix[possible], axis=0))
    return result


def advance(
    rows: Floats | None, transitions: Floats, steps: list[int], multiply: Callable[[Floats, Floats], Floats] = product
) -> Floats:
    """Each distribution in `rows` after its own number of steps, of any size.

    Without rows, the one number of steps gives that power of the transitions.
    """
    square, n = transitions, len(transitions)
    with serial_blas(n):
        while steps and (most := max(steps)):
            halves = most > 1 and (rows is None or most * max(len(rows), ROWS_PER_THIN_PRODUCT) > 2 * n)
            chosen = [i for i, count in enumerate(steps) if (count & 1 if halves else count)]
            if len(chosen) == len(steps):
                rows = square if rows is None else multiply(rows, square)
            elif rows is not None and chosen:
                rows = rows.copy()
                rows[chosen] = multiply(rows[chosen], square)
            if halves:
                is_settled = multiply is product and rows_agree(square, SETTLED)
                square, steps = multiply(square, square), [int(c > 1) if is_settled else c >> 1 for c in steps]
            else:
                steps = [count and count - 1 for count in steps]
    return np.eye(n) if rows is None else rows.copy() if rows is transitions else rows
