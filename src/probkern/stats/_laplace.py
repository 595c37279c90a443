"""The Laplace distribution."""

import math
from typing import Any

import numpy as np

from probkern.stats._family import LocationScale, Moments
from probkern.stats._sample import Sample


class Laplace(LocationScale):
    """laplace(loc=0, scale=1): the density exp(-|z|) / 2."""

    name = "laplace"

    def _moments(self) -> Moments:
        return 0.0, 2.0, 0.0, 3.0

    def _raw_moment(self, order: int) -> Any:
        return 0.0 if order % 2 else np.arange(1.0, order + 1).prod()

    def _entropy(self) -> Any:
        return 1 + math.log(2)

    def _fit(self, sample: Sample, loc: float | None, scale: float | None) -> tuple[float, float]:
        loc = sample.median() if loc is None else loc
        return loc, scale or sample.reach(loc) * sample.average("abs", loc, sample.reach(loc))


laplace = Laplace()
