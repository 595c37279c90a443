"""One interface to the frozen distributions that a Mixture takes, whose own interfaces differ."""

import math
from typing import Any

import numpy as np

from probkern._core.types import Array, Floats
from probkern.stats._bernoulli import bernoulli
from probkern.stats._elliptical import Adopted, Elliptical
from probkern.stats._formulas import Formula
from probkern.stats._frozen import Frozen
from probkern.stats._multivariate_normal import MultivariateNormal, as_multivariate_normal
from probkern.stats._multivariate_t import MultivariateT
from probkern.stats._norm import norm
from probkern.stats._summaries import kind_of
from probkern.stats._t import t

Shape = tuple[int, ...]


class Component:
    """A univariate one. `batch` is the shape of its parameters, and `event` that of one of its values."""

    event: Shape = ()

    def __init__(self, dist: Any, is_discrete: bool) -> None:
        self.dist, self.is_discrete = dist, is_discrete
        self.batch = self._batch()

    def _batch(self) -> Shape:
        return np.broadcast_shapes(*map(np.shape, self.dist.support()))

    def _log_density(self, x: Array, **options: Any) -> Any:
        return (self.dist.logpmf if self.is_discrete else self.dist.logpdf)(x, **options)

    def score(self, x: Array, out: Floats) -> None:
        """Write the log densities of x, which broadcasts with the batch to the shape of `out`."""
        if isinstance(self.dist, Frozen) and x.shape == out.shape:
            self._log_density(x, out=out)
        else:
            out[...] = self._log_density(x)

    @property
    def can_be_cut(self) -> bool:
        return isinstance(self.dist, Frozen) and self.dist.dist.name != "categorical"

    def cut(self, rows: slice) -> Component:
        """Part of the first axis of the batch."""
        parameters = [np.broadcast_to(p, self.batch)[rows] if np.ndim(p) else p for p in self.dist._parameters]
        return Component(self.dist._with_parameters(tuple(parameters)), self.is_discrete)

    def mean(self) -> Any:
        return self.dist.mean()

    def cov(self) -> Any:
        return self.dist.var()

    def draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        """Independent draws shape + event, where the batch broadcasts to `shape`."""
        return np.asarray(self.dist.rvs(size=shape, random_state=rng))

    def as_formula(self) -> tuple[int, list[float]] | None:
        """Its log density, if that is one of our formulas at one set of parameters."""
        method = self.dist._family._log_density if isinstance(self.dist, Frozen) and not self.batch else None
        return method.bound(self.dist._parameters) if isinstance(method, Formula) else None

    def as_gamma(self) -> tuple[float, float] | None:
        """Its shape and scale, if it is one of our gammas from 0."""
        if isinstance(self.dist, Frozen) and not self.batch and self.dist._family.name == "gamma":
            shape, loc, scale = map(float, self.dist._parameters)
            return None if loc else (shape, scale)
        return None

    def as_normal(self) -> MultivariateNormal | None:
        """Itself, if it is one regular normal."""
        if self.batch or getattr(getattr(self.dist, "dist", None), "name", None) != "norm":
            return None
        sd = self.dist.std()
        return MultivariateNormal(self.dist.mean(), sd * sd) if 1e-150 < sd < 1e150 else None


class VectorComponent(Component):
    """A multivariate one, with coordinates on the last axis."""

    def _batch(self) -> Shape:
        shape: Shape = np.shape(self.mean())
        self.event = shape[-1:]
        return shape[:-1]

    def score(self, x: Array, out: Floats) -> None:
        shape = np.broadcast_shapes(x.shape[:-1], self.batch)
        out[...] = np.reshape(self._log_density(x), shape)  # with the axes that SciPy's rules drop

    def cov(self) -> Any:
        return self.dist.cov()

    def draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        padded = (1,) * (len(shape) - len(self.batch)) + self.batch
        repeated = [axis for axis, n in enumerate(padded) if n == 1]
        counts = [shape[axis] for axis in repeated]
        draws = self._draw(math.prod(counts), rng).reshape(*counts, *(n for n in padded if n != 1), *self.event)
        return np.moveaxis(draws, range(len(repeated)), repeated)

    def _draw(self, n: int, rng: np.random.Generator) -> Array:
        # A multinomial's size includes its batch.
        return super().draw((n, *self.batch) if hasattr(self.dist, "p") else (n,), rng)

    def as_normal(self) -> MultivariateNormal | None:
        return None

    def as_univariate(self) -> Any:
        """The distribution of its one coordinate."""
        if not hasattr(self.dist, "_univariate"):
            raise TypeError(f"{self.dist!r} has no univariate form.")
        return self.dist._univariate


class DirichletComponent(VectorComponent):
    def _log_density(self, x: Array, **options: Any) -> Any:
        return self.dist.logpdf(x.reshape(-1, x.shape[-1]).T)


class NormalComponent(VectorComponent):
    def _batch(self) -> Shape:
        self.event = (self.dist.dim,)
        return tuple(self.dist._stack)

    @property
    def can_be_cut(self) -> bool:
        return isinstance(self.dist, MultivariateNormal) and len(self.dist._cov.shape) == 2

    def cut(self, rows: slice) -> Component:
        return NormalComponent(MultivariateNormal(Adopted(self.dist._centre[rows]), self.dist._cov), False)

    def mean(self) -> Any:
        return self.dist.mean

    def cov(self) -> Any:
        return self.dist.cov

    def as_normal(self) -> MultivariateNormal | None:
        return self.dist if isinstance(self.dist, MultivariateNormal) and self.dist._plain_scorer else None

    def as_univariate(self) -> Any:
        loc, scale = self.dist._centre[..., 0], np.sqrt(self.dist._cov.covariance[..., 0, 0])
        return self._standard(loc, scale) if scale.any() else bernoulli._at((0, loc), {})

    def _standard(self, loc: Floats, scale: Floats) -> Any:
        return norm._at((loc, scale), {})


class StudentComponent(NormalComponent):
    def mean(self) -> Any:
        return self.dist.loc * (1 if self.dist.df > 1 else np.nan)

    def cov(self) -> Any:
        df, shape = self.dist.df, self.dist.shape
        return shape / (1 - 2 / df) if df > 2 else np.where(np.eye(self.dist.dim) * (df > 1), np.inf, shape * np.nan)

    def _standard(self, loc: Floats, scale: Floats) -> Any:
        return t._at((self.dist.df, loc, scale), {})


def as_component(dist: Any, name: str) -> Component:
    kind = kind_of(dist, name)
    if kind == "mixed":
        raise ValueError(f"{name} is part discrete and part continuous. List its own components instead.")
    if (normal := as_multivariate_normal(dist)) is not None:
        return NormalComponent(normal, False)
    if all(hasattr(dist, parameter) for parameter in ("loc", "shape", "df")):
        is_ours = isinstance(dist, Elliptical)
        return StudentComponent(dist if is_ours else MultivariateT(dist.loc, dist.shape, dist.df, True), False)
    if hasattr(dist, "alpha"):
        if np.ndim(dist.alpha) > 1:
            raise ValueError(f"{name} is a stack of Dirichlet distributions. Make a Mixture for each member.")
        return DirichletComponent(dist, False)
    if hasattr(dist, "support") and not getattr(dist, "dim", None):
        return Component(dist, kind == "discrete")
    if not callable(getattr(dist, "cov", None)):
        raise TypeError(f"{name} must be a distribution of numbers or of vectors, not {dist!r}.")
    return VectorComponent(dist, kind == "discrete")
