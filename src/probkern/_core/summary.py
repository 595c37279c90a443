"""What a table is like: the mean and spread of its columns, and a sample of its rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from probkern._core._moments import Moments
from probkern._core._rows import Rows
from probkern._core.blocks import AnyRows
from probkern._core.faults import column_label, require_finite
from probkern._core.types import Array, Floats

# Squares, and their sums over a tile, stay normal float32 numbers for spreads in this range.
FLOAT32_SPREADS = (1e-12, 1e12)
LEAST_VARIANCE = 1e-290
SAMPLE_SIZE = 2048


def _heaviest_row(rows: AnyRows) -> Floats:
    return rows.take(slice(rows.heaviest_row, rows.heaviest_row + 1))


def mean_and_covariance(rows: AnyRows, *, diagonal: bool = False) -> tuple[Floats, Floats]:
    """The weighted mean and covariance (or variances), in float64. A constant column gets exactly 0."""
    mean = _heaviest_row(rows)
    for _ in range(2):
        moments = Moments(mean, diagonal, 8)
        _, mean, covariance, drift = moments.finish(rows.sum(moments.sums))
        if not drift > 100:  # or else that row was an outlier
            break
    return mean[0], covariance[0]


class Columns(NamedTuple):
    """What an estimator needs to know of its training data before it starts."""

    means: Floats
    variances: Floats
    itemsize: int  # of the floats that can do the work

    @classmethod
    def of(cls, rows: AnyRows) -> Columns:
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


def sample_rows(rows: AnyRows, among: Callable[[Rows], Array] | None = None) -> Floats:
    """Some of the rows that have weight, the same ones each time. `among` gives a mask of those to choose from."""
    if among is None and not rows.has_zero_weights:
        return rows.take(_some_of(rows.n_rows))
    eligible = partial(_eligible, among)
    counts = np.array(rows.map(lambda block: len(eligible(block))))
    if not counts.any():
        return np.empty((0, rows.n_features))
    found = rows.at(lambda block, ranks: block.take(eligible(block)[ranks]), _some_of(counts.sum()), counts)
    return np.concatenate([cells for _, cells in found])


def _some_of(count: int) -> Array:
    """A stride would alias with periodic data."""
    if count <= SAMPLE_SIZE:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).integers(count, size=SAMPLE_SIZE))


def _eligible(among: Callable[[Rows], Array] | None, rows: Rows) -> Array:
    chosen = np.ones(rows.n_rows, bool) if among is None else among(rows)
    return np.flatnonzero(chosen if rows.weights is None else chosen & (rows.weights > 0))
