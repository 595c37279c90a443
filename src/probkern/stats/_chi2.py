"""The chi-squared distribution: twice a gamma with a = df / 2."""

import math
from typing import Any

from numpy.typing import ArrayLike

from probkern._core.types import Floats
from probkern.stats._family import Continuous, Moments, Parsed
from probkern.stats._gamma import fit_gamma, gamma
from probkern.stats._sample import Sample


class Chi2(Continuous):
    """chi2(df, loc=0, scale=1): the sum of df squared standard normals."""

    name, shapes, _needs = "chi2", "df", "df > 0 and scale > 0"

    def _parse(self, df: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Parsed:
        return self, (df, loc, scale)

    def _moments(self, df: Floats) -> Moments:
        return df, 2 * df, *list(gamma._moments(df / 2))[2:]

    def _raw_moment(self, order: int, df: Floats) -> Any:
        return 2.0**order * gamma._raw_moment(order, df / 2)

    def _entropy(self, df: Floats) -> Any:
        return gamma._entropy(df / 2) + math.log(2)

    def _mode(self, df: Floats) -> Any:
        return 2 * gamma._mode(df / 2)

    def _fit(self, sample: Sample, df: float | None, loc: float | None, scale: float | None) -> tuple[float, ...]:
        a, loc, scale = fit_gamma(self, sample, df and df / 2, loc, scale and 2 * scale, inverse=False)
        return 2 * a, loc, scale / 2


chi2 = Chi2()
