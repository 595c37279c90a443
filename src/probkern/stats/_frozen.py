"""A univariate distribution with its parameters fixed."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import checked_weights, real_array
from probkern._core.output import deliver
from probkern._core.types import Floats, Out, Precision, Seed, elementwise
from probkern.stats import _integrals
from probkern.stats._blockwise import blockwise, lazy_total
from probkern.stats._formulas import extremes
from probkern.stats._operands import has_lazy, is_plain_operand
from probkern.stats._printing import call_text
from probkern.stats._summaries import Summaries, checked_order

if TYPE_CHECKING:
    from probkern.stats._family import Family


def log_likelihood(family: Family, x: ArrayLike, parameters: tuple[Any, ...], weights: ArrayLike | None) -> float:
    if has_lazy(x, parameters):
        return lazy_total(family._log_density(x, parameters, None, None), weights)
    held = None if weights is None else checked_weights(weights, "weights", np.shape(x))
    return float(family._log_likelihood(x, parameters, held))


class Frozen(Summaries):
    """The methods of its family `dist`, less the parameters `args` and `kwds`."""

    def __init__(self, dist: Family, args: tuple[Any, ...], kwds: dict[str, Any]) -> None:
        self._call = dist, args, kwds
        self._family, parameters = dist._parse(*args, **kwds)
        self._parameters = tuple([p if is_plain_operand(p) else self._family._intake(p) for p in parameters])

    def checked(self) -> Self:
        """Refuse an invalid scalar parameter. One in an array only makes its own results NaN."""
        if not self._family._accepts(self._parameters):
            raise ValueError(f"{self!r} is invalid: it needs finite parameters with {self._family._needs}.")
        return self

    @property
    def dist(self) -> Family:
        return self._call[0]

    @property
    def args(self) -> tuple[Any, ...]:
        return self._call[1]

    @property
    def kwds(self) -> dict[str, Any]:
        return dict(self._call[2])

    @property
    def a(self) -> Any:
        """The lower end of the support, before loc and scale."""
        return self._family._low(0.0, (*self._parameters[:-2], 0.0, 1.0), None, None)

    @property
    def b(self) -> Any:
        """The upper end of the support, before loc and scale."""
        return self._family._high(0.0, (*self._parameters[:-2], 0.0, 1.0), None, None)

    def __repr__(self) -> str:
        return call_text(self.dist.name, *self.args, **self.kwds)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._call, {"_generator": self._generator}

    def _with_parameters(self, parameters: tuple[Any, ...]) -> Self:
        """For evaluation only: it still prints and pickles as the original."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _parameters=parameters)
        return other

    # ---- Tails and quantiles ----

    @elementwise
    def cdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """P(X <= x)."""
        return self._family._cdf(x, self._parameters, out, dtype)

    @elementwise
    def logcdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """log P(X <= x)."""
        return self._family._logcdf(x, self._parameters, out, dtype)

    @elementwise
    def sf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """P(X > x)."""
        return self._family._sf(x, self._parameters, out, dtype)

    @elementwise
    def logsf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """log P(X > x)."""
        return self._family._logsf(x, self._parameters, out, dtype)

    @elementwise
    def ppf(self, q: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The inverse of `cdf`."""
        return self._family._ppf(q, self._parameters, out, dtype)

    @elementwise
    def isf(self, q: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The inverse of `sf`."""
        return self._family._isf(q, self._parameters, out, dtype)

    def support(self) -> tuple[Any, Any]:
        """The least and the greatest value."""
        return self._family._low(0.0, self._parameters, None, None), self._family._high(
            0.0, self._parameters, None, None
        )

    @blockwise
    def prob_between(self, lower: ArrayLike, upper: ArrayLike) -> Any:
        """P(lower < X <= upper), accurate in the tails and for narrow intervals. It is 0 where upper <= lower."""
        return deliver(_integrals.mass_between(self, real_array(lower, "lower"), real_array(upper, "upper")), None)

    def loglik(self, x: ArrayLike, *, weights: ArrayLike | None = None) -> float:
        """The weighted sum of the log densities, without an array of them."""
        return log_likelihood(self._family, x, self._parameters, weights)

    def rvs(
        self, size: Any = None, random_state: Seed = None, *, rng: Seed = None, out: Out = None, dtype: Precision = None
    ) -> Any:
        """Random draws, of shape `size` or else that of the parameters."""
        draws = self._family._draw(self._parameters, size, self._source(rng, random_state), out, dtype)
        return self._refuse_to_draw() if draws is None else draws

    def _refuse_to_draw(self) -> NoReturn:
        raise ValueError(f"Domain error in arguments: draws from {self!r} need {self._family._needs} throughout.")

    # ---- Summaries ----

    @np.errstate(all="ignore")
    def _summary(self, compute: Callable[..., Any]) -> Any:
        """compute(loc, scale, *shapes) in the parameters' broadcast shape, with NaN where they are invalid."""
        ends = self._family._low(0.0, self._parameters, None, None)
        valid = ends == ends if math.isnan(extremes(ends)[0]) else None
        *shapes, loc, scale = self._family._as_floats(self._parameters, valid)
        result = np.empty(ends.shape)
        result[...] = compute(loc, scale, *shapes)
        return (result if valid is None else np.where(valid, result, np.nan))[()]

    def _standard(self, which: int, shapes: tuple[Any, ...]) -> Any:
        return next(islice(self._family._moments(*shapes), which, None))

    @blockwise
    def mean(self) -> Any:
        """The mean."""
        return self._summary(lambda loc, scale, *shapes: loc + scale * self._standard(0, shapes))

    @blockwise
    def var(self) -> Any:
        """The variance."""
        return self._summary(lambda _, scale, *shapes: scale * self._standard(1, shapes) * scale)

    @blockwise
    def std(self) -> Any:
        """The standard deviation."""
        return self._summary(lambda _, scale, *shapes: scale * np.sqrt(self._standard(1, shapes)))

    @blockwise
    def mode(self) -> Any:
        """A point of greatest density."""
        return self._summary(lambda loc, scale, *shapes: loc + scale * self._family._mode(*shapes))

    @blockwise
    def entropy(self) -> Any:
        """The entropy, in nats."""
        return self._summary(lambda _, scale, *shapes: self._family._entropy(*shapes) + np.log(scale))

    @blockwise
    def _skewness(self) -> Any:
        return self._summary(lambda _, __, *shapes: self._standard(2, shapes))

    @blockwise
    def _excess_kurtosis(self) -> Any:
        return self._summary(lambda _, __, *shapes: self._standard(3, shapes))

    @blockwise
    def moment(self, order: int) -> Any:
        """The raw moment E[X^order]."""
        n = checked_order(order)

        def expand(loc: Floats, scale: Floats, *shapes: Floats) -> Any:
            leading = scale**n * self._family._raw_moment(n, *shapes) if n else 1.0
            if n == 0 or not loc.any():
                return leading
            lower = (
                math.comb(n, j) * 1.0 * loc ** (n - j) * scale**j * self._family._raw_moment(j, *shapes)
                for j in range(1, n)
            )
            return np.where(np.isfinite(leading) & (loc != 0), leading + sum(lower) + loc**n, leading)

        return self._summary(expand)

    def _require_one(self) -> None:
        if np.ndim(self.support()[0]):
            raise ValueError(f"expect needs one distribution, but {self!r} has arrays of parameters.")


class FrozenContinuous(Frozen):
    """What a continuous family returns when called: its methods, less the parameters."""

    @elementwise
    def pdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The density."""
        return self._family._density(x, self._parameters, out, dtype)

    @elementwise
    def logpdf(self, x: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """The log density."""
        return self._family._log_density(x, self._parameters, out, dtype)

    def expect(
        self,
        func: Callable[[Any], Any] | None = None,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
        **kwds: Any,
    ) -> Any:
        """E[func(X)] over lb < X < ub, by quadrature. Other keywords go to scipy.integrate.quad."""
        self._require_one()
        return _integrals.integrate(self, func, lb, ub, conditional, kwds)


class FrozenDiscrete(Frozen):
    """What a discrete family returns when called: its methods, less the parameters."""

    @elementwise
    def pmf(self, k: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """P(X = k)."""
        return self._family._density(k, self._parameters, out, dtype)

    @elementwise
    def logpmf(self, k: ArrayLike, *, out: Out = None, dtype: Precision = None) -> Any:
        """log P(X = k)."""
        return self._family._log_density(k, self._parameters, out, dtype)

    def support(self) -> tuple[Any, Any]:
        """Integers where they can be, as in SciPy."""
        low, high = (
            end.astype(np.int64) if ((np.abs(end) < 2.0**63) & (np.floor(end) == end)).all() else end
            for end in super().support()
        )
        return low, high

    def expect(
        self,
        func: Callable[[Any], Any] | None = None,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
        **unused: Any,
    ) -> Any:
        """E[func(X)] over lb <= X <= ub. `func` is called on arrays."""
        self._require_one()
        return _integrals.add_up(self, func, lb, ub, conditional)
