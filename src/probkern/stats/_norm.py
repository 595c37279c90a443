"""The normal distribution."""

import math
from typing import Any

import numpy as np

from probkern.stats._family import LocationScale, Moments
from probkern.stats._sample import Sample


class Norm(LocationScale):
    """norm(loc=0, scale=1): the normal with that mean and standard deviation."""

    name = "norm"

    def _moments(self) -> Moments:
        return 0.0, 1.0, 0.0, 0.0

    def _raw_moment(self, order: int) -> Any:
        return 0.0 if order % 2 else np.arange(1.0, order, 2).prod()

    def _entropy(self) -> Any:
        return 0.5 * math.log(2 * math.pi * math.e)

    def _fit(self, sample: Sample, loc: float | None, scale: float | None) -> tuple[float, float]:
        loc = sample.mean() if loc is None else loc
        unit = sample.reach(loc)
        return loc, scale or unit * math.sqrt(sample.two_moments("z", loc, unit)[1])


norm = Norm()
