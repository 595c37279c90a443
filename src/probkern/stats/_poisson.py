"""The Poisson distribution."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.types import Floats
from probkern.stats._family import Discrete, Family, Moments, Parsed
from probkern.stats._integrals import mean_over_counts
from probkern.stats._sample import Sample


def entropy_of_counts(family: Family, shapes: tuple[Any, ...], mean: Floats, variance: Floats) -> Any:
    def term(k: Floats) -> Floats:
        log_mass = np.maximum(family._log_density(k, (*shapes, 0.0, 1.0), None, None), -1e300)
        return np.asarray(-np.exp(log_mass) * log_mass)

    # Beyond this, the normal limit is exact to rounding, and floats are too coarse for the sum.
    wide = variance > 1e13
    summed = mean_over_counts(term, np.where(wide, 0, mean), np.where(wide, 0, variance))
    return np.where(wide, 0.5 * np.log(2 * np.pi * np.e * variance), summed)


class Poisson(Discrete):
    """poisson(mu, loc=0): the mass mu^k e^-mu / k!."""

    name, shapes, _needs = "poisson", "mu", "mu >= 0"

    def _parse(self, mu: ArrayLike, loc: ArrayLike = 0) -> Parsed:
        return self, (mu, loc, 1.0)

    def _moments(self, mu: Floats) -> Moments:
        return mu, mu, 1 / np.sqrt(mu), 1 / mu

    def _factorial_moment(self, order: int, mu: Floats) -> Any:
        return mu**order

    def _entropy(self, mu: Floats) -> Any:
        return entropy_of_counts(self, (mu,), mu, mu)

    def _mode(self, mu: Floats) -> Any:
        return np.floor(mu)

    def _fit(self, sample: Sample, mu: None, loc: float | None) -> tuple[float, float]:
        sample.require_counts(self, loc or 0)
        return sample.mean_above(loc or 0), loc or 0


poisson = Poisson()
