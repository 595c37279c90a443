"""The binomial distribution."""

import bisect
import math
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.types import Floats
from probkern.stats._family import Discrete, Moments, Parsed
from probkern.stats._formulas import Formula
from probkern.stats._poisson import entropy_of_counts
from probkern.stats._sample import Sample


def one_of_p_and_logits(p: ArrayLike | None, logits: ArrayLike | None) -> Any:
    if (p is None) == (logits is None):
        raise TypeError("Give either p or logits.")
    return logits if p is None else p


class Binom(Discrete):
    """binom(n, p, loc=0, *, logits=None): the successes in n trials. logits is log(p / (1 - p))."""

    name, shapes, _needs = "binom", "n, p", "a whole n >= 0, and 0 <= p <= 1"

    def _parse(
        self, n: ArrayLike, p: ArrayLike | None = None, loc: ArrayLike = 0, *, logits: ArrayLike | None = None
    ) -> Parsed:
        return self if logits is None else binom_logits, (n, one_of_p_and_logits(p, logits), loc, 1.0)

    def _chances(self, p: Any) -> tuple[Any, Any]:
        """Of success and of failure."""
        return p, 1 - p

    def _rarer(self, p: Any) -> Any:
        """The parameter of whichever of successes and failures is rarer."""
        return np.minimum(p, 1 - p)

    def _moments(self, n: Any, chance: Floats) -> Moments:
        p, q = self._chances(chance)
        yield n * p
        yield (variance := n * p * q)
        yield (q - p) / np.sqrt(variance)
        yield (1 - 6 * p * q) / variance

    def _factorial_moment(self, order: int, n: Any, chance: Floats) -> Any:
        return math.prod((n - i) * self._chances(chance)[0] for i in range(order))

    def _entropy(self, n: Any, chance: Floats) -> Any:
        rarer = self._rarer(chance)
        return entropy_of_counts(self, (n, rarer), *islice(self._moments(n, rarer), 2))

    def _mode(self, n: Any, chance: Floats) -> Any:
        return np.minimum(np.floor((n + 1) * self._chances(chance)[0]), n)

    def _fit(self, sample: Sample, n: float | None, p: float | None, loc: float | None) -> tuple[float, ...]:
        loc = loc or 0
        sample.require_counts(self, loc, np.inf if n is None else n)
        mean = sample.mean_above(loc)
        trials = self._likeliest_trials(sample, p, loc, mean) if n is None else int(n)
        return trials, min(mean / max(trials, 1), 1.0) if p is None else p, loc

    def _likeliest_trials(self, sample: Sample, p: float | None, loc: float, mean: float) -> int:
        """The likelihood has one peak in n, so bisect on its slope."""
        if mean > 0 and (p == 0 or (p is None and sample.two_moments("z", loc + mean, 1.0)[1] >= mean)):
            raise ValueError(
                "No finite n fits these counts best: they vary at least as a Poisson's do. Fix it with fn=."
            )

        def is_past_peak(n: int) -> bool:
            here, further = (sample.log_likelihood(self, m, mean / m if p is None else p, loc, 1.0) for m in (n, n + 1))
            return further <= here

        low = high = max(1, int(sample.high - loc))
        while not is_past_peak(high):
            low, high = high + 1, 2 * high
        return low + bisect.bisect_left(range(low, high), True, key=is_past_peak)


class BinomOfLogits(Binom):
    _needs = "a whole n >= 0, and logits that are not NaN"

    def _chances(self, p: Any) -> tuple[Any, Any]:
        return _logistic(1.0, (p, 0.0, 1.0)), _logistic(0.0, (p, 0.0, 1.0))

    def _rarer(self, p: Any) -> Any:
        return -np.abs(p)


_logistic = Formula("bernoulli_logits.pdf")
binom, binom_logits = Binom(), BinomOfLogits("binom_logits")
