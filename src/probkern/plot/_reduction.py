"""Boils any number of values down to what a picture can show."""

from collections.abc import Iterator

import numpy as np

from probkern._core.types import Array, Floats

BLOCK = 1 << 16
MOST_STRETCHES = 1500  # about the pixels across a wide plot
SAMPLE_SIZE = 100_000
BULK = (0.05, 0.95)


def blocks(values: Array) -> Iterator[Floats]:
    return (values[start : start + BLOCK].astype(np.float64) for start in range(0, len(values), BLOCK))


def sample_index(n: int, most: int) -> Array:
    """In random order, so that no group is painted over another, and the same each time."""
    return np.random.default_rng(0).choice(n, min(n, most), replace=False)


def finite_sample(values: Array) -> Floats:
    """A fair one, however few of the values are finite."""
    keep, rng = SAMPLE_SIZE / max(1, count_finite(values)), np.random.default_rng(0)
    parts = [block[np.isfinite(block) & (rng.random(len(block)) < keep)] for block in blocks(values)]
    return np.concatenate([np.empty(0), *parts])


def count_finite(values: Array) -> int:
    return sum(int(np.isfinite(block).sum()) for block in blocks(values))


def histogram(values: Array, edges: Array) -> Floats:
    counts = np.zeros(len(edges) - 1)
    for block in blocks(values):
        counts += np.histogram(block, edges)[0]
    return counts


def fenced(least: float, low: float, high: float, most: float) -> tuple[float, float]:
    """From least to most, but no further beyond the bulk than it is wide, so that a far tail cannot squash it."""
    reach = high - low or 10 * max(1, abs(low))
    return max(least, low - reach), min(most, high + reach)


def window(sample: Floats) -> tuple[float, float]:
    return fenced(*np.quantile(sample, [0, *BULK, 1]))


def hull(windows: list[tuple[float, float]]) -> tuple[float, float]:
    low, high = min(low for low, _ in windows), max(high for _, high in windows)
    return (low, high) if low < high else (low - max(0.5, 1e-6 * abs(low)), high + max(0.5, 1e-6 * abs(high)))


def stretches(n: int) -> Array:
    """The borders of nearly equal stretches of n steps. A short series has one per step."""
    count = min(n, MOST_STRETCHES)
    return np.arange(count + 1) * n // count


def outline(values: Array) -> Array:
    """The steps at which each stretch has its extremes. A line through them keeps every spike."""
    if len(values) <= 2 * MOST_STRETCHES:
        return np.arange(len(values))
    borders, steps = stretches(len(values)), [0, len(values) - 1]
    for start, part in zip(borders, np.split(values, borders[1:-1]), strict=False):
        finite = np.isfinite(part)  # a stretch without a value gives its first step, which breaks the line
        steps += [start + np.where(finite, part, np.inf).argmin(), start + np.where(finite, part, -np.inf).argmax()]
    return np.unique(steps)
