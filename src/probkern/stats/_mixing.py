"""Expectations over a distribution of variances, held as some atoms and a smooth density."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from probkern._core.types import Array, Floats
from probkern.special import logsumexp
from probkern.stats._log_quadrature import log_integrals
from probkern.stats._norm import norm
from probkern.stats._summaries import kind_of

LogKernel = Callable[[Floats, Floats], Floats]  # of log distances and log variances, which broadcast

EPS = np.finfo(np.float64).eps
TAILS = np.array([1e-12, 1e-6, 1e-3, 0.03, 0.2, 0.5])  # their quantiles are the first breaks
END = 2.0**-33  # this near to an end, rounding hides a density's shape, so the mass there is one atom
REACH, LARGEST_LOG = 650, 690  # logs of how far from its median, and from 1, a density is evaluated
FARTHEST = 2.0**24  # the log variance at which an integrand that has not died away diverges
N_PROBES = 256
MOST_ATOMS = 1 << 13  # of a lattice that is summed whole
HEAD, FADE, FADE_SD = 256, 30, 3  # in a longer one, atoms give way to a density this far from each end
STENCIL = range(-2, 4)
TERMS_PER_BLOCK = 1 << 18


class Mixing:
    """The density is that of u = log(v - origin). Where floats run out, it goes on as a power law."""

    def __init__(self, dist: Any, name: str) -> None:
        kind = kind_of(dist, name)
        if kind == "mixed" or getattr(dist, "dim", None) or not hasattr(dist, "support"):
            raise ValueError(f"{name} must be univariate, and either continuous or discrete, not {dist!r}.")
        low, high = dist.support()
        if np.ndim(low):
            raise ValueError(f"{name} has parameters of shape {np.shape(low)}. Make a scale mixture for each.")
        with np.errstate(all="ignore"):
            if (share := dist.cdf(0)) != 0:
                raise ValueError(f"{name} must be positive, but P(v <= 0) is {share:g}. Shift it with loc=.")
            self._breaks, self._high = np.empty(0), float(high)
            split = self._split_continuous if kind == "continuous" else self._split_discrete
            variances, log_masses = split(dist, float(low), float(high))
            held = log_masses > -np.inf
            self._atoms = np.log(variances[held]), log_masses[held]
        if not abs(total := self.log_moment(0)) < 1e-6:
            raise ValueError(
                f"The mass of {name} adds up to {math.exp(total):g}, not 1. It needs an accurate logpdf, "
                "or a logpmf on steps of 1."
            )

    def _split_continuous(self, dist: Any, low: float, high: float) -> tuple[Floats, Floats]:
        low = max(low, 0)
        near, far = (min(END * end, (high - low) / 4) for end in (low, high))
        first, last = np.log(near), np.log(high - low - far) if high < np.inf else np.inf

        def log_density(u: Floats) -> Floats:
            v = low + np.exp(u)
            return np.asarray(dist.logpdf(v) + np.log(v - low))

        self._lay_out(dist, log_density, low, first, last)
        atoms = [(low + near / 2, dist.logcdf(low + np.exp(first)))] if low > 0 else []
        atoms += [(high - far / 2, dist.logsf(low + np.exp(last)))] if high < np.inf else []
        variances, log_masses = np.reshape(atoms, (-1, 2)).T
        return variances, log_masses

    def _split_discrete(self, dist: Any, low: float, high: float) -> tuple[Floats, Floats]:
        family = getattr(dist, "dist", dist)
        if hasattr(family, "xk"):
            return family.xk + (low - family.xk[0]), np.log(family.pk)
        counts = dist  # without loc, whose rounding would take a count off the whole numbers
        if family is not dist:
            counts = family(*dist.args[: family.numargs], **{k: v for k, v in dist.kwds.items() if k != "loc"})
        start, n_steps = float(counts.support()[0]), np.round(high - low)
        if n_steps < MOST_ATOMS or getattr(family, "name", None) == "categorical":
            steps = np.arange(n_steps + 1)
            return low + steps, counts.logpmf(start + steps)

        # The sum of a smooth function over the integers is its integral, so a smooth handover loses nothing.
        def inwardness(steps: Floats) -> Floats:
            return np.asarray((np.minimum(steps, n_steps - steps) - HEAD) / FADE_SD)

        def log_density(u: Floats) -> Floats:
            steps = np.exp(u)
            return np.asarray(_interpolated(counts.logpmf, start, steps) + norm.logcdf(inwardness(steps)) + u)

        self._lay_out(dist, log_density, low, math.log(HEAD - FADE), np.log(n_steps - HEAD + FADE))
        steps = np.arange(HEAD + FADE, dtype=np.float64)
        steps = np.append(steps, n_steps - steps) if high < np.inf else steps
        return low + steps, counts.logpmf(start + steps) + norm.logsf(inwardness(steps))

    def _lay_out(
        self, dist: Any, log_density: Callable[[Floats], Floats], origin: float, first: float, last: float
    ) -> None:
        self._log_density, self._log_origin = log_density, np.log(origin)
        # SciPy finds the quantiles of a heavy discrete tail by summing it, so those stay shallow.
        tails = TAILS[-3:] if hasattr(dist, "logpmf") and last == np.inf else TAILS
        quantiles = np.log(np.append(dist.isf(tails[:-1]), dist.ppf(tails)) - origin)
        middle = np.clip(np.nan_to_num(quantiles[-1]), max(first, -LARGEST_LOG), min(last, LARGEST_LOG))
        edges = max(middle - REACH, -LARGEST_LOG, first), min(middle + REACH, LARGEST_LOG, last)
        self._edges, self._slopes = zip(*(self._power_law(edge, middle) for edge in edges), strict=True)
        strides = 4.0 ** np.arange(1, 13)
        breaks = np.concatenate((quantiles[~np.isnan(quantiles)], middle - strides, middle + strides, [first, last]))
        self._breaks = np.unique(np.clip(breaks, max(first, -FARTHEST), min(last, FARTHEST)))

    def _power_law(self, edge: float, middle: float) -> tuple[float, float]:
        """Where the density is last evaluated on one side, and the slope of its log from there on."""
        u = np.linspace(middle, edge, N_PROBES)
        logs = self._log_density(u)
        if not np.isfinite(logs[-1]):
            # A log taken of a density underflows early. If that was a power law by then, it goes on as one.
            sound = np.flatnonzero(np.isfinite(logs) & (logs - u > -LARGEST_LOG)).max(initial=0)
            at = [sound, sound * 7 // 8, sound * 3 // 4]
            slopes = np.diff(logs[at]) / np.diff(u[at])
            return (u[sound], slopes.mean()) if math.isclose(*slopes, rel_tol=1e-9) else (edge, 0)
        inner = N_PROBES * 3 // 4
        return edge, np.nan_to_num((logs[-1] - logs[inner]) / (edge - u[inner]))

    def _log_integrand(self, log_kernel: LogKernel, log_r: Floats, owner: Array, u: Floats) -> Floats:
        inside = np.clip(u, *self._edges)
        logs = self._log_density(inside) + np.where(u < inside, *self._slopes) * (u - inside)
        log_v = u if self._log_origin == -np.inf else np.logaddexp(self._log_origin, u)
        return np.where(logs < np.inf, logs, -np.inf) + log_kernel(log_r[owner], log_v)

    def _noise(self, u: Floats) -> Floats:
        """What the rounding of v does to its log distance from the nearer end."""
        offset, origin = np.exp(np.clip(u, *self._edges)), np.exp(self._log_origin)
        return np.asarray(EPS * (origin + offset) / np.minimum(offset, self._high - origin - offset))

    def log_mean(self, log_kernel: LogKernel, distances: Floats) -> Floats:
        """log E[exp(log_kernel(log r, log v))] for each distance r."""
        result = np.empty(len(distances))
        step = max(1, TERMS_PER_BLOCK // max(len(self._atoms[0]), 1024))
        with np.errstate(all="ignore"):
            for start in range(0, len(distances), step):
                result[start : start + step] = self._log_mean(log_kernel, np.log(distances[start : start + step]))
        return result

    def _log_mean(self, log_kernel: LogKernel, log_r: Floats) -> Any:
        log_v, log_masses = self._atoms
        of_atoms = logsumexp(log_masses + log_kernel(log_r[:, None], log_v), axis=1)
        if not len(self._breaks):
            return of_atoms
        integrand = partial(self._log_integrand, log_kernel, log_r)
        rounding = 1e-15 * (1 + np.minimum(np.abs(log_r), LARGEST_LOG))
        integrals = log_integrals(integrand, self._breaks, rounding, self._noise)
        ends = self._breaks[np.abs(self._breaks) == FARTHEST]
        diverges = (integrand(np.arange(len(log_r))[:, None], ends) > integrals[:, None] - 40).any(axis=1)
        return np.where(diverges, np.inf, np.logaddexp(of_atoms, integrals))

    def log_moment(self, power: float) -> float:
        """log E[v^power]"""
        return float(self.log_mean(lambda log_r, log_v: log_r + power * log_v, np.ones(1))[0])


def _interpolated(function: Callable[[Floats], Floats], start: float, steps: Floats) -> Any:
    """function(start + steps), by Lagrange's formula from its values at whole steps."""
    whole = np.floor(steps)
    values = {i: function(start + whole + i) for i in STENCIL}
    return values[0] + sum(
        (values[i] - values[0]) * math.prod((steps - whole - j) / (i - j) for j in STENCIL if j != i)
        for i in STENCIL
        if i
    )
