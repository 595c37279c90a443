"""Weighted values to fit."""

from __future__ import annotations

import math
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import checked_weights, real_array
from probkern.stats._formulas import Formula, extremes

if TYPE_CHECKING:
    from probkern.stats._family import Family

GLANCE = 2000  # values enough for a starting point

formula = cache(Formula)


class Sample:
    """Finite values of positive weight, flattened."""

    def __init__(self, data: ArrayLike, weights: ArrayLike | None) -> None:
        values = real_array(data, "data")
        self.values, self.weights, self.total_weight = values.ravel(), None, float(values.size)
        if values.size == 0:
            raise ValueError("data is empty, so there is nothing to fit.")
        if weights is not None:
            given = checked_weights(weights, "weights", values.shape).ravel()
            if given.min() == 0:
                self.values, given = self.values[given > 0], given[given > 0]
            self.weights = np.divide(given, given.max(), dtype=np.float64)
            self.total_weight = float(self.weights.sum())
        self.low, self.high = extremes(self.values)
        if not math.isfinite(self.high - self.low):
            at = np.isfinite(values.ravel()).argmin()
            if np.isfinite(values.flat[at]):
                raise ValueError("The range of the data overflows float64. Rescale them.")
            raise ValueError(f"The data contains non-finite values: {values.flat[at]} at position {at}. Drop them.")

    def average(self, term: str, loc: float = 0.0, scale: float = 1.0) -> float:
        """The weighted mean of a term of ckernels/distributions/terms.h, at z = (x - loc) / scale."""
        return float(formula(term).total(self.values, (loc, scale), self.weights)) / self.total_weight

    def two_moments(self, term: str, loc: float, scale: float) -> tuple[float, float]:
        """The same mean, and that of the term's square."""
        first, second = formula(term).total(self.values, (loc, scale), self.weights, True)
        return first / self.total_weight, second / self.total_weight

    def thinned(self, step: int) -> Sample:
        """Every so many values, and the least."""
        least = self.values.argmin()
        values = np.append(self.values[::step], self.values[least])
        return Sample(
            values, None if self.weights is None else np.append(self.weights[::step], self.weights[least] / step)
        )

    def reach(self, loc: float) -> float:
        """A unit in which distances from loc can be squared and summed."""
        return max(self.high - loc, loc - self.low) or 1.0

    def mean_above(self, loc: float) -> float:
        unit = self.reach(loc)
        return unit * self.average("z", loc, unit)

    def mean(self) -> float:
        origin = min(max(self.low, 0.0), self.high)
        return origin + self.mean_above(origin)

    def median(self) -> float:
        if self.weights is None:
            middle = len(self.values) // 2
            split = np.partition(self.values, middle)
            return float(split[middle]) / 2 + float(split[middle] if len(split) % 2 else split[:middle].max()) / 2
        order = np.argsort(self.values)
        passed = np.cumsum(self.weights[order])
        either_side = np.searchsorted(passed, passed[-1] * (0.5 + np.array([-1e-13, 1e-13])))
        return float(self.values[order[either_side]].mean(dtype=np.float64))

    def glance(self, loc: float | None = None) -> tuple[float, float]:
        """Roughly the median (or loc), and a positive typical distance from it."""
        step = 1 + len(self.values) // GLANCE
        values = self.values[::step].astype(np.float64)
        options: dict[str, Any] = {
            "method": "inverted_cdf",
            "weights": None if self.weights is None else self.weights[::step],
        }
        centre = float(np.quantile(values, 0.5, **options)) if loc is None else loc
        return centre, float(np.quantile(np.abs(values - centre), 0.5, **options)) or self.reach(centre)

    def log_likelihood(self, family: Family, *parameters: float) -> float:
        """Per unit of weight."""
        return float(family._log_likelihood(self.values, parameters, self.weights)) / self.total_weight

    def require_spread(self, family: Family) -> None:
        if self.low == self.high:
            raise ValueError(f"The data are constant ({self.low:g}), so no {family.name} distribution fits them best.")

    def require_within(self, family: Family, low: float, high: float = np.inf, *, closed: bool = False) -> None:
        for value in (self.low, self.high):
            if not (low <= value <= high if closed else low < value < high):
                relation = "<=" if closed else "<"
                raise ValueError(
                    f"The data hold {value:g}, but with these fixed parameters {family.name} needs "
                    f"{low:g} {relation} x {relation} {high:g}."
                )

    def require_counts(self, family: Family, loc: float, most: float = np.inf) -> None:
        self.require_within(family, loc, loc + most, closed=True)
        if self.values.dtype.kind == "f" or loc % 1:
            fractional = np.flatnonzero(np.floor(counts := self.values - loc) != counts)
            if fractional.size:
                raise ValueError(f"The data hold {self.values[fractional[0]]}, but {family.name} needs whole counts.")
