"""The Bernoulli distribution: the binomial with one trial."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.types import Floats
from probkern.stats._binom import Binom, binom, binom_logits, one_of_p_and_logits
from probkern.stats._family import Discrete, Moments, Parsed
from probkern.stats._sample import Sample


class Bernoulli(Discrete):
    """bernoulli(p, loc=0, *, logits=None): 1 with probability p, or else 0. logits is log(p / (1 - p))."""

    name, shapes, _needs = "bernoulli", "p", "0 <= p <= 1, or logits that are not NaN"
    b = 1

    def __init__(self, formulas: str, trials: Binom) -> None:
        super().__init__(formulas)
        self._trials = trials

    def _parse(self, p: ArrayLike | None = None, loc: ArrayLike = 0, *, logits: ArrayLike | None = None) -> Parsed:
        return self if logits is None else bernoulli_logits, (one_of_p_and_logits(p, logits), loc, 1.0)

    def _moments(self, p: Floats) -> Moments:
        return self._trials._moments(1, p)

    def _raw_moment(self, order: int, p: Floats) -> Any:
        return self._trials._chances(p)[0]

    def _entropy(self, p: Floats) -> Any:
        logs = (np.maximum(self._log_density(k, (p, 0.0, 1.0), None, None), -1e300) for k in (1, 0))
        return 0 - sum(chance * log for chance, log in zip(self._trials._chances(p), logs, strict=True))

    def _mode(self, p: Floats) -> Any:
        return self._trials._mode(1, p)

    def _fit(self, sample: Sample, p: None, loc: float | None) -> tuple[float, ...]:
        sample.require_counts(self, loc or 0, 1)
        return sample.mean_above(loc or 0), loc or 0


bernoulli, bernoulli_logits = Bernoulli("bernoulli", binom), Bernoulli("bernoulli_logits", binom_logits)
