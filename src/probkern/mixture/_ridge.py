"""What is added to the diagonal of a fitted covariance, to keep it positive definite."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from probkern._core.summary import LEAST_VARIANCE, Columns
from probkern._core.types import Floats
from probkern.mixture._spacing import Spacing
from probkern.mixture._updates import with_ridge

SHARE_OF_VARIANCE = 1e-8
SHARE_OF_SPREAD = 1e-4
SHARE_OF_STEP = 1e-6  # on whole numbers, this is scikit-learn's default
# By the size of the floats:
RELATIVE = {4: 1e-6, 8: 1e-13}  # above the rounding of a scatter
LEAST = {4: 1e-34, 8: LEAST_VARIANCE}  # the whitener stays in range


def floors_for(variances: Floats, spacing: Spacing, itemsize: int) -> Floats:
    """Variances in the columns' own units, far below those of the clusters that the sample shows."""
    floors = SHARE_OF_VARIANCE * variances
    np.minimum(floors, SHARE_OF_SPREAD * spacing.spreads**2, out=floors, where=spacing.spreads > 0)
    return np.maximum(np.maximum(floors, SHARE_OF_STEP * spacing.steps**2), LEAST[itemsize])


class Ridge(NamedTuple):
    """Variance v in column j becomes v * (1 + relative) + absolute[j]. Only an automatic ridge is relative."""

    absolute: Floats
    relative: float = 0

    @classmethod
    def automatic(cls, columns: Columns, spacing: Spacing, isotropic: bool) -> Ridge:
        floors, varying = floors_for(columns.variances, spacing, columns.itemsize), columns.variances > 0
        floors[~varying] = SHARE_OF_STEP  # a constant column has no scale of its own
        if isotropic and varying.any():
            floors[:] = floors[varying].min()
        return cls(floors, RELATIVE[columns.itemsize])

    def added_to(self, stack: Floats) -> Floats:
        return with_ridge(stack, self.absolute, self.relative)

    def removed_from(self, stack: Floats) -> Floats:
        return Ridge(-self.absolute / (1 + self.relative), 1 / (1 + self.relative) - 1).added_to(stack)

    def escalations(self) -> Iterator[Ridge]:
        """This ridge, and if it is automatic, stronger ones for where rounding defeats it."""
        yield self
        relative = self.relative
        while 0 < relative < 1e-3:
            relative *= 30
            yield Ridge(self.absolute, relative)

    def shares(self, covariances: Floats, whiteners: Floats) -> Floats:
        """(k, d): the ridge's part in each column's variance given the other columns.

        A row sums to about the number of directions in which the data have no variance.
        """
        precisions = whiteners**2 if whiteners.ndim == 2 else (whiteners**2).sum(axis=1)
        return (self.absolute + self.relative * diagonals(covariances)) * precisions


def diagonals(stack: Floats) -> Floats:
    """A view (k, d) of the variances in a contiguous stack."""
    return stack if stack.ndim == 2 else stack.reshape(len(stack), -1)[:, :: stack.shape[1] + 1]
