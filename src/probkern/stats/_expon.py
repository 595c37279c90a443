"""The exponential distribution: the gamma with a = 1."""

from typing import Any

from numpy.typing import ArrayLike

from probkern.stats._family import Continuous, Moments, Parsed
from probkern.stats._gamma import gamma, scale_or_rate
from probkern.stats._sample import Sample


class Expon(Continuous):
    """expon(loc=0, scale=1, *, rate=None): the density e^-z. rate is 1 / scale."""

    name, _needs = "expon", "scale (or rate) > 0"
    _takes_rate = True

    def _parse(self, loc: ArrayLike = 0.0, scale: ArrayLike | None = None, *, rate: ArrayLike | None = None) -> Parsed:
        return self, (loc, scale_or_rate(scale, rate))

    def _moments(self) -> Moments:
        return gamma._moments(1.0)

    def _raw_moment(self, order: int) -> Any:
        return gamma._raw_moment(order, 1.0)

    def _entropy(self) -> Any:
        return 1.0

    def _fit(self, sample: Sample, loc: float | None, scale: float | None) -> tuple[float, float]:
        loc = sample.low if loc is None else loc
        sample.require_within(self, loc, closed=True)
        return loc, scale or sample.mean_above(loc)


expon = Expon()
