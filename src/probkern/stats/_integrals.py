"""Masses of intervals, and expectations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from probkern._core.types import Array, Floats

if TYPE_CHECKING:
    from probkern.stats._frozen import Frozen, FrozenContinuous, FrozenDiscrete

NARROW = 0.01  # an interval with less of its tail than this would lose two digits to the difference
N_NODES = 10
DEEPEST_TAIL = 700.0  # minus the log of the least mass that an integral reaches
LEAST_MASS, NEGLIGIBLE = 1e-320, 1e-17
MOST_TERMS, TERMS_PER_BLOCK = 10**9, 1 << 20
TERMS_AT_ONCE = 1 << 14


def mass_between(frozen: Frozen, a: Array, b: Array) -> Floats:
    """A difference of tails on the side where they are smaller, or of densities where even that cancels."""
    below_b, above_a = frozen.cdf(b), frozen.sf(a)
    tail = np.minimum(below_b, above_a)
    mass = np.where(below_b < above_a, below_b - frozen.cdf(a), above_a - frozen.sf(b))
    narrow = (mass < NARROW * tail) & (a < b)
    if narrow.any():
        a, b = (np.where(narrow, end, 0.0) for end in (a, b))
        with np.errstate(invalid="ignore", over="ignore"):
            close, usable = (_few_masses if frozen._family._is_discrete else _gauss_legendre)(frozen, a, b)
        mass = np.where(narrow & usable, close, mass)
    return np.asarray(np.maximum(mass, 0))


def _gauss_legendre(frozen: Any, a: Floats, b: Floats) -> tuple[Floats, Array]:
    """Usable where the density is nearly flat, and so far from any pole."""
    nodes, weights = np.polynomial.legendre.leggauss(N_NODES)
    mean = sum(w / 2 * frozen.pdf(a + (b - a) * (1 + t) / 2) for t, w in zip(nodes, weights, strict=True))
    return (b - a) * mean, np.abs(frozen.pdf(a) - frozen.pdf(b)) < 0.1 * mean


def _few_masses(frozen: Any, a: Floats, b: Floats) -> tuple[Any, Array]:
    loc = frozen._parameters[-2]
    first, last = np.floor(a - loc) + 1, b - loc
    return sum(
        _standard(frozen, "_density", first + i) * (first + i <= last) for i in range(N_NODES)
    ), last < first + N_NODES


def _standard(frozen: Frozen, method: str, at: Any) -> Any:
    """Without loc, whose rounding would take a count off the whole numbers."""
    return getattr(frozen._family, method)(at, (*frozen._parameters[:-2], 0.0, 1.0), None, None)


def integrate(
    frozen: FrozenContinuous,
    func: Callable[[Any], Any] | None,
    lb: float | None,
    ub: float | None,
    conditional: bool,
    options: dict[str, Any],
) -> Any:
    """Integrate over the depth t of each tail, whose mass is e^-t. Then no scale, pole or heavy tail matters."""
    from scipy.integrate import quad

    low, high = -math.inf if lb is None else lb, math.inf if ub is None else ub
    if low > high:
        return (1 if conditional else -1) * integrate(frozen, func, high, low, conditional, options)
    mass = frozen.prob_between(low, high)
    if not mass > 0:
        return np.float64(np.nan if conditional else mass)
    options = {"epsabs": 1e-12, "epsrel": 1e-10, "limit": 200} | options
    breaks = np.array([] if (points := options.pop("points", None)) is None else points, dtype=np.float64)
    # A quantile may round onto an end of the support, where func need not be finite.
    least, most = np.nextafter(frozen.support(), (np.inf, -np.inf))

    def one_side(log_tail: Callable[[Any], Any], quantile: Callable[[float], Any], inner: float, outer: float) -> Any:
        def integrand(t: float) -> Any:
            x = min(max(quantile(share := math.exp(-t)), least), most)
            return (x if func is None else func(x)) * (share / mass)

        first, last = max(-log_tail(inner), math.log(2)), min(-log_tail(outer), DEEPEST_TAIL)
        total, stretch = 0.0, math.inf
        for stop in np.unique(np.minimum(first + 2.0 ** np.arange(2, 11), last)) if first < last else ():
            if abs(stretch) <= NEGLIGIBLE * abs(total) and _overflows(integrand, stop):
                break
            inside = [t for t in -log_tail(breaks) if first < t < stop]
            stretch = quad(integrand, first, stop, points=inside or None, **options)[0]
            first, total = stop, total + stretch
        return total

    total = one_side(frozen.logcdf, frozen.ppf, high, low) + one_side(frozen.logsf, frozen.isf, low, high)
    return np.asarray(total if conditional else total * mass)[()]


def _overflows(function: Callable[[float], Any], at: float) -> bool:
    try:
        with np.errstate(all="ignore"):
            return not np.isfinite(function(at))
    except OverflowError:
        return True


def add_up(
    frozen: FrozenDiscrete, func: Callable[[Any], Any] | None, lb: float | None, ub: float | None, conditional: bool
) -> Any:
    loc = frozen._parameters[-2]
    low, high = (_standard(frozen, method, LEAST_MASS) for method in ("_ppf", "_isf"))
    low, high = (
        low if lb is None else max(low, np.ceil(lb - loc)),
        high if ub is None else min(high, np.floor(ub - loc)),
    )
    if high - low > MOST_TERMS:
        raise ValueError(f"expect would sum {high - low:.3g} terms, but its limit is {MOST_TERMS:.0g}.")
    total = mass = np.float64(0)
    for start in np.arange(low, high + 1, TERMS_PER_BLOCK) if low <= high else ():
        k = np.arange(start, min(start + TERMS_PER_BLOCK, high + 1))
        masses = _standard(frozen, "_density", k)
        with np.errstate(over="ignore", invalid="ignore"):
            terms = (k + loc if func is None else func(k + loc)) * masses
        # func may overflow far out, where its terms do not count.
        total, mass = total + terms[np.isfinite(terms) | (masses > NEGLIGIBLE**3)].sum(), mass + masses.sum()
    return total if not conditional else total / mass if mass > 0 else np.float64(np.nan)


def mean_over_counts(term: Callable[[Floats], Floats], mean: Floats, variance: Floats, most: Any = np.inf) -> Any:
    """The sum of term(k) over k from 0 to `most`, for a smooth term that carries a Poisson or binomial mass.

    Where that bell is wide, a stride of a third of its sd changes the sum by less than rounding.
    """
    sd = np.sqrt(variance)
    stride = np.maximum(1, np.floor(sd / 3))
    reach = np.ceil((9 * sd + 30) / stride)
    first = np.maximum(np.round(mean) - reach * stride, 0)
    steps = np.arange(np.fmin(2 * reach, (most - first) / stride).max(initial=0) + 1).reshape(-1, *[1] * first.ndim)
    at_once = max(1, TERMS_AT_ONCE // max(1, first.size))
    total = np.zeros(first.shape)
    for start in range(0, len(steps), at_once):
        terms = term(first + steps[start : start + at_once] * stride)
        terms[0] += total
        total = terms.cumsum(axis=0)[-1]  # in order, so that a value has the same bits alone and in an array
    return stride * total
