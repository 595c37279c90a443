"""Features and targets, checked against each other."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._rows import Rows
from probkern._core.errors import DataConversionWarning, warn
from probkern._core.faults import finite_rows, require_finite
from probkern._core.intake import real_array
from probkern._core.summary import LEAST_VARIANCE, mean_and_covariance
from probkern._core.types import Floats


class Observations(NamedTuple):
    features: Rows  # with the weights
    targets: Rows
    target_shape: tuple[int, ...]  # of one row's targets: () or (n_targets,)

    @classmethod
    def of(cls, features: Rows, y: ArrayLike | None, owner: str, multi_output: bool) -> Observations:
        if y is None:
            raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
        values = real_array(y, "y")
        if not multi_output and values.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead."
            warn(message, DataConversionWarning)
            values = values[:, 0]
        if not 1 <= values.ndim <= 1 + multi_output or 0 in values.shape[1:]:
            wanted = "(n_samples,) or (n_samples, n_targets)" if multi_output else "(n_samples,), one target a model"
            raise ValueError(f"y must have shape {wanted}, not {values.shape}.")
        if len(values) != features.n_rows:
            raise ValueError(f"X has {features.n_rows} rows, but y has {len(values)}. Pass one target for each row.")
        # The loops replace a row of no weight by the heaviest, in both tables.
        weights = features.weights if features.has_zero_weights else None
        return cls(features, Rows([values] if values.ndim == 1 else values, None, weights), values.shape[1:])

    @property
    def weight(self) -> float:
        """Of all rows."""
        return self.features.total_weight / self.features.weight_scale

    def without_rows(self) -> Observations:
        features, targets, shape = self
        return Observations(
            Rows(np.empty((0, features.n_features)), features.names), Rows(np.empty((0, targets.n_features))), shape
        )

    def target_moments(self) -> tuple[Floats, Floats]:
        """Means and variances."""
        weights, row = self.features.weights, self.features.heaviest_row
        targets = self.targets if weights is None else self.targets.with_weights(weights)
        means, variances = mean_and_covariance(targets, diagonal=True)
        has_underflowed = (variances < LEAST_VARIANCE) & (means != targets.take(slice(row, row + 1)))
        if has_underflowed.any() or not np.isfinite(variances).all():
            raise ValueError("The variance of y is outside the range of float64. Rescale it.")
        return means, variances

    def require_finite(self, *, weighted_only: bool) -> None:
        require_finite(self.features, weighted_only=weighted_only)
        require_finite(self.targets, "y", weighted_only=weighted_only)

    def only_finite(self) -> Observations:
        """These, with no weight on the rows that are not finite."""
        finite = finite_rows(self.features) & finite_rows(self.targets)
        if finite.all():
            return self
        weights = finite if self.features.weights is None else finite * self.features.weights
        return self._replace(features=self.features.with_weights(weights), targets=self.targets.with_weights(weights))


class Errors(NamedTuple):
    """What R squared needs of each target, in a form that merges."""

    weight: float
    means: Floats
    variances: Floats
    mean_squared_errors: Floats

    def merge(self, other: Errors) -> Errors:
        if self.weight == 0 or other.weight == 0:
            return self if self.weight else other
        share = other.weight / (self.weight + other.weight)
        with np.errstate(invalid="ignore"):  # under nan_policy="propagate"
            moves = np.subtract(other[1:], self[1:])
            means, variances, errors = self[1:] + share * moves
            return Errors(self.weight + other.weight, means, variances + share * (1 - share) * moves[0] ** 2, errors)
