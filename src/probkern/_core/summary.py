"""What a table is like: the mean and spread of its columns, and a sample of its rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from probkern._core._moments import Moments
from probkern._core._rows import Rows
from probkern._core.blocks import AnyRows, numbered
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
    return next(sample_groups(rows, among or (lambda block: np.ones(block.n_rows, bool)), [True]))


def sample_groups(rows: AnyRows, group_of: Callable[[Rows], Array], groups: Sequence[int]) -> Iterator[Floats]:
    """Such a sample of each of these groups. `group_of` takes two passes, however many there are."""
    if not groups:
        return
    members = partial(_members, group_of, groups)
    counts = np.array(rows.map(lambda block: list(map(len, members(block)))))  # (blocks, groups)
    # Members are numbered by block, and within a block by group. A rank counts within a group, over all blocks.
    last_ranks, last_numbers = counts.cumsum(axis=0), counts.cumsum().reshape(counts.shape)
    chosen = []
    for ends, shifts in zip(last_ranks.T, (last_numbers - last_ranks).T, strict=True):
        ranks = _some_of(ends[-1])
        chosen.append(ranks + shifts[ends.searchsorted(ranks, "right")])
    numbers = index = np.sort(np.concatenate(chosen))
    if len(numbers):
        index = numbered(rows.at(lambda block, at: np.concatenate(members(block))[at], numbers, counts.sum(axis=1)))
    for own in chosen:
        yield rows.take(index[numbers.searchsorted(own)]) if len(own) else np.empty((0, rows.n_features))


def _some_of(count: int) -> Array:
    """A stride would alias with periodic data."""
    if count <= SAMPLE_SIZE:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).integers(count, size=SAMPLE_SIZE))


def _members(group_of: Callable[[Rows], Array], groups: Sequence[int], rows: Rows) -> list[Array]:
    found = group_of(rows)
    members = [np.flatnonzero(found == group) for group in groups]
    return members if rows.weights is None else [each[rows.weights[each] > 0] for each in members]
