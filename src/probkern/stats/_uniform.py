"""The uniform distribution."""

from typing import Any

from probkern.stats._family import LocationScale, Moments
from probkern.stats._sample import Sample


class Uniform(LocationScale):
    """uniform(loc=0, scale=1): flat on [loc, loc + scale]."""

    name = "uniform"

    def _moments(self) -> Moments:
        return 0.5, 1 / 12, 0.0, -1.2

    def _raw_moment(self, order: int) -> Any:
        return 1 / (order + 1)

    def _entropy(self) -> Any:
        return 0.0

    def _mode(self) -> Any:
        return 0.5

    def _fit(self, sample: Sample, loc: float | None, scale: float | None) -> tuple[float, float]:
        if scale is None:
            loc = sample.low if loc is None else loc
            sample.require_within(self, loc, closed=True)
            return loc, sample.high - loc
        if (width := sample.high - sample.low) > scale:
            raise ValueError(f"The data span {width:g}, which is more than fscale={scale:g}.")
        return sample.low - (scale - width) / 2, scale  # any interval that covers them is as likely


uniform = Uniform()
