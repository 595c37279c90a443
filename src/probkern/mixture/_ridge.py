"""What is added to the diagonal of a fitted covariance, to keep it positive definite."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from probkern._core._rows import Rows
from probkern._core.summary import LEAST_VARIANCE, Columns
from probkern._core.types import Floats

SHARE_OF_VARIANCE = 1e-8
SHARE_OF_NARROWEST = 1e-4
LEAST_SHARE = 1e-26  # finer structure than this is the rounding of the data
RELATIVE = {4: 1e-6, 8: 1e-13}  # by the size of the floats: above the rounding of a scatter
SAMPLE_SIZE, WINDOW = 2048, 8


class Ridge(NamedTuple):
    """Variance v in column j becomes v * (1 + relative) + absolute[j]."""

    absolute: Floats | float
    relative: float = 0

    @classmethod
    def automatic(cls, rows: Rows, columns: Columns, isotropic: bool) -> Ridge:
        """A ridge in the data's own units, far below the variance of even the tightest cluster."""
        variances = columns.variances
        floors = np.minimum(SHARE_OF_VARIANCE * variances, SHARE_OF_NARROWEST * narrowest_spreads(rows) ** 2)
        floors = np.maximum(floors, LEAST_SHARE * variances + LEAST_VARIANCE)
        varying = variances > 0
        # A constant column has no scale of its own.
        fallback = floors[varying].min() if varying.any() else SHARE_OF_VARIANCE
        floors[~varying | isotropic] = fallback
        return cls(floors, RELATIVE[columns.itemsize])

    def added_to(self, stack: Floats) -> Floats:
        result = stack.copy()
        variances = result if stack.ndim == 2 else result.reshape(len(stack), -1)[:, :: stack.shape[1] + 1]
        if self.relative:
            variances *= 1 + self.relative
        variances += self.absolute
        return result

    def escalations(self) -> Iterator[Ridge]:
        """This ridge, and if it is automatic, stronger ones for where rounding defeats it."""
        yield self
        relative = self.relative
        while 0 < relative < 1e-3:
            relative *= 30
            yield Ridge(self.absolute, relative)

    def shares(self, covariances: Floats, precisions: Floats) -> Floats:
        """(k, d): the ridge's part in each column's variance given the other columns.

        `precisions` holds the diagonals. A row sums to about the number of directions without variance.
        """
        if covariances.ndim == 3:
            covariances = covariances.diagonal(axis1=1, axis2=2)
        return (self.absolute + self.relative * covariances) * precisions


def narrowest_spreads(rows: Rows) -> Floats:
    """For each column, roughly the standard deviation of a normal as dense as its densest stretch."""
    usable = np.flatnonzero(rows.weights) if rows.weights is not None and rows.has_zero_weights else None
    step = -(-(rows.n_rows if usable is None else len(usable)) // SAMPLE_SIZE)
    sample = rows.take(slice(None, None, step) if usable is None else usable[::step])
    spreads = np.full(rows.n_features, np.inf)
    for j, column in enumerate(np.sort(sample.T)):
        distinct = column[np.append(column[1:] != column[:-1], True)]
        if gaps := min(WINDOW, (len(distinct) + 2) // 4):
            spreads[j] = 0.4 * len(distinct) / gaps * (distinct[gaps:] - distinct[:-gaps]).min()
    return spreads
