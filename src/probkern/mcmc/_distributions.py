"""probkern's distributions as native targets."""

from typing import Any

import numpy as np

from probkern._core.types import Array, Floats
from probkern.mcmc._callbacks import PythonTarget
from probkern.mcmc._densities import Ellipsoid, Independent, WeightedSum
from probkern.mcmc._native import Native
from probkern.mixture._elliptical_mixture import EllipticalMixture
from probkern.mixture._estimator import MixtureEstimator
from probkern.mixture._frozen_mixture import Mixture
from probkern.stats._dirichlet import Dirichlet
from probkern.stats._elliptical import Elliptical
from probkern.stats._family import Family
from probkern.stats._frozen import Frozen, FrozenContinuous
from probkern.stats._gamma import gamma
from probkern.stats._multinomial import Multinomial
from probkern.stats._scale_mixture import ScaleMixture
from probkern.stats._vectors import VectorFamily

MARGIN = 1e-300  # between a start and a bound of 0, so that a slope of 1 / x is finite
RELATIVE_STEP = 1e-5  # of a central difference


def native_of(dist: object) -> Native | None:
    """The target for a continuous distribution, or None if `dist` is not one of probkern's."""
    if isinstance(dist, FrozenContinuous):
        return _independent(dist)
    if isinstance(dist, Elliptical):
        return _elliptical(dist)
    if isinstance(dist, Dirichlet):
        return _dirichlet(dist)
    if isinstance(dist, ScaleMixture):
        return _scale_mixture(dist)
    if isinstance(dist, Mixture):
        _require_one(dist._terms.batch, "mixtures")
        return _mixture(dist.distributions, dist.weights)
    if isinstance(dist, EllipticalMixture):
        weights, components = dist._model()
        return _mixture(components.distributions(), weights)
    if isinstance(dist, Frozen | Multinomial | MixtureEstimator):
        raise TypeError(f"{dist!r} is discrete, but a target must be continuous. Draw from it directly instead.")
    if isinstance(dist, Family | VectorFamily) or dist is ScaleMixture or dist is Mixture:
        raise TypeError(f"{dist!r} is a family of distributions. Call it with its parameters to get a target.")
    return None


def _require_one(stack: tuple[int, ...], kind: str) -> None:
    if stack:
        raise ValueError(f"The target is a stack of {kind}, of shape {stack}. Sample them one at a time.")


def _require_valid(dist: object, is_valid: Array) -> None:
    if is_valid.size == 0:
        raise ValueError(f"{dist!r} has empty parameters, so there is nothing to sample.")
    if len(faults := np.flatnonzero(~is_valid)):
        raise ValueError(f"{dist!r} has invalid parameters for coordinate {faults[0]}.")


def _independent(dist: Frozen) -> Native:
    parameters = np.array([p.ravel() for p in np.broadcast_arrays(*dist._parameters)], np.float64)
    flat = dist._with_parameters(tuple(parameters))
    low, high = flat.support()
    _require_valid(dist, ~np.isnan(low))
    # Draws can round to a bound.
    inside = np.nextafter(low + MARGIN, high), np.nextafter(high - MARGIN, low)

    def starts(n: int, rng: np.random.Generator) -> Floats:
        return np.asarray(flat.rvs((n, len(low)), rng=rng).clip(*inside))

    return Native(Independent(dist.dist.name, parameters), starts, _finite_somewhere(np.column_stack([low, high])))


def _finite_somewhere(bounds: Floats) -> Floats | None:
    return bounds if np.isfinite(bounds).any() else None


def _elliptical(dist: Elliptical) -> Native:
    _require_one(dist._stack, "distributions")
    if not dist._is_regular:
        raise ValueError(
            f"The target's {dist._names[1]} is singular, so it has no density in {dist.dim} dimensions. "
            "Sample a marginal of full rank, or draw from it directly with rvs."
        )
    centre, factors = dist.mode(), dist._cov._factors
    whitener = factors.whitener if factors.diagonal else dist._cov.whiten(np.eye(dist.dim))
    target = Ellipsoid(centre, whitener, float(dist.logpdf(centre)), getattr(dist, "df", np.inf))
    return Native(target, lambda n, rng: np.reshape(dist.rvs(n, rng=rng), (n, dist.dim)))


def _dirichlet(dist: Dirichlet) -> Native:
    _require_one(dist.alpha.shape[1:], "distributions")
    # Any scale gives the same shares. With this one, the components of a mixture overlap as their shares do.
    return _independent(gamma(dist.alpha, scale=1 / dist.alpha.sum()))._replace(finish=_shares)


def _shares(points: Floats) -> Floats:
    return np.asarray(points / points.sum(axis=-1, keepdims=True))


def _scale_mixture(dist: ScaleMixture) -> Native:
    """Its density is interpolated in Python, so its derivative is a central difference."""
    shape, loc = np.shape(dist.loc), np.ravel(dist.loc)
    _require_valid(dist, np.isfinite(loc))
    centred = ScaleMixture(dist.variance_dist)
    near = 1e-3 * centred.ppf(0.75)

    def evaluate(x: Floats) -> tuple[float, Floats]:
        offsets = x - loc
        with np.errstate(all="ignore"):
            steps = RELATIVE_STEP * np.maximum(abs(offsets), near)
            below, at, above = centred.logpdf(np.stack([offsets - steps, offsets, offsets + steps]))
            return at.sum(), (above - below) / (2 * steps)

    target = PythonTarget(evaluate, len(loc), wants_gradient=True)
    return Native(target, lambda n, rng: dist.rvs((n, *shape), rng=rng).reshape(n, -1))


def _mixture(distributions: Any, all_weights: Floats) -> Native:
    used = np.flatnonzero(all_weights)
    parts, weights = [_component(distributions[k]) for k in used], all_weights[used] / all_weights.sum()
    if len({part.finish for part in parts}) > 1:
        raise TypeError("The target mixes Dirichlet distributions with others, so it has no density.")
    dim = parts[0].target.dim
    ends = np.array([[(-np.inf, np.inf)] * dim if part.bounds is None else part.bounds for part in parts])
    bounds = np.column_stack([ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)])

    def starts(n: int, rng: np.random.Generator) -> Floats:
        labels, points = rng.choice(len(parts), n, p=weights), np.empty((n, dim))
        for k, count in zip(*np.unique(labels, return_counts=True), strict=True):
            points[labels == k] = parts[k].starts(int(count), rng)
        return points

    target = WeightedSum([part.target for part in parts], weights)
    return Native(target, starts, _finite_somewhere(bounds), finish=parts[0].finish)


def _component(dist: object) -> Native:
    if (native := native_of(dist)) is None:
        raise TypeError(f"The mixture's component {dist!r} has no gradient. Build it with probkern.stats instead.")
    return native
