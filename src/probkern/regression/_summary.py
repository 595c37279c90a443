"""All that least squares needs to know of a table, in a form that merges."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from probkern._core._rows import WEIGHTS_OVERFLOW
from probkern._core.threads import serial_blas
from probkern._core.types import Floats
from probkern.regression._observations import Observations
from probkern.regression._passes import factor_table

SAMPLE_ROWS = 32
MOST_DRIFT = 8  # of a mean from the centre, in standard deviations; rounding errors grow by as much
LEAST_LENGTH = 1e-4  # of a scaled column: the kernel drops remainders whose squares underflow


class Centred(NamedTuple):
    """A least-squares problem from which the intercept has been eliminated."""

    centre: Floats  # a point on the fitted plane: the means, or the origin
    triangle: Floats  # the R factor of [X, y] - centre
    centre_error: float  # of the plane's height there, for noise of 1


class Summary(NamedTuple):
    """`triangle` is the R factor of the weighted rows [1, (x, y) - centre].

    The centre need only lie near the means. The first row holds the rest of the way, so their
    rounding costs nothing however large they are.
    """

    weight: float  # of all rows
    n_rows: int
    centre: Floats
    triangle: Floats
    itemsize: int  # of the coarsest floats that the features came in

    @classmethod
    def of(cls, data: Observations, least_itemsize: int = 4) -> Summary:
        """One pass over the rows, and another if a sample of them was no guide to their centre and spread."""
        itemsize = max(data.features.itemsize, data.targets.itemsize, least_itemsize)
        with np.errstate(all="ignore"):
            summary, is_accurate = cls._attempt(data, *_guess_columns(data), itemsize)
            if not np.isfinite(summary.triangle).all():
                data.require_finite(weighted_only=True)
                summary, is_accurate = cls._attempt(data, *_guess_columns(data), 8)
            if not is_accurate:
                spreads = lengths(summary.triangle[:, 1:]) / math.sqrt(summary.weight)
                summary, _ = cls._attempt(data, summary.centre + summary.shift, spreads, 8)
        if not np.isfinite(summary.triangle).all():
            raise ValueError("The squares of X or y overflow float64. Rescale them, or drop their outliers.")
        return summary

    @classmethod
    def _attempt(cls, data: Observations, centre: Floats, spreads: Floats, itemsize: int) -> tuple[Summary, bool]:
        scales = np.ldexp(1.0, -np.frexp(np.append(0.5, spreads))[1].clip(-1000, 1000))  # powers of two round nothing
        scaled = factor_table(data.features, data.targets, centre, scales, itemsize)
        whole, centred = np.sqrt(np.add.reduce(squares := scaled * scaled)), np.sqrt(np.add.reduce(squares[1:]))
        is_accurate = ((centred >= np.maximum(LEAST_LENGTH, whole / MOST_DRIFT)) | ~scaled.any(axis=0))[1:].all()
        triangle = scaled / scales / math.sqrt(data.features.weight_scale)
        return cls(data.weight, data.features.n_rows, centre, triangle, data.features.itemsize), bool(is_accurate)

    @property
    def shift(self) -> Floats:
        """From the centre to the means."""
        shift: Floats = self.triangle[0, 1:] / self.triangle[0, 0]
        return shift

    def about(self, centre: Floats) -> Floats:
        """The triangle for another centre."""
        triangle = self.triangle.copy()
        triangle[0, 1:] += triangle[0, 0] * (self.centre - centre)
        return triangle

    def merge(self, other: Summary) -> Summary:
        """The summary of both tables."""
        if math.isinf(weight := self.weight + other.weight):
            raise ValueError(WEIGHTS_OVERFLOW)
        centre = self.centre + (other.centre - self.centre) * (other.weight / weight)
        triangle = r_factor(np.vstack([self.about(centre), other.about(centre)]))
        return Summary(weight, self.n_rows + other.n_rows, centre, triangle, min(self.itemsize, other.itemsize))

    def centred(self, fit_intercept: bool) -> Centred:
        if fit_intercept:
            return Centred(self.centre + self.shift, self.triangle[1:, 1:], 1 / abs(self.triangle[0, 0]))
        origin = np.zeros_like(self.centre)
        return Centred(origin, r_factor(self.about(origin)[:, 1:]), 0.0)


def _guess_columns(data: Observations) -> tuple[Floats, Floats]:
    """Medians and spreads of a few rows. A median is one of the values, so a constant column centres to exactly 0."""
    rows = data.features
    index = np.arange(0, rows.n_rows, max(1, rows.n_rows // SAMPLE_ROWS))
    if rows.weights is not None:
        index = np.append(index[rows.weights[index] > 0], rows.heaviest_row)
    sample = np.sort(data.take(index), axis=0)
    return sample[len(sample) // 2].copy(), sample[-1] - sample[0]


def r_factor(matrix: Floats) -> Floats:
    """A square upper triangle with the same R'R as the matrix."""
    n_rows, n_columns = matrix.shape
    tall = np.vstack([matrix, np.zeros((max(0, n_columns - n_rows), n_columns))])
    with serial_blas(n_columns):
        return np.asarray(np.linalg.qr(tall, mode="r"))


def lengths(matrix: Floats) -> Floats:
    """The length of each column, even where its square would overflow or underflow."""
    if matrix.size > 400:  # from here on, a look at the range costs less than hypot
        squares = np.einsum("i...,i...->...", matrix, matrix)
        if squares.min() > 1e-250 and squares.max() < np.inf:
            return np.asarray(np.sqrt(squares))
    result: Floats = np.hypot.reduce(matrix, axis=0, initial=0.0)
    return result
