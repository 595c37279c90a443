"""Chooses the bins of a histogram."""

import math

import numpy as np

from probkern._core.types import Floats
from probkern.plot._reduction import window

MOST_BINS = 120


def bin_edges(low: float, high: float, bins: int | str, sample: Floats) -> Floats:
    """Of that many bins, or under "auto" of as many as suit the sample."""
    if not isinstance(bins, str):
        return np.linspace(low, high, int(bins) + 1)
    own = np.ptp(window(sample)) if len(sample) else 0  # the data may fill only a part of the view
    n_bins = max(10, round(min(MOST_BINS, 2 * len(sample) ** 0.4 * (high - low) / own))) if own else MOST_BINS
    distinct = np.unique(sample[(sample >= low) & (sample <= high)])
    gaps = np.diff(distinct)
    # Rounded data would make a comb, if some bins held more of their possible values than others.
    if 1 < len(gaps) < len(sample) / 2 and np.allclose(steps := gaps / gaps.min(), steps.round(), 0, 0.01):
        return aligned_edges(low, high, n_bins, distinct[0], gaps.sum() / steps.round().sum())
    return np.linspace(low, high, n_bins + 1)


def aligned_edges(low: float, high: float, most_bins: int, origin: float, step: float) -> Floats:
    """Of bins that each hold equally many of the values origin + i * step."""
    first, last = round((low - origin) / step), round((high - origin) / step)
    width = math.ceil((last - first + 1) / most_bins)
    return origin + step * (first - 0.5 + width * np.arange((last - first) // width + 2.0))
