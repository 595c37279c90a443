"""The arguments of `fit`, and the searches that families without a closed form share."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.fallback import from_scipy
from probkern._core.types import Floats
from probkern.stats._sample import Sample

if TYPE_CHECKING:
    from probkern.stats._family import Family

FAR_FROM_ZERO = 1e-5  # a range this small beside the values
THINNED_ABOVE, THINNING = 100_000, 31  # a large sample's search starts from that of a part of it
FARTHEST = math.log(1e6)  # an end this many spreads away stands for one at infinity


def fit(
    family: Family, data: ArrayLike, guesses: tuple[Any, ...], weights: ArrayLike | None, kwds: dict[str, Any]
) -> tuple[Any, ...]:
    if hasattr(type(data), "num_censored") or (kwds and _asks_for_scipy(kwds)):
        if weights is not None or family._is_discrete:
            raise ValueError("Weights and discrete families are fitted only by maximum likelihood, to plain data.")
        return tuple(from_scipy("stats", family.name).fit(data, *guesses, **kwds))
    if guesses and len(guesses) > family.numargs:
        raise TypeError(f"{family.name}.fit takes at most {family.numargs} starting shapes, not {len(guesses)}.")
    fixed = _fixed_parameters(family, dict(kwds)) if kwds else [None] * len(family._parameter_names)
    sample = Sample(data, weights)
    found = _fit_far_from_zero(family, sample, fixed) or family._fit(sample, *fixed)
    return tuple([np.float64(value) if isinstance(value, float) else value for value in found])


def _asks_for_scipy(kwds: dict[str, Any]) -> bool:
    return "optimizer" in kwds or ("method" in kwds and str(kwds["method"]).lower() != "mle")


def _fit_far_from_zero(family: Family, sample: Sample, fixed: list[Any]) -> tuple[Any, ...] | None:
    """Search for a free loc on centred data, as floats may be too coarse for its steps where the data lie."""
    if (
        family._is_discrete
        or fixed[-2] is not None
        or not 0 < sample.high - sample.low < FAR_FROM_ZERO * abs(sample.low)
    ):
        return None
    *shapes, loc, scale = family._fit(Sample(sample.values - np.float64(sample.low), sample.weights), *fixed)
    moved = (*shapes, loc + sample.low, scale)
    # Rounding may have put an end of the support on the data.
    return moved if math.isfinite(sample.log_likelihood(family, *moved)) else None


def _fixed_parameters(family: Family, kwds: dict[str, Any]) -> list[Any]:
    if family._takes_rate and (rate := kwds.pop("frate", None)) is not None:
        if kwds.get("fscale") is not None or not rate > 0:
            raise ValueError(
                f"Give either fscale or a positive frate, not frate={rate} and fscale={kwds.get('fscale')}."
            )
        kwds["fscale"] = 1 / rate
    fixed: list[Any] = [None] * len(family._parameter_names)
    for key, value in kwds.items():
        if (i := family._fixing_keys.get(key)) is None:
            if key not in ("method", "loc", "scale"):
                raise TypeError(f"Unknown arguments to {family.name}.fit: {key}.")
        elif value is not None:
            if fixed[i] is not None:
                raise ValueError(f"Give only one of {', '.join(k for k, j in family._fixing_keys.items() if j == i)}.")
            fixed[i] = float(value)
    if None not in (fixed[:-1] if family._is_discrete else fixed):
        raise ValueError("All parameters fixed. There is nothing to optimize.")
    if family._broadcasts:
        filled = [1.0 if value is None else value for value in fixed]
        if math.isnan(family._low(0.0, (*filled, 1.0) if family._is_discrete else tuple(filled), None, None)):
            family(*filled)  # for its complaint
    return fixed


def climb(objective: Callable[[float], float], low: float, high: float, start: float = 0, step: float = 1) -> float:
    """The first local maximum met on walking uphill from `start`, or else the end that the walk reaches.

    Likelihoods with a free end can be unbounded there, so the steps start short: the estimate that
    is wanted is the local maximum on the way.
    """
    heights = cache(objective)
    at = min(max(start, low + step), high - step)
    behind = at - step
    if heights(behind) > heights(at):
        at, behind, step = behind, at, -step
    while low < at < high:
        ahead = min(max(at + step, low), high)
        if not heights(ahead) > heights(at):
            is_peak = heights(ahead) < heights(at) > heights(behind)  # or else it is level to rounding
            return _summit(heights, (behind, at, ahead)) if is_peak else at
        behind, at, step = at, ahead, step * (1.15 if abs(step) > 0.5 else 2)
    return at


def _summit(heights: Callable[[float], float], bracket: tuple[float, float, float]) -> float:
    from scipy.optimize import minimize_scalar

    origin = bracket[1] - 2  # Brent's tolerance is relative, so the search is kept away from zero
    known = {t - origin: t for t in bracket}
    shifted: Any = tuple(known)
    return float(minimize_scalar(lambda t: -heights(known.get(t, t + origin)), shifted, tol=1e-6).x + origin)


def maximize(
    objective: Callable[[Floats], float], start: Sequence[float], bounds: Sequence[tuple[float, float]]
) -> Floats:
    """A local maximum of a smooth mean log likelihood, whose arguments have scales near 1."""
    from scipy.optimize import minimize

    def descent(point: Floats) -> tuple[float, Floats]:
        steps = 1e-5 * np.eye(len(point))
        return -objective(point), np.array([objective(point - step) - objective(point + step) for step in steps]) / 2e-5

    # Below this slope, a step gains less than rounding, and the line search would only chase noise.
    options: Any = {"ftol": 1e-15, "gtol": 1e-7, "maxiter": 300}
    return np.asarray(minimize(descent, np.array(start), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)


def log_gap_limit(end: float, spread: float) -> float:
    """The log of the least gap, in spreads, that float64 can put beside `end`."""
    return math.log(max(math.ulp(end) / spread, 1e-200))


def fit_with_lower_end(
    family: Family, sample: Sample, loc: float | None, fit_above: Callable[[Sample, float], tuple[float, float, float]]
) -> tuple[float, float, float]:
    """For a support that starts at loc. `fit_above` gives the best shape and scale for a loc, and their likelihood."""

    def best_gap(part: Sample, gap: float, step: float) -> float:
        least = min(log_gap_limit(sample.low, spread), FARTHEST - 2)
        return climb(lambda t: fit_above(part, sample.low - spread * math.exp(t))[2], least, FARTHEST, gap, step)

    if loc is None:
        sample.require_spread(family)
        spread, gap, step = sample.glance(sample.low)[1], 0.0, 1.0
        if len(sample.values) > THINNED_ABOVE and (few := sample.thinned(THINNING)).low < few.high:
            rough = best_gap(few, gap, step)
            if abs(rough) < FARTHEST / 2:  # a peak, and not a walk towards either limit
                gap, step = rough, 0.05
        loc = sample.low - spread * math.exp(best_gap(sample, gap, step))
    sample.require_within(family, loc)
    shape, scale, _ = fit_above(sample, loc)
    return shape, loc, scale
