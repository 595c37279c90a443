"""The Dirichlet distribution. As in SciPy, the first axis of x and alpha runs over the components."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._arrays import all_finite
from probkern._core.frames import is_frame
from probkern._core.intake import real_array
from probkern._core.output import deliver, deliver_as
from probkern._core.randomness import Seeded
from probkern._core.rowwise import rowwise
from probkern._core.shards import is_lazy
from probkern._core.types import Array, Floats, Out, Precision, Seed
from probkern.stats._blockwise import lazy_total
from probkern.stats._class_draws import draw_shares
from probkern.stats._drawing import shape_of_vectors
from probkern.stats._formulas import Formula
from probkern.stats._gamma import gamma
from probkern.stats._printing import call_text
from probkern.stats._sample import Sample
from probkern.stats._shares import log_shares
from probkern.stats._simplex import SUM_TOLERANCES, sum_tolerance
from probkern.stats._vectors import VectorFamily, exponentiated, log_likelihood_by_blocks, sums_of_others

LARGEST_ALPHA = 1e300  # so that no sum of them overflows
LARGEST_PLAIN_TOTAL = 500  # up to here, the roundings of the plain formula add up to no more than 1e-13

FLOAT64 = np.dtype(np.float64)

_gamma_terms = Formula("gamma.logpdf")


def dirichlet_entropy(alpha: Floats) -> Any:
    from scipy.special import digamma

    total = alpha.sum(axis=0)
    parts = gamma._entropy(np.concatenate([alpha, total[None]]))
    return parts[:-1].sum(axis=0) - parts[-1] - (len(alpha) - 1) * digamma(total)


class Dirichlet(Seeded):
    """A frozen Dirichlet distribution. Further axes of alpha are a stack."""

    def __init__(self, alpha: ArrayLike, seed: Seed = None) -> None:
        given = real_array(alpha, "alpha")
        if given.ndim == 0 or len(given) == 0:
            raise ValueError(f"alpha must have one entry per component, but has shape {given.shape}.")
        if given.size and not (given.min() > 0 and float(given.max()) < LARGEST_ALPHA):
            valid = ((given > 0) & (given < np.float64(LARGEST_ALPHA))).all(axis=0)
            if given.ndim == 1:
                raise ValueError(f"All parameters must be greater than 0 and under 1e300, but alpha is {given}.")
            given = np.where(valid, given, np.nan)
        self._alpha: Floats = np.array(given, dtype=np.float64)
        self._alpha.flags.writeable = False
        self._total = self._alpha.sum(axis=0)
        self.random_state = seed

    @property
    def alpha(self) -> Floats:
        return self._alpha

    def __repr__(self) -> str:
        return call_text("dirichlet", self._alpha)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._alpha, self._generator)

    @cached_property
    def _plain_terms(self) -> tuple[Floats, Floats, float] | None:
        """What `log_shares` takes. None for a stack, and where the plain formula would cancel."""
        if self._alpha.ndim > 1 or self._total > LARGEST_PLAIN_TOTAL:
            return None
        typical = (self._alpha + 1) / (self._total + len(self._alpha))
        return self._alpha - 1, 1 / typical, float(self._of_any_points(typical, 1e-8))

    def _log_densities(self, points: Array) -> Floats:
        """Of points (..., n_components), or of those without their last share."""
        if points.shape[-1] < len(self._alpha):
            last = 1 - points.sum(axis=-1, dtype=np.float64, keepdims=True)
            points = np.concatenate((points, np.where(last < -sum_tolerance(points), last, np.maximum(last, 0))), -1)
        tolerance = sum_tolerance(points)
        if self._plain_terms is None:
            return self._of_any_points(points, tolerance)
        logs, are_finite = log_shares(points.reshape(-1, points.shape[-1]).T, *self._plain_terms, tolerance)
        logs = logs.reshape(points.shape[:-1])
        if not are_finite:
            _require_simplex(points, tolerance)
            unusual = ~np.isfinite(logs)
            logs[unusual] = self._of_any_points(points[unusual], tolerance)
        return logs

    def _of_any_points(self, points: Array, tolerance: float) -> Floats:
        """The shares are gammas, given that they sum to 1."""
        alpha, total = np.moveaxis(self._alpha, 0, -1), self._total
        logs = _gamma_terms.over_last_axis(points, (alpha, 0.0, 1 / total[..., None]), 1, tolerance, np.nan)
        logs -= gamma.logpdf(1.0, total, scale=1 / total)
        if not all_finite(logs):
            _require_simplex(points, tolerance)
        return logs

    def _points(self, x: Any) -> Any:
        """With the components last."""
        points = x if is_lazy(x) and not is_frame(x) else real_array(x, "x")
        if points.ndim == 0 or points.shape[0] not in (len(self._alpha), len(self._alpha) - 1):
            raise ValueError(
                f"x has shape {points.shape}, but its first axis must hold the {len(self._alpha)} components, or all "
                "but the last. For draws, which have them last, pass x.T."
            )
        return points.T if points.ndim < 3 else np.moveaxis(points, 0, -1)

    @rowwise
    def _evaluate(self, points: Array, log: bool, *, out: Out = None, dtype: Precision = None) -> Any:
        logs = self._log_densities(points)
        return deliver_as((logs if log else exponentiated(logs)).squeeze(), out, dtype)

    def logpdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The log of `pdf`."""
        terms = self._plain_terms if out is dtype is None else None
        if terms and type(x) is np.ndarray and x.dtype is FLOAT64 and x.ndim == 2 and len(x) == len(self._alpha):
            logs, are_finite = log_shares(x, *terms, SUM_TOLERANCES[8])
            if are_finite:
                return logs[0] if len(logs) == 1 else logs
        return self._evaluate(self._points(x), True, out=out, dtype=dtype)

    def pdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The density of the points along the first axis of `x`."""
        return self._evaluate(self._points(x), False, out=out, dtype=dtype)

    def loglik(self, x: ArrayLike, *, weights: ArrayLike | None = None) -> float:
        """The weighted sum of the log densities."""
        if is_lazy(x):
            return lazy_total(self.logpdf(x), weights)
        return log_likelihood_by_blocks(self._log_densities, self._points(x), weights, self._alpha.ndim > 1)

    def mean(self) -> Any:
        """The mean."""
        return self._alpha / self._total

    def var(self) -> Any:
        """The variance of each coordinate."""
        return self.mean() * sums_of_others(self._alpha) / self._total / (self._total + 1)

    def cov(self) -> Any:
        """The covariance matrix."""
        mean, each = self.mean(), np.arange(len(self._alpha))
        cov = -mean[:, None] * mean / (self._total + 1)
        cov[each, each] = self.var()
        return cov

    def mode(self) -> Any:
        """NaN unless every alpha is at least 1, and one is more."""
        excess = np.where((self._alpha >= 1).all(axis=0), self._alpha - 1, np.nan)
        with np.errstate(invalid="ignore"):
            return excess / excess.sum(axis=0)

    def entropy(self) -> Any:
        """The entropy, in nats."""
        return deliver(np.asarray(dirichlet_entropy(self._alpha)), None)

    def rvs(self, size: Any = 1, random_state: Seed = None, *, rng: Seed = None) -> Floats:
        """Draws of shape size + (n_components,). A stack must broadcast to `size`, unless that is the default."""
        alpha = self._alpha
        shape = shape_of_vectors(size, alpha.shape[1:])
        if alpha.ndim > 1:
            if np.isnan(self._total).any():
                raise ValueError(f"To draw from {self!r}, alpha must be positive throughout.")
            alpha = np.moveaxis(alpha, 0, -1)
        return draw_shares(alpha, shape, self._source(rng, random_state))


def _require_simplex(points: Array, tolerance: float) -> None:
    with np.errstate(invalid="ignore"):
        outside = (points < 0).any(axis=-1) | (np.abs(points.sum(axis=-1, dtype=np.float64) - 1) > tolerance)
    if outside.any():
        point = np.array2string(points[tuple(np.argwhere(outside)[0])], threshold=8)
        raise ValueError(
            f"x must lie on the simplex, with entries >= 0 that sum to 1 along its first axis, but holds {point}. "
            "For draws, which have the components last, pass x.T."
        )


class DirichletFamily(VectorFamily):
    """dirichlet(alpha): shares that sum to 1, with density proportional to the product of x^(alpha - 1)."""

    name = "dirichlet"

    def __call__(self, alpha: ArrayLike, seed: Seed = None) -> Dirichlet:
        """The frozen distribution with these parameters."""
        return Dirichlet(alpha, seed)

    def logpdf(self, x: ArrayLike, alpha: ArrayLike, **options: Any) -> Any:
        """The log of `pdf`."""
        return self(alpha).logpdf(x, **options)

    def pdf(self, x: ArrayLike, alpha: ArrayLike, **options: Any) -> Any:
        """The density of the points along the first axis of `x`."""
        return self(alpha).pdf(x, **options)

    def mean(self, alpha: ArrayLike) -> Any:
        """The mean."""
        return self(alpha).mean()

    def var(self, alpha: ArrayLike) -> Any:
        """The variance of each coordinate."""
        return self(alpha).var()

    def cov(self, alpha: ArrayLike) -> Any:
        """The covariance matrix."""
        return self(alpha).cov()

    def mode(self, alpha: ArrayLike) -> Any:
        """A point of greatest density."""
        return self(alpha).mode()

    def entropy(self, alpha: ArrayLike) -> Any:
        """The entropy, in nats."""
        return self(alpha).entropy()

    def rvs(self, alpha: ArrayLike, size: Any = 1, random_state: Seed = None, *, rng: Seed = None) -> Floats:
        """Random draws."""
        return self(alpha).rvs(size, self._source(rng, random_state))

    def fit(self, x: ArrayLike, *, weights: ArrayLike | None = None) -> tuple[Floats]:
        """(alpha,) for points that are the columns of x, as in `logpdf`."""
        from probkern.stats._digamma import dirichlet_shapes

        points = real_array(x, "x")
        if points.ndim != 2 or len(points) < 2:
            raise ValueError(f"x must have shape (n_components, n_points), not {points.shape}.")
        samples = [Sample(component, weights) for component in points]
        _require_simplex(points.T, sum_tolerance(points))
        if any(sample.low == 0 for sample in samples):
            raise ValueError("x holds a share of 0, at which the likelihood is unbounded.")
        if all(sample.low == sample.high for sample in samples):
            raise ValueError("The data are constant, so no dirichlet distribution fits them best.")
        return (dirichlet_shapes(np.array([sample.average("log") for sample in samples])),)


dirichlet = DirichletFamily()
