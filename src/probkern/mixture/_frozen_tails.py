"""Tails and quantiles of a univariate Mixture."""

from functools import partial
from typing import Any

import numpy as np

from probkern._core.types import Array, Floats
from probkern.mixture._frozen_scoring import Terms
from probkern.special import logsumexp
from probkern.stats._inversion import first_crossing

EPS = np.finfo(np.float64).eps
TIE = 1e-13  # whether a step of the cdf reaches q must not hang on the rounding of a sum


def tail(upper: bool, terms: Terms, x: Array) -> Any:
    mass = _summed_tail(terms, upper, x)
    # A step near 1 must be correctly rounded, or its quantile would be the next one.
    return np.where(mass > 0.5, 1 - _summed_tail(terms, not upper, x), mass) if terms.discrete.any() else mass


def log_tail(upper: bool, terms: Terms, x: Array) -> Any:
    other = _summed_tail(terms, not upper, x)
    logs = logsumexp(terms.log_weighted(_each(terms, "logsf" if upper else "logcdf", x)), axis=0)
    return np.where(other < 0.5, np.log1p(-other), logs)


def support(terms: Terms) -> tuple[Any, Any]:
    ends = zip(*(component.dist.support() for component in terms.components), strict=True)
    lows, highs = (np.array([np.broadcast_to(end, terms.batch) for end in side]) for side in ends)
    return _least(terms, lows)[()], -_least(terms, -highs)[()] + 0


def quantile(upper: bool, terms: Terms, q: Array) -> Floats:
    """The least x whose cdf reaches q, or whose sf falls to it. It lies among the components' own quantiles."""
    q = q.astype(np.float64)
    own = _each(terms, "isf" if upper else "ppf", q)
    low, high = _least(terms, own), -_least(terms, -own)
    below, above = (1 - q, q) if upper else (q, 1 - q)
    low, high = np.where(above == 0, high, low), np.where(below == 0, low, high)
    has_steps = terms.discrete.any()
    slack = TIE * np.minimum(below, above) + EPS / 4 * (q > 0.5) if has_steps else np.zeros(q.shape)
    x = first_crossing(partial(_excess, terms), low, high, below, above, 2 * EPS * q, slack, smooth=not has_steps)
    x = _onto_counts(terms, x) if has_steps else x
    return np.where(np.isnan(low + terms.weights.sum(axis=0)), np.nan, x)


def _onto_counts(terms: Terms, x: Floats) -> Floats:
    """A step may come just below its count, from where x - loc rounds up."""
    whole, before = np.ceil(x) + 0.0, np.nextafter(x, -np.inf)
    for dist in (component.dist for component in terms.components if component.is_discrete):
        is_early = (whole - x < 1e-9) & ~(np.mod(dist.support()[0], 1) > 0) & (dist.logsf(x) < dist.logsf(before))
        x = np.where(is_early, whole, x)
    return x


def _excess(terms: Terms, x: Floats, below: Floats, above: Floats, rounding: Floats, slack: Floats) -> Floats:
    """Has the sign of cdf(x) - below, even in a gap where the cdf is flat to all its digits.

    A component that x has passed counts as its whole weight less its upper tail. The weights are set
    against the target first, and then the small tails against each other.
    """
    lower, upper = _each(terms, "logcdf", x), _each(terms, "logsf", x)
    passed, weights = lower > upper, terms.weights_for(lower.ndim)
    from_left = below <= 0.5
    settled = (weights * (passed == from_left)).sum(axis=0)
    balance = np.where(from_left, settled - below, above - settled)
    balance = np.where((np.abs(balance) <= rounding) & (settled > 4 * rounding), 0, balance) + slack
    tails = terms.log_weighted(np.minimum(lower, upper))
    log_balance = np.log(np.abs(balance))[None]
    sides, logs = np.concatenate((passed, balance[None] < 0)), np.concatenate((tails, log_balance))
    gain, loss = (logsumexp(np.where(side, logs, -np.inf), axis=0) for side in (~sides, sides))
    return np.where(loss == -np.inf, np.inf, gain - loss)


def _each(terms: Terms, method: str, x: Array) -> Floats:
    return np.array([getattr(component.dist, method)(x) for component in terms.components], dtype=np.float64)


def _summed_tail(terms: Terms, upper: bool, x: Array) -> Any:
    return terms.average(component.dist.sf(x) if upper else component.dist.cdf(x) for component in terms.components)


def _least(terms: Terms, values: Array) -> Any:
    """Among the components that have weight."""
    largest = np.fmax.reduce(values)  # not infinity, which would turn counts into floats
    return np.where(terms.weights_for(values.ndim) == 0, largest, values).min(axis=0)
