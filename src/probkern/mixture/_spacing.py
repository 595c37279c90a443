"""Scales of a column that come from the gaps between its values, and so ignore outliers and empty space."""

from __future__ import annotations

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
        for j, column in enumerate(np.sort(sample.T)):
            distinct = column[np.append(np.diff(column) > 1e-14 * np.abs(column[1:]), True)]
            if len(distinct) > 1:
                window = max(1, min(WINDOW, len(distinct) // 16))
                widths = (distinct[window:] - distinct[:-window]) * (len(distinct) / window)
                middle = (len(widths) - 1) // 2
                widths = np.minimum(widths, EMPTY_SPACE * np.partition(widths, middle)[middle])
                spreads[j], steps[j] = math.exp(np.log(widths).mean()) / NORMAL_WIDTH, np.diff(distinct).min()
        return cls(spreads, steps)
