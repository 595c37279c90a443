"""Student's t distribution."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.types import Floats
from probkern.stats._family import Continuous, Moments, Parsed
from probkern.stats._fitting import maximize
from probkern.stats._sample import Sample

MOST_DF = 1e12  # a fit returns this for data whose tails are no heavier than the normal's


class StudentT(Continuous):
    """t(df, loc=0, scale=1): Student's t. With df=inf it is the normal."""

    name, shapes, _needs = "t", "df", "df > 0 and scale > 0"

    def _parse(self, df: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Parsed:
        return self, (df, loc, scale)

    def _moments(self, df: Floats) -> Moments:
        """Where a moment does not exist, inf and NaN are placed as in SciPy."""
        variance = np.where(df > 2, 1 + 2 / (df - 2), np.where(df > 1, np.inf, np.nan))
        kurtosis = np.where(df > 4, 6 / (df - 4), np.where(df > 2, np.inf, np.nan))
        return np.where(df > 1, 0, np.inf), variance, np.where(df > 3, 0, np.nan), kurtosis

    def _raw_moment(self, order: int, df: Floats) -> Any:
        if order % 2:
            return np.where(df > order, 0, np.inf if order == 1 else np.nan)
        product = math.prod((i - 1) * (1 + i / (df - i)) for i in range(2, order + 1, 2))
        return np.where(df > order, product, np.inf)

    def _entropy(self, df: Floats) -> Any:
        return mean_log_spread(df, 1) - self._log_density(0.0, (df, 0.0, 1.0), None, None)

    def _fit(self, sample: Sample, df: float | None, loc: float | None, scale: float | None) -> tuple[float, ...]:
        sample.require_spread(self)
        centre, spread = sample.glance(loc)
        best = (df or 5.0, centre, scale or spread)
        for _ in range(2):  # the second search is in the units that the first has found
            best = self._search(sample, best, np.array([df is None, loc is None, scale is None]))
        return best

    def _search(self, sample: Sample, start: tuple[float, float, float], free: Any) -> tuple[float, float, float]:
        df, loc, scale = start

        def parameters(point: Floats) -> tuple[float, float, float]:
            heaviness, shift, stretch = np.where(free, point[np.cumsum(free) - 1], 0).tolist()
            # Past the normal, which is at 0, heaviness is only ever a step of the difference quotient.
            return (
                1 / max(math.expm1(heaviness), 1 / MOST_DF) if free[0] else df,
                loc + shift * scale,
                scale * math.exp(stretch),
            )

        def likelihood(point: Floats) -> float:
            return sample.log_likelihood(self, *parameters(point))

        bounds = np.array([(0, 7), (-np.inf, np.inf), (-40, 40)])
        return parameters(maximize(likelihood, np.array([math.log1p(1 / df), 0, 0])[free], bounds[free]))


def mean_log_spread(df: Any, dim: Any) -> Any:
    """E[(df + dim) / 2 log(1 + |T|^2 / df)], the part of the entropy that is not the normalising constant."""
    from probkern.stats._digamma import digamma_gap

    df = np.minimum(df, 1e100)
    return (df + dim) / 2 * (np.log1p(dim / df) + digamma_gap(df / 2) - digamma_gap((df + dim) / 2))


t = StudentT()
