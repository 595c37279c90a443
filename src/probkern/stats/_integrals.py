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
MOST_TERMS, TERMS_PER_BLOCK = 10**9, 1 << 20


def mass_between(frozen: Frozen, a: Array, b: Array) -> Floats:
    """A difference of tails on the side where they are smaller, or of densities where even that cancels."""
    below_b, above_a = frozen.cdf(b), frozen.sf(a)
    tail = np.minimum(below_b, above_a)
    mass = np.where(below_b < above_a, below_b - frozen.cdf(a), above_a - frozen.sf(b))
    narrow = (mass < NARROW * tail) & (a < b)
    if narrow.any():
        a, b = (np.where(narrow, end, 0.0) for end in (a, b))
        with np.errstate(invalid="ignore", over="ignore"):
            close, usable = (_few_masses if hasattr(frozen, "pmf") else _gauss_legendre)(frozen, a, b)
        mass = np.where(narrow & usable, close, mass)
    return np.asarray(np.maximum(mass, 0))


def _gauss_legendre(frozen: Any, a: Floats, b: Floats) -> tuple[Floats, Array]:
    """Usable where the density is nearly flat, and so far from any pole."""
    nodes, weights = np.polynomial.legendre.leggauss(N_NODES)
    mean = sum(w / 2 * frozen.pdf(a + (b - a) * (1 + t) / 2) for t, w in zip(nodes, weights, strict=True))
    return (b - a) * mean, np.abs(frozen.pdf(a) - frozen.pdf(b)) < 0.1 * mean


def _few_masses(frozen: Any, a: Floats, b: Floats) -> tuple[Any, Array]:
    loc = frozen._parameters[-2]
    first = np.floor(a - loc) + 1 + loc
    return sum(frozen.pmf(first + i) * (first + i <= b) for i in range(N_NODES)), b < first + N_NODES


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
    breaks, total = np.asarray(options.pop("points", None) or [], dtype=np.float64), 0.0
    for log_tail, quantile, inner, outer in (
        (frozen.logcdf, frozen.ppf, high, low),
        (frozen.logsf, frozen.isf, low, high),
    ):
        first, last = max(-log_tail(inner), math.log(2)), min(-log_tail(outer), DEEPEST_TAIL)
        if first >= last:
            continue

        def integrand(t: float, quantile: Callable[[float], Any] = quantile) -> Any:
            share = math.exp(-t)
            return (quantile(share) if func is None else func(quantile(share))) * (share / mass)

        # Go out in doubling stretches, and stop at one that adds nothing: farther on, func may overflow.
        part = 0.0
        for stop in np.minimum(first + 2.0 ** np.arange(2, 11), last):
            points = [t for t in -log_tail(breaks) if first < t < stop]
            stretch = quad(integrand, first, stop, points=points or None, **options)[0]
            first, part = stop, part + stretch
            if stop == last or abs(stretch) < 1e-17 * abs(part):
                break
        total += part
    return np.float64(total if conditional else total * mass)


def add_up(
    frozen: FrozenDiscrete, func: Callable[[Any], Any] | None, lb: float | None, ub: float | None, conditional: bool
) -> Any:
    loc, (low, high) = frozen._parameters[-2], frozen.support()
    low = low if lb is None else max(low, loc + np.ceil(lb - loc))
    high = high if ub is None else min(high, loc + np.floor(ub - loc))
    mass = frozen.prob_between(low - 1, high)
    negligible = max(mass * 1e-60, 1e-320)
    low, high = max(low, frozen.ppf(negligible)), min(high, frozen.isf(negligible))
    if high - low > MOST_TERMS:
        raise ValueError(f"expect would sum {high - low:.3g} terms, but its limit is {MOST_TERMS:.0g}.")
    total = np.float64(0)
    for start in range(round(low - loc), round(high - loc) + 1, TERMS_PER_BLOCK):
        k = np.arange(start, min(start + TERMS_PER_BLOCK, round(high - loc) + 1)) + loc
        total += ((k if func is None else func(k)) * frozen.pmf(k)).sum()
    return total if not conditional else total / mass if mass > 0 else np.float64(np.nan)


def mean_over_counts(term: Callable[[Floats], Floats], mean: Floats, variance: Floats) -> Any:
    """The sum of term(k) over k >= 0, for a smooth term that carries a Poisson or binomial mass.

    Where that bell is wide, a stride of a third of its sd changes the sum by less than rounding.
    """
    sd = np.sqrt(variance)
    stride = np.maximum(1, np.floor(sd / 3))
    reach = np.ceil((9 * sd + 30) / stride)
    first = np.maximum(np.round(mean) - reach * stride, 0)
    return stride * sum(term(first + i * stride) for i in range(2 * int(reach.max(initial=0)) + 1))
