"""Functions of the digamma that cancel if written plainly, and the likelihood equations that they solve."""

import math
from typing import Any

import numpy as np
from scipy.special import digamma, zeta

from probkern._core.types import Array, Floats
from probkern.stats._formulas import Formula

_peak, _gap = Formula("log_gamma_peak"), Formula("digamma_gap")


def log_gamma_peak(a: Any) -> Any:
    """log(a^a e^-a / gamma(a))"""
    return _peak(a, (0.0, 1.0))


def log_gamma_excess(a: Any, step: Any) -> Any:
    """log(gamma(a + step) / gamma(a) / a^step), which tends to 0 as a grows."""
    return log_gamma_peak(a) - log_gamma_peak(a + step) + (a + step) * np.log1p(step / a) - step


def digamma_gap(a: Any) -> Any:
    """log(a) - digamma(a), which is about 1 / 2a."""
    return _gap(a, (0.0, 1.0))


def shape_with_gap(gap: float) -> float:
    """The a with log(a) - digamma(a) = gap. That is nearly linear in 1 / a, so the secant is quick."""
    if not gap > 0:
        raise ValueError("The data are constant to rounding, so no shape fits them best.")
    last, last_miss = 0.0, -gap
    inverse = 12 * gap / (3 - gap + math.sqrt((gap - 3) ** 2 + 24 * gap)) if gap < 1e3 else gap
    for _ in range(20):
        miss = float(digamma_gap(1 / inverse)) - gap
        if abs(miss) < 1e-14 * gap or miss == last_miss:
            break
        last, last_miss, inverse = inverse, miss, inverse - miss * (inverse - last) / (miss - last_miss)
    return 1 / inverse


def inverse_digamma(y: float) -> float:
    a = math.exp(min(y, 700)) + 0.5 if y > -2.22 else -1 / (y + np.euler_gamma)
    for _ in range(6):
        a -= float((digamma(a) - y) / zeta(2, a))
    return a


def dirichlet_shapes(mean_logs: Floats, fixed: Array | None = None) -> Floats:
    """The likeliest shapes for shares with these mean logs, by Newton's method. `fixed` is NaN where free."""
    means = np.exp(mean_logs)
    shapes: Floats = 0.5 + (len(means) - 1) * means / (2 * max(1 - means.sum(), 1e-16))
    free = np.ones(len(means), dtype=bool) if fixed is None else np.isnan(fixed)
    if fixed is not None:
        shapes = np.where(free, shapes, fixed)
    for _ in range(200):
        total = shapes.sum()
        gradient, flexibility = mean_logs - digamma(shapes) + digamma(total), free / zeta(2.0, shapes)
        # The Hessian is a diagonal plus a constant.
        shared = (gradient * flexibility).sum() / max(1 / zeta(2.0, total) - flexibility.sum(), 1e-16 * total)
        change = np.maximum((gradient + shared) * flexibility / shapes, -0.8)
        shapes = shapes * (1 + change)
        if np.abs(change).max() < max(1e-6, 1e-14 * total):  # and the next step would be its square
            break
    return shapes
