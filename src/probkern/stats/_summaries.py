"""What every univariate distribution derives from its quantiles and moments."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import real_array
from probkern._core.randomness import Seeded


class Summaries(Seeded):
    ppf: Callable[..., Any]
    isf: Callable[..., Any]
    mean: Callable[..., Any]
    var: Callable[..., Any]
    _skewness: Callable[..., Any]
    _excess_kurtosis: Callable[..., Any]

    def median(self) -> Any:
        """The median."""
        return self.ppf(0.5)

    def interval(self, confidence: ArrayLike) -> tuple[Any, Any]:
        """The central interval that holds this share of the mass."""
        share = np.asarray(real_array(confidence, "confidence"), dtype=np.float64)
        if ((share < 0) | (share > 1)).any():
            raise ValueError(f"confidence must lie between 0 and 1, not {confidence!r}.")
        return self.ppf((1 - share) / 2), self.isf((1 - share) / 2)

    def std(self) -> Any:
        """The standard deviation."""
        return np.sqrt(self.var())

    def stats(self, moments: str = "mv") -> Any:
        """Those of mean, variance, skewness and excess kurtosis whose letters (m, v, s, k) are in `moments`."""
        if not set(moments) <= set("mvsk"):
            raise ValueError(f"moments must be made of the letters m, v, s and k, not {moments!r}.")
        each = {"m": self.mean, "v": self.var, "s": self._skewness, "k": self._excess_kurtosis}
        results = tuple(compute() for letter, compute in each.items() if letter in moments)
        return results[0] if len(results) == 1 else results


def checked_order(order: int) -> int:
    if not (0 <= order <= 1000 and order == int(order)):
        raise ValueError(f"order must be a whole number from 0 to 1000, not {order}.")
    return int(order)


def kind_of(dist: Any, name: str) -> str:
    """Whether a frozen distribution, ours or SciPy's, is "continuous", "discrete" or "mixed"."""
    # A family is callable. So are SciPy's tables and histograms, which have nothing left to freeze.
    is_family = callable(dist) and not hasattr(dist, "xk") and not hasattr(dist, "_histogram")
    if is_family or not hasattr(dist, "rvs"):
        raise TypeError(f"{name} must be a frozen distribution, such as stats.gamma(2), not {dist!r}.")
    return str(getattr(dist, "kind", "discrete" if hasattr(dist, "logpmf") else "continuous"))
