"""Adaptive quadrature of many integrands at once, in logs, so that no peak is too small or too narrow."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from probkern._core.types import Array, Floats
from probkern.stats._vectors import exponentiated

N_NODES = 25
TOLERANCE, NOISE = 1e-13, 1e-8  # a panel's error under the second is accepted once halving stops helping
MOST_HALVINGS, MOST_PANELS = 70, 2000

# Clenshaw-Curtis on [0, 1]. Neighbours share an end, so both are halved while a peak may hide beside it.
NODES = (1 + chebyshev.chebpts2(N_NODES)) / 2
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * NODES - 1, N_NODES - 1))
_WEIGHTS = (1 / (1 - np.arange(0, N_NODES, 2) ** 2)) @ _TO_CHEBYSHEV[::2]
RULES = np.vstack((_WEIGHTS, _TO_CHEBYSHEV[-2:]))  # the integral, and the terms that measure its error

LogIntegrand = Callable[[Array, Floats], Floats]  # of integrands' indices and abscissas, which broadcast


class Panels(NamedTuple):
    owner: Array
    low: Floats
    high: Floats
    log_area: Floats
    error: Floats  # as a share of the area
    spread: Floats  # of the log integrand


def log_integrals(
    log_integrand: LogIntegrand, breaks: Floats, rounding: Floats, noise: Callable[[Floats], Floats]
) -> Floats:
    """The logs of the integrals from the first break to the last.

    `rounding` is each log integrand's relative error, and `noise` their absolute error at an abscissa.
    """
    n = len(rounding)
    panels = _measured(log_integrand, np.arange(n)[:, None], breaks[:-1], breaks[1:])
    for _ in range(MOST_HALVINGS):
        totals = _log_totals(panels, n)
        tolerance = (TOLERANCE + rounding * np.abs(totals))[panels.owner]
        stake = panels.error * np.exp(panels.log_area - totals[panels.owner])
        # Where logs are so large that the tolerance exceeds 1, only the height of the peak matters.
        rough = (stake > np.minimum(tolerance, 1e-3)) & (panels.spread > tolerance)
        rough &= panels.error > np.minimum(noise(panels.low), noise(panels.high))
        rough &= (np.bincount(panels.owner) < MOST_PANELS)[panels.owner]
        if not rough.any():
            break
        owner, low, high, _, last_error, _ = (field[rough] for field in panels)
        middle = (low + high) / 2
        halves = _measured(log_integrand, owner, np.stack((low, middle)), np.stack((middle, high)))
        errors = halves.error.reshape(2, -1)
        errors[:, ((errors < NOISE) & (errors > last_error / 4)).all(axis=0)] = 0
        panels = Panels(*(np.concatenate((old[~rough], new)) for old, new in zip(panels, halves, strict=True)))
    return _log_totals(panels, n)


def _measured(log_integrand: LogIntegrand, owner: Array, low: Floats, high: Floats) -> Panels:
    logs = log_integrand(owner[..., None], low[..., None] * (1 - NODES) + high[..., None] * NODES)
    peak = logs.max(axis=-1)
    heights = exponentiated(logs - np.where(np.isfinite(peak), peak, 0)[..., None])
    area, *last_terms = np.einsum("...j,ij->i...", heights, RULES)
    error = np.abs(last_terms).max(axis=0) / area
    fields = owner, low, high, peak + np.log(area * (high - low)), error, peak - logs.min(axis=-1)
    return Panels(*(np.broadcast_to(field, peak.shape).flatten() for field in fields))


def _log_totals(panels: Panels, n: int) -> Floats:
    peak = np.full(n, np.finfo(np.float64).min)
    np.maximum.at(peak, panels.owner, panels.log_area)
    return np.asarray(peak + np.log(np.bincount(panels.owner, np.exp(panels.log_area - peak[panels.owner]), n)))
