"""The inverse gamma distribution."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.types import Floats
from probkern.stats._family import Continuous, Moments, Parsed
from probkern.stats._gamma import fit_gamma, gamma
from probkern.stats._sample import Sample


class InverseGamma(Continuous):
    """invgamma(a, loc=0, scale=1): scale / (X - loc) is gamma with shape a."""

    name, shapes, _needs = "invgamma", "a", "a > 0 and scale > 0"

    def _parse(self, a: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Parsed:
        return self, (a, loc, scale)

    def _moments(self, a: Floats) -> Moments:
        return (
            np.where(a > 1, 1 / (a - 1), np.inf),
            np.where(a > 2, 1 / (a - 1) ** 2 / (a - 2), np.inf),
            np.where(a > 3, 4 * np.sqrt(a - 2) / (a - 3), np.nan),
            np.where(a > 4, 6 * (5 * a - 11) / (a - 3) / (a - 4), np.nan),
        )

    def _raw_moment(self, order: int, a: Floats) -> Any:
        return np.where(a > order, math.prod(1 / (a - i) for i in range(1, order + 1)), np.inf)

    def _entropy(self, a: Floats) -> Any:
        from scipy.special import digamma

        return gamma._entropy(a) - 2 * digamma(a)

    def _mode(self, a: Floats) -> Any:
        return 1 / (a + 1)

    def _fit(self, sample: Sample, a: float | None, loc: float | None, scale: float | None) -> tuple[float, ...]:
        return fit_gamma(self, sample, a, loc, scale, inverse=True)


invgamma = InverseGamma()
