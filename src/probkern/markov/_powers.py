"""Many steps at once, by repeated squaring."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from probkern._core.threads import serial_blas
from probkern._core.types import Array, Floats
from probkern.special import log_softmax, logsumexp


def product(rows: Floats, matrix: Floats) -> Floats:
    """Rows are rescaled, or each squaring would double the error in their sums."""
    with serial_blas(len(matrix)), np.errstate(under="ignore"):
        result: Floats = rows @ matrix
        result /= result.sum(axis=1, keepdims=True)
    return result


def log_product(rows: Floats, matrix: Floats) -> Floats:
    result = np.empty_like(rows)
    for row, out in zip(rows, result, strict=True):
        possible = row > -np.inf
        out[:] = log_softmax(logsumexp(row[possible, None] + matrix[possible], axis=0))
    return result


def advance(
    rows: Floats, transitions: Floats, steps: Array, multiply: Callable[[Floats, Floats], Floats] = product
) -> Floats:
    """Each distribution in `rows` after its own number of steps, which may be a Python integer of any size."""
    rows, square = rows.copy(), transitions
    for bit in range(int(steps.max(initial=0)).bit_length()):
        if bit:
            square = multiply(square, square)
        chosen = (steps >> bit & 1).astype(bool)
        rows[chosen] = multiply(rows[chosen], square)
    return rows
