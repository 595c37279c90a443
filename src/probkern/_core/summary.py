"""The mean and spread of a table's columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from probkern._core._moments import Moments
from probkern._core._rows import Rows
from probkern._core.intake import column_label, require_finite
from probkern._core.types import Floats

# Squares, and their sums over a tile, stay normal float32 numbers for spreads in this range.
FLOAT32_SPREADS = (1e-12, 1e12)
LEAST_VARIANCE = 1e-290


def _heaviest_row(rows: Rows) -> Floats:
    return rows.take(slice(rows.heaviest_row, rows.heaviest_row + 1))


def mean_and_covariance(rows: Rows, *, diagonal: bool = False) -> tuple[Floats, Floats]:
    """The weighted mean and covariance (or variances), in float64. A constant column gets exactly 0."""
    _, mean, covariance, drift = Moments(_heaviest_row(rows), diagonal, 8).of(rows)
    if drift > 100:  # that row was an outlier
        _, mean, covariance, _ = Moments(mean, diagonal, 8).of(rows)
    return mean[0], covariance[0]


class Columns(NamedTuple):
    """What an estimator needs to know of its training data before it starts."""

    means: Floats
    variances: Floats
    itemsize: int  # of the floats that can do the work

    @classmethod
    def of(cls, rows: Rows) -> Columns:
        """Summarise `rows`, and refuse them unless their squares are finite."""
        means, variances = mean_and_covariance(rows, diagonal=True)
        if not np.isfinite(variances).all():
            require_finite(rows, weighted_only=True)
            column = column_label(rows, int(np.isfinite(variances).argmin()))
            raise ValueError(f"The variance of {column} of X overflows float64. Rescale it, or drop its outliers.")
        if variances.max() < LEAST_VARIANCE and (means != _heaviest_row(rows)).any():
            raise ValueError("The variances of X underflow float64. Rescale it.")
        return cls(means, variances, itemsize_for(rows.itemsize, np.sqrt(variances)))


def itemsize_for(itemsize: int, spreads: Floats) -> int:
    """`itemsize`, unless float32 could not square differences as large or small as `spreads`."""
    low, high = FLOAT32_SPREADS
    return 8 if itemsize == 8 or ((spreads > high) | ((spreads < low) & (spreads > 0))).any() else 4
