"""A normal whose variance is itself random."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import frozen_floats, real_array
from probkern._core.output import deliver, deliver_as
from probkern._core.rowwise import rowwise
from probkern._core.shards import is_lazy
from probkern._core.types import Array, Floats, Out, Precision, Seed
from probkern.stats._blockwise import lazy_total
from probkern.stats._drawing import shape_of_draws
from probkern.stats._interpolant import Interpolant
from probkern.stats._inversion import first_crossing
from probkern.stats._mixing import Mixing
from probkern.stats._multivariate_normal import LOG_2PI
from probkern.stats._norm import norm
from probkern.stats._printing import call_text
from probkern.stats._summaries import Summaries, checked_order
from probkern.stats._vectors import exponentiated, log_likelihood_by_blocks

LOG_2 = math.log(2)
STEEP = 1e5  # a difference of logs this large has ten digits left, as has an expansion in its inverse
LOG_STEP = 1e-3


class ScaleMixture(Summaries):
    """N(loc, v) with v ~ variance_dist: any positive frozen distribution, ours or SciPy's. `loc` may be an array.

    Densities, tails and quantiles are integrated at a few distances from `loc`, and interpolated between them.
    """

    def __init__(self, variance_dist: Any, loc: ArrayLike = 0) -> None:
        self._variance_dist, self._loc = variance_dist, frozen_floats(loc, "loc")
        if self._loc.ndim == 0 and not np.isfinite(self._loc):
            raise ValueError(f"loc must be finite, not {self._loc}.")
        self._mixing = Mixing(variance_dist, "variance_dist")
        self._log_density = Interpolant(self._exact_log_density, unit=1)
        self._log_variance = Interpolant(self._exact_log_variance, unit=1)
        self._depth = Interpolant(self._exact_depth, unit=1e-300)
        self._log_distance = Interpolant(self._exact_log_distance, unit=1)

    @property
    def variance_dist(self) -> Any:
        return self._variance_dist

    @property
    def loc(self) -> Any:
        return self._loc[()]

    def __repr__(self) -> str:
        return call_text("scale_mixture", self._variance_dist, loc=self.loc)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._variance_dist, self._loc), {"_generator": self._generator}

    # ---- Functions of the distance r from loc. Its depth is -log P(|X - loc| > r). ----

    def _exact_log_density(self, r: Floats) -> Floats:
        return self._mixing.log_mean(_log_normal, r)

    def _exact_log_variance(self, r: Floats) -> Floats:
        log_density = self._exact_log_density(r)
        weighted = self._mixing.log_mean(lambda log_r, log_v: _log_normal(log_r, log_v) + log_v, r)
        with np.errstate(invalid="ignore"):
            result = weighted - log_density
        far = ~(log_density > -STEEP)
        # Far out, the posterior of 1 / v is narrow, and the log density's derivatives give its mean and variance.
        with np.errstate(all="ignore"):
            at = [self._exact_log_density(r[far] * math.exp(i * LOG_STEP)) for i in (-2, -1, 1, 2)]
            fall = (8 * (at[1] - at[2]) - (at[0] - at[3])) / (12 * LOG_STEP)
            bend = ((at[1] - at[0]) + (at[2] - at[3])) / (3 * LOG_STEP**2)
            narrow = 2 * np.log(r[far]) - np.log(fall) + np.log1p((2 - bend / fall) / fall)
        result[far] = np.where(fall < STEEP, result[far], narrow)
        return result

    def _exact_depth(self, r: Floats) -> Floats:
        depth = -self._mixing.log_mean(_log_outside, r)
        near = depth < LOG_2  # there the mass inside is the smaller, and has the digits
        depth[near] = -np.log1p(-np.exp(self._mixing.log_mean(_log_inside, r[near])))
        return depth

    def _exact_log_distance(self, depth: Floats) -> Floats:
        ends = np.zeros_like(depth), np.where(depth < np.inf, np.inf, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            r = first_crossing(lambda r, wanted: self._depth(r) - wanted, *ends, depth, smooth=False)
            return np.where(depth < np.inf, np.log(r), np.inf)

    def _at(self, function: Interpolant, x: Array) -> Floats:
        return function(np.asarray(x - self._loc)) if self._loc.ndim else function(x, float(self._loc))

    # ---- Densities, tails and quantiles ----

    @rowwise
    def logpdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The log density."""
        return deliver_as(self._at(self._log_density, real_array(x, "x")), out, dtype)

    @rowwise
    def pdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The density."""
        return deliver_as(exponentiated(self.logpdf(x)), out, dtype)

    def loglik(self, x: ArrayLike, *, weights: ArrayLike | None = None) -> float:
        """The weighted sum of the log densities."""
        if is_lazy(x):
            return lazy_total(self.logpdf(x), weights)
        points = real_array(x, "x")[..., None]
        return log_likelihood_by_blocks(lambda part: self.logpdf(part[..., 0]), points, weights, bool(self._loc.ndim))

    @rowwise
    def posterior_variance(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """E[v | X = x]"""
        return deliver_as(exponentiated(self._at(self._log_variance, real_array(x, "x"))), out, dtype)

    def _tail(self, x: ArrayLike, upper: bool, log: bool) -> Floats:
        values = real_array(x, "x")
        log_smaller = -LOG_2 - self._at(self._depth, values)
        is_smaller = values > self._loc if upper else values < self._loc
        smaller = exponentiated(np.array(log_smaller))
        return np.where(is_smaller, *((log_smaller, np.log1p(-smaller)) if log else (smaller, 1 - smaller)))

    @rowwise
    def cdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """P(X <= x)."""
        return deliver_as(self._tail(x, upper=False, log=False), out, dtype)

    @rowwise
    def logcdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """log P(X <= x)."""
        return deliver_as(self._tail(x, upper=False, log=True), out, dtype)

    @rowwise
    def sf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """P(X > x)."""
        return deliver_as(self._tail(x, upper=True, log=False), out, dtype)

    @rowwise
    def logsf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """log P(X > x)."""
        return deliver_as(self._tail(x, upper=True, log=True), out, dtype)

    def _offset(self, q: ArrayLike) -> Floats:
        mass = np.asarray(real_array(q, "q"), dtype=np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            depth = np.asarray(np.log(2 * np.minimum(mass, 1 - mass)))
        return np.asarray(np.copysign(exponentiated(self._log_distance(depth)), mass - 0.5))

    @rowwise
    def ppf(self, q: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The inverse of `cdf`."""
        return deliver_as(self._loc + self._offset(q), out, dtype)

    @rowwise
    def isf(self, q: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The inverse of `sf`."""
        return deliver_as(self._loc - self._offset(q), out, dtype)

    def support(self) -> tuple[Any, Any]:
        """The least and the greatest value."""
        return self._each(-np.inf), self._each(np.inf)

    def rvs(
        self, size: Any = None, random_state: Seed = None, *, rng: Seed = None, out: Out = None, dtype: Precision = None
    ) -> Any:
        """Random draws, of shape `size` or else that of `loc`."""
        source = self._source(rng, random_state)
        shape = shape_of_draws(getattr(out, "shape", None) if size is None else size, self._loc.shape)
        sd = np.sqrt(self._variance_dist.rvs(size=shape, random_state=source))
        return deliver_as(self._loc + sd * norm.rvs(size=shape, rng=source), out, dtype)

    # ---- Summaries ----

    def _each(self, value: Any) -> Any:
        return deliver(np.where(np.isfinite(self._loc), value, np.nan), None)

    def _central_moment(self, order: int) -> float:
        if order % 2:
            return 0.0 if self._mixing.log_moment(order / 2) < np.inf else np.nan
        # SciPy gives NaN or a negative number for some moments that diverge.
        moment = self._variance_dist.moment(order // 2) if self._mixing.log_moment(order / 2) < np.inf else np.inf
        return float(np.arange(1.0, order, 2).prod() * (moment if moment > 0 else np.inf))

    def mean(self) -> Any:
        """The mean."""
        return self._each(self._loc + self._central_moment(1))

    def mode(self) -> Any:
        """A point of greatest density."""
        return self._each(self._loc)

    def var(self) -> Any:
        """The variance."""
        return self._each(self._central_moment(2))

    def _skewness(self) -> Any:
        return self._each(self._central_moment(3))

    def _excess_kurtosis(self) -> Any:
        variance = self._central_moment(2)
        return self._each(self._central_moment(4) / variance / variance - 3)

    def moment(self, order: int) -> Any:
        """The raw moment E[X^order]."""
        n = checked_order(order)
        if not math.isfinite(leading := self._central_moment(n)):
            return self._each(leading)
        lower = (math.comb(n, j) * self._central_moment(j) * self._loc ** (n - j) for j in range(0, n, 2))
        return self._each(leading + sum(lower))


def _log_normal(log_r: Floats, log_v: Floats) -> Floats:
    return -0.5 * (exponentiated(2 * log_r - log_v) + (log_v + LOG_2PI))


def _log_outside(log_r: Floats, log_v: Floats) -> Floats:
    return np.asarray(LOG_2 + norm.logsf(exponentiated(log_r - log_v / 2)))


def _log_inside(log_r: Floats, log_v: Floats) -> Floats:
    from scipy.special import erf

    log_z = log_r - (log_v + LOG_2) / 2
    held = np.maximum(log_z, -30)  # below that, erf is proportional to z, which might underflow
    return np.asarray(np.log(erf(np.exp(held))) + (log_z - held))


scale_mixture = ScaleMixture
