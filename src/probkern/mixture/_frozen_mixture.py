"""A mixture of any frozen distributions."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import frozen_floats, real_array
from probkern._core.output import deliver, deliver_as, read_only
from probkern._core.rowwise import rowwise
from probkern._core.shards import is_lazy
from probkern._core.types import Array, Floats, Out, Precision, Seed
from probkern.mixture import _frozen_tails as tails
from probkern.mixture._frozen_components import Component, VectorComponent, as_component
from probkern.mixture._frozen_scoring import Terms
from probkern.stats._blockwise import lazy_total
from probkern.stats._class_draws import draw_classes
from probkern.stats._drawing import shape_of_draws
from probkern.stats._printing import call_text, distribution_text
from probkern.stats._simplex import sum_tolerance
from probkern.stats._summaries import Summaries, checked_order
from probkern.stats._vectors import exponentiated, log_likelihood_by_blocks


class Mixture(Summaries):
    """A draw from distributions[i] with probability weights[..., i]. The weights default to equal.

    The distributions are frozen ones, ours or SciPy's: all univariate, or all of one dimension. Their
    parameters and the leading axes of the weights broadcast to a batch of mixtures.
    """

    def __init__(self, distributions: Iterable[Any], weights: ArrayLike | None = None) -> None:
        if not isinstance(distributions, Iterable):
            raise TypeError(f"distributions must be a list of frozen distributions, not {distributions!r}.")
        self._distributions = tuple(distributions)
        components = _checked_components(self._distributions)
        self._weights = _checked_weights(weights, len(components))
        try:
            self._terms = Terms(components, self._weights)
        except ValueError:
            raise ValueError(
                f"weights has shape {self._weights.shape} and the distributions have batches "
                f"{[component.batch for component in components]}, which do not broadcast."
            ) from None

    @property
    def distributions(self) -> tuple[Any, ...]:
        return self._distributions

    @property
    def weights(self) -> Floats:
        return read_only(self._weights)

    @property
    def dim(self) -> int | None:
        """The number of coordinates, or None if the components are univariate."""
        return self._terms.event[0] if self._terms.event else None

    @property
    def kind(self) -> str:
        """One of "continuous", "discrete" and "mixed"."""
        return self._terms.kind

    def __repr__(self) -> str:
        return call_text("Mixture", f"[{', '.join(map(distribution_text, self._distributions))}]", weights=self.weights)

    def marginal(self, dimensions: ArrayLike) -> Mixture:
        """The distribution of these coordinates."""
        if not all(hasattr(component.dist, "marginal") for component in self._terms.components):
            raise TypeError("marginal needs multivariate normal or t components.")
        return Mixture([component.dist.marginal(dimensions) for component in self._terms.components], self._weights)

    # ---- Densities ----

    def _points(self, x: ArrayLike) -> Array:
        points = real_array(x, "x")
        if self.dim == 1 and (points.ndim < 2 or points.shape[-1] != 1):
            return points[..., None]
        if self.dim and points.shape == (0,):
            return points.reshape(0, self.dim)
        if self.dim and points.shape[-1:] != (self.dim,):
            raise ValueError(f"x has shape {points.shape}, but its last axis must hold the {self.dim} coordinates.")
        return points

    @rowwise
    def logpdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The log density. If some components are discrete, it is the log mass wherever they have any."""
        if self.kind == "discrete":
            raise TypeError("This mixture is discrete, so it has no density. Use pmf or logpmf.")
        return deliver_as(self._terms.log_density(self._points(x)), out, dtype)

    @rowwise
    def pdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The density."""
        return deliver_as(exponentiated(self.logpdf(x)), out, dtype)

    @rowwise
    def logpmf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """log P(X = x)"""
        if self.kind == "continuous":
            raise TypeError("This mixture is continuous, so it has no masses. Use pdf or logpdf.")
        return deliver_as(self._terms.log_density(self._points(x), atoms_only=True), out, dtype)

    @rowwise
    def pmf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """P(X = x)."""
        return deliver_as(exponentiated(self.logpmf(x)), out, dtype)

    def loglik(self, x: ArrayLike, *, weights: ArrayLike | None = None) -> float:
        """The weighted sum of the log densities."""
        if is_lazy(x):
            return lazy_total((self.logpmf if self.kind == "discrete" else self.logpdf)(x), weights)
        points = self._points(x) if self.dim else self._points(x)[..., None]
        return log_likelihood_by_blocks(
            lambda part: self._terms.log_density(part if self.dim else part[..., 0]),
            points,
            weights,
            bool(self._terms.batch),
        )

    @rowwise
    def responsibilities(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """Each component's probability given x, along a new last axis. Off every support, they are the weights."""
        return deliver_as(self._terms.responsibilities(self._points(x)), out, dtype)

    # ---- Tails and quantiles ----

    @cached_property
    def _univariate(self) -> Mixture:
        """The same distribution, of numbers rather than of vectors with one coordinate."""
        if self.dim != 1:
            raise TypeError(f"This needs one coordinate, but the mixture has {self.dim}. Pick one with marginal.")
        parts = [part.as_univariate() for part in self._terms.components if isinstance(part, VectorComponent)]
        return Mixture(parts, self._weights)

    @property
    def _line(self) -> Terms:
        return self._univariate._terms if self.dim else self._terms

    def _tail(self, function: Callable[..., Any], upper: bool, x: ArrayLike) -> Floats:
        line, points = self._line, self._points(x)
        return line.by_blocks(partial(function, upper), points[..., 0] if self.dim else points)

    @rowwise
    def cdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """P(X <= x)."""
        return deliver_as(self._tail(tails.tail, False, x), out, dtype)

    @rowwise
    def logcdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """log P(X <= x)."""
        return deliver_as(self._tail(tails.log_tail, False, x), out, dtype)

    @rowwise
    def sf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """P(X > x)."""
        return deliver_as(self._tail(tails.tail, True, x), out, dtype)

    @rowwise
    def logsf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """log P(X > x)."""
        return deliver_as(self._tail(tails.log_tail, True, x), out, dtype)

    def _quantile(self, upper: bool, q: ArrayLike) -> Floats:
        return self._line.by_blocks(partial(tails.quantile, upper), real_array(q, "q"), name="q")

    @rowwise
    def ppf(self, q: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The least x with cdf(x) >= q."""
        return deliver_as(self._quantile(False, q), out, dtype)

    @rowwise
    def isf(self, q: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The least x with sf(x) <= q."""
        return deliver_as(self._quantile(True, q), out, dtype)

    def support(self) -> tuple[Any, Any]:
        """The least and the greatest value."""
        return tails.support(self._line)

    # ---- Summaries ----

    def _summary(self, values: Iterable[Any], n_events: int) -> Any:
        trailing = self._terms.event * n_events
        average = self._terms.average(values, len(trailing))
        return deliver(np.array(np.broadcast_to(average, self._terms.batch + trailing)), None)

    def mean(self) -> Any:
        """The mean."""
        return self._summary((component.mean() for component in self._terms.components), 1)

    def cov(self) -> Any:
        """The covariance matrix, or the variance if the components are univariate."""
        mean = self.mean()

        def about_the_mean(component: Component) -> Any:
            offset, own = component.mean() - mean, component.cov()
            square = offset[..., :, None] * offset[..., None, :] if self.dim else offset * offset
            return np.where(np.isinf(own), own, own + square) if np.isinf(own).any() else own + square

        return self._summary(map(about_the_mean, self._terms.components), 2)

    def var(self) -> Any:
        """The variance, or that of each coordinate."""
        return np.diagonal(self.cov(), axis1=-2, axis2=-1).copy() if self.dim else self.cov()

    def moment(self, order: int) -> Any:
        """The raw moment E[X^order]."""
        n = checked_order(order)
        return self._summary((component.dist.moment(n) for component in self._line.components), 0)

    def _standard_moment(self, order: int) -> Any:
        line = self._univariate if self.dim else self
        mean, sd = line.mean(), line.std()

        def about_the_mean(component: Component) -> Any:
            centre, variance, skewness, kurtosis = component.dist.stats(moments="mvsk")
            d, v = (centre - mean) / sd, variance / sd / sd
            third, fourth = (np.where(variance == 0, 0, m) for m in (skewness * v**1.5, (kurtosis + 3) * v * v))
            if order == 3:
                return third + d * (3 * v + d * d)
            return np.where(np.isinf(fourth), fourth, fourth + d * (4 * third + d * (6 * v + d * d)))

        with np.errstate(divide="ignore"):
            return self._summary(map(about_the_mean, line._terms.components), 0)

    def _skewness(self) -> Any:
        return self._standard_moment(3)

    def _excess_kurtosis(self) -> Any:
        return self._standard_moment(4) - 3

    def rvs(
        self, size: Any = None, random_state: Seed = None, *, rng: Seed = None, out: Out = None, dtype: Precision = None
    ) -> Any:
        """Random draws. Univariate ones have shape `size`, or else the batch's; others, size + batch + (dim,)."""
        source, batch, event = self._source(rng, random_state), self._terms.batch, self._terms.event
        if size is None and out is not None:
            size = np.shape(out)[: np.ndim(out) - len(batch + event)] if event else np.shape(out)
        shape = shape_of_draws(size, ()) + batch if event else shape_of_draws(size, batch)
        if np.isnan(self._weights).any():
            raise ValueError("weights has a NaN, so there is nothing to draw from. Drop that member of the batch.")
        labels = draw_classes(self._weights, shape, source).reshape(-1)
        draws = np.empty((labels.size, *event), np.int64 if self.kind == "discrete" else np.float64)
        for label, component in enumerate(self._terms.components):
            if len(chosen := (labels == label).nonzero()[0]):
                values = component.draw(shape if component.batch else chosen.shape, source)
                draws = draws.astype(np.result_type(draws, values), copy=False)
                draws[chosen] = values.reshape(draws.shape)[chosen] if component.batch else values
        draws = draws.reshape(shape + event)
        return deliver(draws, None) if out is None and dtype is None else deliver_as(draws.astype(float), out, dtype)


def _checked_components(distributions: tuple[Any, ...]) -> list[Component]:
    if not distributions:
        raise ValueError("distributions is empty. A mixture needs at least one.")
    components = [as_component(dist, f"distributions[{i}]") for i, dist in enumerate(distributions)]
    for i, component in enumerate(components):
        if component.event != components[0].event:
            raise ValueError(
                f"distributions[0] has values of shape {components[0].event}, but distributions[{i}] has "
                f"{component.event}. They must be all univariate, or all of one dimension."
            )
    return components


def _checked_weights(weights: ArrayLike | None, k: int) -> Floats:
    """A row with a NaN passes in a batch, and makes its own results NaN."""
    given = np.full(k, 1 / k) if weights is None else real_array(weights, "weights")
    if given.shape[-1:] != (k,):
        raise ValueError(
            f"weights has shape {given.shape}, but its last axis must have one for each of {k} components."
        )
    shares = frozen_floats(given, "weights")
    sums = np.einsum("...j->...", shares)[..., None]
    if (shares < 0).any():
        at = np.argwhere(shares < 0)[0]
        raise ValueError(f"weights{at.tolist()} is {shares[tuple(at)]:g}, but weights must not be negative.")
    if (wrong := (np.abs(sums - 1) > sum_tolerance(given)) | (np.isnan(sums) & (given.ndim == 1))).any():
        at = np.argwhere(wrong)[0]
        row = str(at[:-1].tolist()) if given.ndim > 1 else ""
        raise ValueError(f"weights{row} sum to {sums[tuple(at)]:.10g}, not 1. Divide them by their sum.")
    return np.asarray(shares / sums)
