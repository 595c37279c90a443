"""Scales of a column that come from the gaps between its values, and so ignore outliers and empty space."""

import math
from typing import NamedTuple

import numpy as np

from probkern._core.types import Floats

WINDOW = 4  # gaps per estimate of the density
EMPTY_SPACE = 100  # a gap counts for at most this many typical ones
NORMAL_WIDTH = math.sqrt(2 * math.pi * math.e)  # the exponential of the standard normal's entropy


class Spacing(NamedTuple):
    """Per column. Both are 0 where the sample is constant."""

    spreads: Floats  # the sd of a normal with the entropy of the distinct values: c clusters of sd s give c s
    steps: Floats  # the least gap, such as 1 for counts

    @classmethod
    def of(cls, sample: Floats) -> Spacing:
        spreads, steps = np.zeros((2, sample.shape[1]))
        columns = np.array(sample.T, order="C")
        columns.sort()
        is_last = np.ones(columns.shape, bool)  # of a run of equal values
        is_new = np.greater(columns[:, 1:] - columns[:, :-1], 1e-14 * np.abs(columns[:, 1:]), out=is_last[:, :-1])
        all_differ = is_new.all(axis=1)
        if all_differ.any() and len(sample) > 1:
            spreads[all_differ], steps[all_differ] = _of_distinct(columns[all_differ])
        for j in np.flatnonzero(~all_differ & is_new.any(axis=1)):
            spreads[j], steps[j] = _of_distinct(columns[j][is_last[j]])
        return cls(spreads, steps)


def _of_distinct(values: Floats) -> tuple[Floats, Floats]:
    """Each row ascends, and has at least two values."""
    count = values.shape[-1]
    window = max(1, min(WINDOW, count // 16))
    widths = (values[..., window:] - values[..., :-window]) * (count / window)
    middle = (count - window - 1) // 2
    widths = np.minimum(widths, EMPTY_SPACE * np.partition(widths, middle)[..., middle, None])
    spread = np.exp(np.log(widths).sum(axis=-1) / widths.shape[-1]) / NORMAL_WIDTH
    return spread, (values[..., 1:] - values[..., :-1]).min(axis=-1)
