"""The lognormal distribution."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.types import Floats
from probkern.stats._family import Continuous, Moments, Parsed
from probkern.stats._fitting import fit_with_lower_end
from probkern.stats._sample import Sample


class Lognorm(Continuous):
    """lognorm(s, loc=0, scale=1): log((X - loc) / scale) is normal with standard deviation s."""

    name, shapes, _needs = "lognorm", "s", "s > 0 and scale > 0"

    def _parse(self, s: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Parsed:
        return self, (s, loc, scale)

    def _moments(self, s: Floats) -> Moments:
        yield np.exp(s * s / 2)
        w = np.expm1(s * s)
        yield w * (w + 1)
        yield (w + 3) * np.sqrt(w)
        yield w * (16 + w * (15 + w * (6 + w)))

    def _raw_moment(self, order: int, s: Floats) -> Any:
        return np.exp((order * s) ** 2 / 2)

    def _entropy(self, s: Floats) -> Any:
        return 0.5 * math.log(2 * math.pi * math.e) + np.log(s)

    def _mode(self, s: Floats) -> Any:
        return np.exp(-s * s)

    def _fit(self, sample: Sample, s: float | None, loc: float | None, scale: float | None) -> tuple[float, ...]:
        if s is None:
            sample.require_spread(self)

        centre = float(sample.values[0])

        def fit_above(sample: Sample, loc: float) -> tuple[float, float, float]:
            unit = scale or centre - loc
            mean, square = sample.two_moments("log", loc, unit)
            if scale is None and mean * mean > 0.99 * square:  # too far off for the variance to survive
                unit *= math.exp(mean)
                mean, square = sample.two_moments("log", loc, unit)
            spread = square if scale else max(square - mean * mean, 1e-300)
            best_s = s or math.sqrt(spread)
            return (
                best_s,
                scale or unit * math.exp(mean),
                -math.log(best_s) - math.log(unit) - mean - spread / best_s / (2 * best_s),
            )

        return fit_with_lower_end(self, sample, loc, fit_above)


lognorm = Lognorm()
