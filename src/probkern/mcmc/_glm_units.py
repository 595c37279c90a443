"""A regression's standardised coefficients, and its prior."""

import math
from typing import NamedTuple

import numpy as np

from probkern._core.types import Floats
from probkern.stats._frozen import Frozen

PRIOR_SD = 2.5  # of a standardised coefficient, in units of the linear predictor


class Units(NamedTuple):
    """The standardised columns are (column - centre) / scale, and predict the linear predictor less `offset`.

    An intercept is a first column with a centre of 0 and a scale of 1. Without one, nothing is centred.
    """

    centres: Floats
    scales: Floats
    offset: float

    def restore(self, standardized: Floats) -> Floats:
        """Coefficients (..., n) in the data's units."""
        coefficients = standardized / self.scales
        coefficients[..., 0] += self.offset - (coefficients * self.centres).sum(axis=-1)
        return coefficients

    @property
    def jacobian(self) -> Floats:
        """Of `restore`."""
        return self._replace(offset=0.0).restore(np.eye(len(self.scales))).T


class Prior(NamedTuple):
    """Independent normals, on the standardised coefficients or else on those in the data's units."""

    means: Floats
    sds: Floats
    is_standardized: bool

    @classmethod
    def of(cls, given: object, n: int, height: float, spread: float) -> Prior:
        """The caller's, or else the default for a linear predictor of about this height and spread."""
        if given is None:
            return cls(np.append(height, np.zeros(n - 1)), np.full(n, PRIOR_SD * spread), True)
        if not isinstance(given, Frozen) or given.dist.name != "norm":
            raise TypeError(f"prior must be None or a frozen probkern.stats.norm(loc, scale), not {given!r}.")
        if (shape := np.shape(given.mean())) not in [(), (1,), (n,)]:
            raise ValueError(f"prior has shape {shape}, but there are {n} coefficients, counting any intercept.")
        if not np.isfinite(given.mean()).all():
            raise ValueError(f"prior needs finite parameters with scale > 0, but is {given!r}.")
        return cls(np.full(n, given.mean()), np.full(n, given.std()), False)

    def log_peak(self, units: Units) -> float:
        """As a density of the coefficients in the data's units."""
        stretch = np.log(units.scales).sum() if self.is_standardized else 0
        return float(stretch - np.log(self.sds * math.sqrt(2 * math.pi)).sum())

    def as_rows(self, units: Units) -> Floats:
        """[A, c], where the log density of the standardised coefficients b is -|A b - c|^2 / 2 and a constant."""
        n = len(self.means)
        if self.is_standardized:
            rows = np.column_stack([np.eye(n), self.means])
        else:
            rows = np.column_stack([units.jacobian, self.means - units.restore(np.zeros(n))])
        return np.asarray(rows / self.sds[:, None])
