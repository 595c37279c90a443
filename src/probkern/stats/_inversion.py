"""Where functions that change sign once do so, for many at a time."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count

import numpy as np

from probkern._core.types import Array, Floats

MAGNITUDE = np.int64(2**63 - 1)
MOST_KEPT = 0.8  # once no more than this share of the rows is still open, the others are set aside


def first_crossing(excess: Callable[..., Floats], low: Floats, high: Floats, *given: Floats, smooth: bool) -> Floats:
    """The least float in [low, high] at which excess(x, *given) is not negative, or else `high`. All have one shape.

    Bisection halves the number of floats in the bracket, so it needs 64 steps at any scale. If `smooth`,
    three steps in four are by false position (the Illinois rule), and an exact zero ends the search.
    """
    at_low, at_high = excess(low, *given), excess(high, *given)
    found, rows = np.empty(low.shape), np.arange(len(low))
    high = np.where(at_low >= 0, low, high)
    low = np.where(at_high < 0, high, low)
    was_below = was_above = np.zeros(low.shape, dtype=bool)
    for step in count():
        first, last = _mirrored(low.view(np.int64)), _mirrored(high.view(np.int64))
        is_open = (first < last - 1) & (low < high)
        if len(left := np.flatnonzero(is_open.any(axis=tuple(range(1, low.ndim))))) <= MOST_KEPT * len(rows):
            found[rows] = high
            if not len(left):
                break
            rows, is_open, first, last, was_below, was_above = _only(
                left, rows, is_open, first, last, was_below, was_above
            )
            low, high, at_low, at_high = _only(left, low, high, at_low, at_high)
            given = _only(left, *given)
        rank = (first >> 1) + (last >> 1) + (first & last & 1)
        if smooth and step % 4 != 3:
            with np.errstate(all="ignore"):
                guess = np.asarray(low + (high - low) * (at_low / (at_low - at_high)))
                usable = np.isfinite(guess) & np.isfinite(at_high)
            rank = np.where(usable, np.clip(_mirrored(guess.view(np.int64)), first + 1, last - 1), rank)
        x = np.where(is_open, _mirrored(rank).view(np.float64), high)
        at_x = excess(x, *given)
        below, above = is_open & (at_x < 0), is_open & ~(at_x < 0)
        at_low = np.where(below, at_x, np.where(above & was_above, at_low / 2, at_low))
        at_high = np.where(above, at_x, np.where(below & was_below, at_high / 2, at_high))
        low, high = np.where(below | (smooth & (at_x == 0)), x, low), np.where(above, x, high)
        was_below, was_above = below, above
    return found + 0.0


def _only(rows: Array, *arrays: Array) -> tuple[Array, ...]:
    return tuple(array[rows] for array in arrays)


def _mirrored(bits: Array) -> Array:
    """Between the bits of floats and integers in the same order, either way."""
    return np.asarray(bits ^ ((bits >> 63) & MAGNITUDE))
