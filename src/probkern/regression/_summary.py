"""All that least squares needs to know of a table, in a form that merges."""

import math
from typing import NamedTuple

import numpy as np

from probkern._core._arrays import all_finite
from probkern._core._rows import WEIGHTS_OVERFLOW
from probkern._core._scoring import Scorer
from probkern._core.threads import serial_blas
from probkern._core.types import Floats
from probkern.regression._factors import factor_table, guess_columns
from probkern.regression._observations import Observations
from probkern.regression._triangles import lengths, means_of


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
    def of(cls, data: Observations, least_itemsize: int = 4, log_weights: Scorer | None = None) -> Summary:
        """One pass over the rows, and another if a sample of them was no guide to their centre and spread.

        `log_weights` maps x to the log of a further weight, which only the triangle has.
        """
        features, targets, _ = data
        centre, spreads = guess_columns(features, targets)
        itemsize = max(features.itemsize, targets.itemsize, least_itemsize)
        triangle, is_accurate = factor_table(features, targets, centre, spreads, itemsize, log_weights)
        if not all_finite(triangle):
            data.require_finite(weighted_only=True)
            triangle, is_accurate = factor_table(features, targets, centre, spreads, 8, log_weights)
        if not is_accurate:
            with np.errstate(all="ignore"):
                centre, spreads = means_of(centre, triangle), lengths(triangle[:, 1:]) / math.sqrt(data.weight)
            triangle, _ = factor_table(features, targets, centre, spreads, 8, log_weights)
        return cls._checked(data, centre, triangle)

    @classmethod
    def of_few(cls, data: Observations) -> Summary:
        """Only the top of the triangle: a row more than the table has, so that eliminating the intercept leaves some.

        A repeated row leaves rounding errors there. A test of rank drops them, but a wide prior would fit them.
        """
        features, targets, _ = data
        weights = np.ones(features.n_rows) if features.weights is None else features.weights.astype(np.float64)
        kept = np.argsort(-weights, kind="stable")[: features.n_usable]  # heavy rows first keep light ones accurate
        cells, roots = np.hstack([features.take(kept), targets.take(kept)]), np.sqrt(weights[kept, None])
        if not all_finite(cells):
            data.require_finite(weighted_only=True)
        rows = np.zeros((features.n_rows + 1, 1 + cells.shape[1]))
        with np.errstate(over="ignore", invalid="ignore"):
            centre = cells[0] + np.einsum("i,ij", weights[kept] / data.weight, cells - cells[0])
            rows[: len(kept)] = np.hstack([roots, roots * (cells - centre)])
        return cls._checked(data, centre, _top_of_factor(rows))

    @classmethod
    def _checked(cls, data: Observations, centre: Floats, triangle: Floats) -> Summary:
        if not all_finite(triangle):
            raise ValueError("The squares of X or y overflow float64. Rescale them, or drop their outliers.")
        return cls(data.weight, data.features.n_rows, centre, triangle, data.features.itemsize)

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
        triangle = _top_of_factor(np.vstack([self.about(centre), other.about(centre)]))
        return Summary(weight, self.n_rows + other.n_rows, centre, triangle, min(self.itemsize, other.itemsize))

    def centred(self, fit_intercept: bool) -> Centred:
        if fit_intercept:
            triangle = self.triangle
            return Centred(means_of(self.centre, triangle), triangle[1:, 1:].copy(), 1 / abs(triangle[0, 0]))
        origin = np.zeros_like(self.centre)
        return Centred(origin, _top_of_factor(self.about(origin)[:, 1:]), 0.0)


def _top_of_factor(matrix: Floats) -> Floats:
    with serial_blas(matrix.shape[1]):
        return np.asarray(np.linalg.qr(matrix, mode="r"))


def r_factor(matrix: Floats) -> Floats:
    """A square upper triangle with the same R'R as the matrix."""
    n_rows, n_columns = matrix.shape
    return _top_of_factor(np.vstack([matrix, np.zeros((max(0, n_columns - n_rows), n_columns))]))
