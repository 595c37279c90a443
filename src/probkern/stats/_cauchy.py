"""The Cauchy distribution: Student's t with one degree of freedom."""

import math
from typing import Any

import numpy as np

from probkern.stats._family import LocationScale, Moments
from probkern.stats._sample import Sample
from probkern.stats._t import t


class Cauchy(LocationScale):
    """cauchy(loc=0, scale=1): the density 1 / (pi (1 + z^2)). It has no moments."""

    name = "cauchy"

    def _moments(self) -> Moments:
        return np.nan, np.nan, np.nan, np.nan

    def _raw_moment(self, order: int) -> Any:
        return np.nan

    def _entropy(self) -> Any:
        return math.log(4 * math.pi)

    def _fit(self, sample: Sample, loc: float | None, scale: float | None) -> tuple[float, ...]:
        sample.require_spread(self)
        return t._fit(sample, 1.0, loc, scale)[1:]


cauchy = Cauchy()
