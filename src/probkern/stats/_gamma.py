"""The gamma distribution."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import real_array
from probkern._core.shards import is_lazy
from probkern.stats._family import Continuous, Family, Moments, Parsed
from probkern.stats._fitting import fit_with_lower_end
from probkern.stats._formulas import Formula
from probkern.stats._sample import Sample

_entropy = Formula("gamma_entropy")


def scale_or_rate(scale: ArrayLike | None, rate: ArrayLike | None) -> Any:
    if rate is None:
        return 1.0 if scale is None else scale
    if scale is not None:
        raise TypeError("Give either scale or rate, not both.")
    if is_lazy(rate):
        from probkern._core.lazy import elementwise

        return elementwise(lambda block: scale_or_rate(None, block), [rate], np.float64)
    with np.errstate(divide="ignore", over="ignore"):
        inverse = np.divide(1, real_array(rate, "rate"), dtype=np.float64)
    return np.where(inverse < np.inf, inverse, np.nan)[()] if np.isinf(inverse).any() else inverse


class Gamma(Continuous):
    """gamma(a, loc=0, scale=1, *, rate=None): the density z^(a - 1) e^-z / gamma(a). rate is 1 / scale."""

    name, shapes, _needs = "gamma", "a", "a > 0 and scale (or rate) > 0"
    _takes_rate = True

    def _parse(
        self, a: ArrayLike, loc: ArrayLike = 0.0, scale: ArrayLike | None = None, *, rate: ArrayLike | None = None
    ) -> Parsed:
        return self, (a, loc, scale_or_rate(scale, rate))

    def _moments(self, a: Any) -> Moments:
        return a, a, 2 / np.sqrt(a), 6 / a

    def _raw_moment(self, order: int, a: Any) -> Any:
        return math.prod(a + i for i in range(order))

    def _entropy(self, a: Any) -> Any:
        return _entropy(a, (0.0, 1.0))

    def _mode(self, a: Any) -> Any:
        return np.maximum(a - 1, 0)

    def _fit(self, sample: Sample, a: float | None, loc: float | None, scale: float | None) -> tuple[float, ...]:
        return fit_gamma(self, sample, a, loc, scale, inverse=False)


def fit_gamma(
    family: Family, sample: Sample, a: float | None, loc: float | None, scale: float | None, inverse: bool
) -> tuple[float, float, float]:
    """Fit a gamma to x - loc, or to its inverse. Given loc, the mean and the mean log are sufficient."""
    from probkern.stats._digamma import inverse_digamma, log_gamma_peak, shape_with_gap

    if a is None and scale is None:
        sample.require_spread(family)
    sign = -1 if inverse else 1

    def fit_above(sample: Sample, loc: float) -> tuple[float, float, float]:
        nearest = sample.low - loc
        typical = nearest / sample.average("inverse", loc, nearest) if inverse else sample.mean_above(loc)
        # The log of the mean less the mean log, summed so that it does not cancel.
        gap = sample.average("inverse_deviance" if inverse else "deviance", loc, typical)
        shape = a or (shape_with_gap(gap) if scale is None else inverse_digamma(sign * math.log(typical / scale) - gap))
        best_scale = scale or typical / shape**sign
        if not 0 < best_scale < math.inf:
            raise ValueError(f"With a shape of {shape:g}, the best scale is out of a float's range. Rescale the data.")
        ratio = (typical / best_scale) ** sign / shape
        deviance = shape * (gap + (ratio - 1 - math.log(ratio)))
        return shape, best_scale, log_gamma_peak(shape) - deviance - math.log(typical) + sign * gap

    return fit_with_lower_end(family, sample, loc, fit_above)


gamma = Gamma()
