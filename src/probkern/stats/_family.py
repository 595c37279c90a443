"""The interface of a univariate family, as scipy.stats has it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import real_array
from probkern._core.randomness import Seeded
from probkern._core.shards import is_lazy
from probkern._core.types import Array, Out, Precision, elementwise
from probkern.stats._fitting import fit
from probkern.stats._formulas import Formula
from probkern.stats._frozen import Frozen, FrozenContinuous, FrozenDiscrete, log_likelihood
from probkern.stats._samplers import Sampler, rvs

if TYPE_CHECKING:
    from probkern.stats._sample import Sample

type Parameters = tuple[Any, ...]  # (*shapes, loc, scale); a discrete family's scale is 1
type Parsed = tuple[Family, Parameters]  # the family may be a variant, such as the one for logits
type Method = Callable[[Any, Parameters, Out, Precision], Any]
type Moments = Iterable[Any]


class Family(Seeded):
    """A family of distributions. Call it to freeze its parameters.

    Densities, tails, quantiles and draws are the C formulas of the same name, and all take `out=` and `dtype=`.
    A subclass adds the hooks below, for the standardised variable and arrays of valid shapes.
    """

    name: ClassVar[str]
    shapes: ClassVar[str | None] = None
    _needs: ClassVar[str] = "scale > 0"
    _frozen: ClassVar[type[Frozen]]
    _is_discrete: ClassVar[bool] = False
    _takes_rate: ClassVar[bool] = False
    _broadcasts: ClassVar[bool] = True  # all of its parameters do
    _parse: Callable[..., Parsed]  # has the family's signature

    def __init_subclass__(cls) -> None:
        if "_parse" in vars(cls):  # Python's complaints about arguments then name the family
            cls._parse.__qualname__ = vars(cls).get("name", "distribution")

    def __init__(self, formulas: str | None = None) -> None:
        prefix, discrete = formulas or self.name, self._is_discrete
        self._density: Method = Formula(f"{prefix}.pdf", discrete)
        self._log_density: Method = Formula(f"{prefix}.logpdf", discrete)
        self._cdf: Method = Formula(f"{prefix}.cdf", discrete)
        self._logcdf: Method = Formula(f"{prefix}.logcdf", discrete)
        self._sf: Method = Formula(f"{prefix}.sf", discrete)
        self._logsf: Method = Formula(f"{prefix}.logsf", discrete)
        self._ppf: Method = Formula(f"{prefix}.ppf")
        self._isf: Method = Formula(f"{prefix}.isf")
        self._low: Method = Formula(f"{prefix}.low")  # the ends of the support; NaN for invalid parameters
        self._high: Method = Formula(f"{prefix}.high")
        self._log_likelihood: Callable[[Any, Parameters, Array | None], Any] = Formula(f"{prefix}.logpdf").total
        self._draw: Callable[..., Any] = Sampler(prefix, self.numargs, discrete)

    # ---- Hooks ----

    def _moments(self, *shapes: Any) -> Moments:
        """Mean, variance, skewness and excess kurtosis. Yield them where the later ones are costly."""
        raise NotImplementedError

    def _raw_moment(self, order: int, *shapes: Any) -> Any:
        raise NotImplementedError

    def _entropy(self, *shapes: Any) -> Any:
        raise NotImplementedError

    def _mode(self, *shapes: Any) -> Any:
        return 0.0

    def _fit(self, sample: Sample, *fixed: Any) -> tuple[Any, ...]:
        """The likeliest parameters, given each as a number or as None if it is free."""
        raise NotImplementedError

    # ---- Parameters. Only the categorical, whose shape parameter is a vector, has its own. ----

    def _intake(self, parameter: Any) -> Any:
        return parameter if is_lazy(parameter) else real_array(parameter, "A parameter")

    def _accepts(self, parameters: Parameters) -> bool:
        """Whether the scalar parameters are valid. 1 is valid anywhere, and stands in for arrays."""
        scalars = [p if isinstance(p, float) or not (getattr(p, "ndim", 0) or is_lazy(p)) else 1 for p in parameters]
        return not math.isnan(self._low(0.0, tuple(scalars), None, None))

    def _as_floats(self, parameters: Parameters, valid: Array | None) -> list[Any]:
        """What the hooks get: float64 arrays or scalars, valid throughout. `valid` is None if all are already."""
        return [np.asarray(p if valid is None else np.where(valid, p, 1), np.float64)[()] for p in parameters]

    # ---- Interface ----

    def __call__(self, *args: Any, **kwds: Any) -> Any:
        """The frozen distribution with these parameters."""
        return self._frozen(self, args, kwds).checked()

    freeze = __call__

    def _at(self, args: tuple[Any, ...], kwds: dict[str, Any]) -> Any:
        """Frozen without a check, so that an invalid parameter gives NaN."""
        frozen = self._frozen(self, args, kwds)
        frozen._generator = self._generator
        return frozen

    def __repr__(self) -> str:
        return f"probkern.stats.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)

    @cached_property
    def _shape_names(self) -> list[str]:
        return self.shapes.split(", ") if self.shapes else []

    @cached_property
    def _parameter_names(self) -> list[str]:
        return [*self._shape_names, "loc"] + ["scale"] * (not self._is_discrete)

    @cached_property
    def _fixing_keys(self) -> dict[str, int]:
        """The keywords of `fit` that hold a parameter fixed, and its position."""
        shapes = {key: i for i, name in enumerate(self._shape_names) for key in (f"f{name}", f"fix_{name}", f"f{i}")}
        return shapes | {f"f{name}": i for i, name in enumerate(self._parameter_names)}

    @property
    def numargs(self) -> int:
        return len(self._shape_names)

    @elementwise
    def ppf(self, q: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """The inverse of `cdf`."""
        family, parameters = self._parse(*args, **kwds)
        return family._ppf(q, parameters, out, dtype)

    @elementwise
    def isf(self, q: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """The inverse of `sf`."""
        family, parameters = self._parse(*args, **kwds)
        return family._isf(q, parameters, out, dtype)

    def loglik(self, x: ArrayLike, *args: Any, weights: ArrayLike | None = None, **kwds: Any) -> float:
        """The weighted sum of the log densities, without an array of them."""
        family, parameters = self._parse(*args, **kwds)
        return log_likelihood(family, x, parameters, weights)

    def nnlf(self, theta: Any, x: ArrayLike) -> Any:
        """Minus the log likelihood, summed over the first axis, of `theta` = (*shapes, loc[, scale])."""
        family, parameters = self._parse(*theta)
        if np.isnan(family._low(0.0, parameters, None, None)).any():
            return np.float64(np.inf)
        if (values := real_array(x, "x")).ndim > 1:
            total = family._log_density(values, parameters, None, None).sum(axis=0)
        else:
            total = family._log_likelihood(values, parameters, None)
        return np.where(np.isnan(total), np.inf, -total)[()]

    def prob_between(self, lower: ArrayLike, upper: ArrayLike, *args: Any, **kwds: Any) -> Any:
        """P(lower < X <= upper), accurate in the tails and for narrow intervals."""
        return self._at(args, kwds).prob_between(lower, upper)

    rvs = rvs

    def stats(self, *args: Any, moments: str = "mv", **kwds: Any) -> Any:
        """Those of mean, variance, skewness and excess kurtosis whose letters (m, v, s, k) are in `moments`."""
        if len(args) == len(self._parameter_names) + 1:
            args, moments = args[:-1], args[-1]
        return self._at(args, kwds).stats(moments)

    def mean(self, *args: Any, **kwds: Any) -> Any:
        """The mean."""
        return self._at(args, kwds).mean()

    def median(self, *args: Any, **kwds: Any) -> Any:
        """The median."""
        return self._at(args, kwds).median()

    def mode(self, *args: Any, **kwds: Any) -> Any:
        """A point of greatest density."""
        return self._at(args, kwds).mode()

    def var(self, *args: Any, **kwds: Any) -> Any:
        """The variance."""
        return self._at(args, kwds).var()

    def std(self, *args: Any, **kwds: Any) -> Any:
        """The standard deviation."""
        return self._at(args, kwds).std()

    def entropy(self, *args: Any, **kwds: Any) -> Any:
        """The entropy, in nats."""
        return self._at(args, kwds).entropy()

    def support(self, *args: Any, **kwds: Any) -> Any:
        """The least and the greatest value."""
        return self._at(args, kwds).support()

    def moment(self, order: int, *args: Any, **kwds: Any) -> Any:
        """The raw moment E[X^order]."""
        return self._at(args, kwds).moment(order)

    def interval(self, confidence: ArrayLike, *args: Any, **kwds: Any) -> Any:
        """The central interval that holds this share of the mass."""
        return self._at(args, kwds).interval(confidence)

    def fit(self, data: ArrayLike, *args: Any, weights: ArrayLike | None = None, **kwds: Any) -> tuple[Any, ...]:
        """The maximum-likelihood parameters, in the order that the family takes them.

        `floc=`, `fscale=` and, for a shape a, `fa=`, `fix_a=` or `f0=` hold one fixed.
        """
        return fit(self, data, args, weights, kwds)


def _named(name: str) -> Family:
    family: Family = getattr(import_module("probkern.stats"), name)
    return family


class Continuous(Family):
    _frozen = FrozenContinuous

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwds: Any) -> FrozenContinuous: ...

    @property
    def a(self) -> float:
        """The lower end of the standard support."""
        return float(self(*[1] * self.numargs).a)

    @property
    def b(self) -> float:
        """The upper end of the standard support."""
        return float(self(*[1] * self.numargs).b)

    @elementwise
    def pdf(self, x: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """The density."""
        family, parameters = self._parse(*args, **kwds)
        return family._density(x, parameters, out, dtype)

    @elementwise
    def logpdf(self, x: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """The log density."""
        family, parameters = self._parse(*args, **kwds)
        return family._log_density(x, parameters, out, dtype)

    @elementwise
    def cdf(self, x: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """P(X <= x)."""
        family, parameters = self._parse(*args, **kwds)
        return family._cdf(x, parameters, out, dtype)

    @elementwise
    def logcdf(self, x: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """log P(X <= x)."""
        family, parameters = self._parse(*args, **kwds)
        return family._logcdf(x, parameters, out, dtype)

    @elementwise
    def sf(self, x: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """P(X > x)."""
        family, parameters = self._parse(*args, **kwds)
        return family._sf(x, parameters, out, dtype)

    @elementwise
    def logsf(self, x: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """log P(X > x)."""
        family, parameters = self._parse(*args, **kwds)
        return family._logsf(x, parameters, out, dtype)

    def expect(
        self,
        func: Callable[[Any], Any] | None = None,
        args: tuple[Any, ...] = (),
        loc: float = 0,
        scale: float | None = None,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
        **kwds: Any,
    ) -> Any:
        """E[func(X)] over lb < X < ub, by quadrature. Other keywords go to scipy.integrate.quad."""
        spread = ({} if scale is None else {"scale": scale}) | ({"rate": kwds.pop("rate")} if "rate" in kwds else {})
        return self(*args, loc=loc, **spread).expect(func, lb, ub, conditional, **kwds)

    def fit_loc_scale(self, data: ArrayLike, *args: Any) -> tuple[Any, Any]:
        """The loc and scale that match the mean and variance of the data, given the shapes."""
        values, (mean, variance) = real_array(data, "data"), self.stats(*args)
        scale = np.sqrt(values.var(dtype=np.float64) / variance)
        if not 0 < scale < np.inf:
            return 0.0, 1.0
        return values.mean(dtype=np.float64) - scale * mean, scale


class LocationScale(Continuous):
    """A continuous family without shapes."""

    def _parse(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0) -> Parsed:
        return self, (loc, scale)


class Discrete(Family):
    _frozen, _is_discrete = FrozenDiscrete, True
    a: float = 0
    b: float = np.inf  # over all shapes

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwds: Any) -> FrozenDiscrete: ...

    @elementwise
    def pmf(self, k: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """P(X = k)."""
        family, parameters = self._parse(*args, **kwds)
        return family._density(k, parameters, out, dtype)

    @elementwise
    def logpmf(self, k: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """log P(X = k)."""
        family, parameters = self._parse(*args, **kwds)
        return family._log_density(k, parameters, out, dtype)

    @elementwise
    def cdf(self, k: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """P(X <= k)."""
        family, parameters = self._parse(*args, **kwds)
        return family._cdf(k, parameters, out, dtype)

    @elementwise
    def logcdf(self, k: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """log P(X <= k)."""
        family, parameters = self._parse(*args, **kwds)
        return family._logcdf(k, parameters, out, dtype)

    @elementwise
    def sf(self, k: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """P(X > k)."""
        family, parameters = self._parse(*args, **kwds)
        return family._sf(k, parameters, out, dtype)

    @elementwise
    def logsf(self, k: ArrayLike, *args: Any, out: Out = None, dtype: Precision = None, **kwds: Any) -> Any:
        """log P(X > k)."""
        family, parameters = self._parse(*args, **kwds)
        return family._logsf(k, parameters, out, dtype)

    def expect(
        self,
        func: Callable[[Any], Any] | None = None,
        args: tuple[Any, ...] = (),
        loc: float = 0,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
        maxcount: int = 1000,
        tolerance: float = 1e-10,
        chunksize: int = 32,
        **logits: Any,
    ) -> Any:
        """E[func(X)] over lb <= X <= ub. All the mass is summed, so the last three arguments change nothing."""
        return self(*args, loc=loc, **logits).expect(func, lb, ub, conditional)

    def _factorial_moment(self, order: int, *shapes: Any) -> Any:
        """E[X (X - 1) ... (X - order + 1)]"""
        raise NotImplementedError

    def _raw_moment(self, order: int, *shapes: Any) -> Any:
        from scipy.special import stirling2

        return sum(
            float(stirling2(order, j, exact=True)) * self._factorial_moment(j, *shapes) for j in range(1, order + 1)
        )
