"""The beta distribution."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.types import Floats
from probkern.stats._dirichlet import dirichlet_entropy
from probkern.stats._family import Continuous, Moments, Parsed
from probkern.stats._fitting import FARTHEST, climb, log_gap_limit, maximize
from probkern.stats._sample import Sample


class Beta(Continuous):
    """beta(a, b, loc=0, scale=1): the density z^(a - 1) (1 - z)^(b - 1) / B(a, b) on [0, 1]."""

    name, shapes, _needs = "beta", "a, b", "a > 0, b > 0 and scale > 0"

    def _parse(self, a: ArrayLike, b: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Parsed:
        return self, (a, b, loc, scale)

    def _moments(self, a: Floats, b: Floats) -> Moments:
        n = a + b
        yield (p := a / n)
        product = p * (b / n)
        yield product / (n + 1)
        tilt = (b - a) / n
        yield 2 * tilt * np.sqrt((n + 1) / product) / (n + 2)
        yield 6 * (tilt**2 * (n + 1) / (n + 2) / product - 1) / (n + 3)

    def _raw_moment(self, order: int, a: Floats, b: Floats) -> Any:
        return math.prod((a + i) / (a + b + i) for i in range(order))

    def _entropy(self, a: Floats, b: Floats) -> Any:
        return np.where((a == 1) & (b == 1), 0, dirichlet_entropy(np.stack(np.broadcast_arrays(a, b))))

    def _mode(self, a: Floats, b: Floats) -> Any:
        """Without an inner peak, the end with the smaller shape; the middle if it is flat."""
        end = np.where((a == 1) & (b == 1), 0.5, a > b)
        return np.where((a > 1) & (b > 1), (a - 1) / (a + b - 2), end)

    def _fit(
        self, sample: Sample, a: float | None, b: float | None, loc: float | None, scale: float | None
    ) -> tuple[float, ...]:
        from probkern.stats._digamma import dirichlet_shapes

        sample.require_spread(self)
        fixed = np.array([a, b], dtype=np.float64)

        def fit_on(loc: float, scale: float) -> tuple[float, ...]:
            mean_logs = np.array([sample.average(term, loc, scale) for term in ("log", "log_complement")])
            return *dirichlet_shapes(mean_logs, fixed).tolist(), loc, scale

        def likelihood(ends: tuple[float, float]) -> float:
            return sample.log_likelihood(self, *fit_on(*ends))

        return fit_on(*self._best_support(sample, loc, scale, likelihood))

    def _best_support(
        self, sample: Sample, loc: float | None, scale: float | None, likelihood: Callable[[tuple[float, float]], float]
    ) -> tuple[float, float]:
        """Search the logs of the gaps between the data and the free ends."""
        low, high, unit = sample.low, sample.high, 0.1 * (sample.high - sample.low)
        least = min(log_gap_limit(4 * max(abs(low), abs(high), abs(loc or 0)), unit), 0)
        if loc is not None:
            sample.require_within(self, loc, loc + (scale or np.inf))
            if scale is not None:
                return loc, scale
        elif scale is not None and scale <= high - low:
            raise ValueError(f"The data span {high - low:g}, but beta needs them strictly within fscale={scale:g}.")

        def ends(below: float, above: float) -> tuple[float, float]:
            if scale is not None:  # the two gaps share the slack
                return low - (scale - (high - low)) / (1 + math.exp(-below)), scale
            start = low - unit * math.exp(below) if loc is None else loc
            return start, (high + unit * math.exp(above) - start) * (1 + 1e-15)

        if loc is None and scale is None:
            return ends(*maximize(lambda gaps: likelihood(ends(*gaps)), [0, 0], [(least, FARTHEST)] * 2))
        # A support of fixed length may fit best against either end of the data.
        starts, most = ((0,), FARTHEST) if scale is None else ((0, -3, 3), -least)
        gaps = [climb(lambda t: likelihood(ends(t, t)), least, most, start) for start in starts]
        return max((ends(gap, gap) for gap in gaps), key=likelihood)


beta = Beta()
