"""The multivariate t distribution."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._arrays import all_finite
from probkern._core.fallback import from_scipy
from probkern._core.intake import real_array
from probkern._core.output import deliver, read_only
from probkern._core.types import Array, Floats, Seed
from probkern.stats._elliptical import Adopted, Elliptical, Size
from probkern.stats._formulas import Formula
from probkern.stats._invgamma import invgamma
from probkern.stats._multivariate_normal import normal_cdf
from probkern.stats._printing import call_text
from probkern.stats._quadratic import Quadratic
from probkern.stats._t import mean_log_spread, t
from probkern.stats._vectors import VectorFamily

SHRINK = 1e-160  # brings back into range a distance whose square overflows

_log1p = Formula("log1p")


@lru_cache(16)
def _log_peaks(df: float, dim: int) -> Floats:
    """Of the standard t in up to `dim` coordinates. Each, given those before it, has one more degree of freedom."""
    steps = np.arange(dim)
    return np.append(0, np.cumsum(t.logpdf(0.0, df + steps) + 0.5 * np.log1p(steps / df)))


def _checked_df(df: float | None) -> float:
    given = real_array(1.0 if df is None else df, "df")
    if given.size != 1 or not given.item() > 0:
        raise ValueError(f"df must be one number greater than zero, not {df}.")
    return float(given.item())


class MultivariateT(Elliptical):
    """A frozen multivariate t. `loc` and `shape` may be stacks, as for the normal; `df` is one number."""

    _names = "loc", "shape"

    def __init__(
        self,
        loc: ArrayLike | Adopted | None = None,
        shape: Any = 1,
        df: float | None = 1,
        allow_singular: bool = False,
        seed: Seed = None,
    ) -> None:
        super().__init__(loc, shape, allow_singular, seed)
        self._df, factors = df if type(df) is float and df > 0 else _checked_df(df), self._cov._factors
        self._finite_df = min(self._df, 1e300)
        self._log_peak = _log_peaks(self._finite_df, factors.dim)[np.intp(factors.rank)] - 0.5 * factors.log_pdet

    def _constant(self) -> Any:
        return 0 * self._cov._factors.log_pdet

    def _log_density_from(self, scores: Array, points: ArrayLike) -> Array:
        """The scores are minus half the squared distances."""
        df, factors = self._finite_df, self._cov._factors
        power = -0.5 * (df + factors.rank)
        _log1p(scores, (power, self._log_peak, 0.0, -0.5 * df), scores)
        if not all_finite(scores):
            shrunk = Quadratic(self._centre, SHRINK * factors.whitener, self._quadratic.constant, factors.diagonal)
            with np.errstate(divide="ignore", over="ignore"):
                far = (
                    power * (np.log(-2 * shrunk(self._points(points), 8)) - 2 * math.log(SHRINK) - math.log(df))
                    + self._log_peak
                )
                np.copyto(scores, far, where=np.isneginf(scores))
        return scores

    def _draw_scales(self, source: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        half = min(self._df, 1e100) / 2
        squares: Floats = invgamma._draw((half, 0.0, half), (*shape, 1), source)
        return np.sqrt(squares, out=squares)

    @property
    def loc(self) -> Floats:
        return read_only(self._centre)

    @property
    def shape(self) -> Floats:
        return read_only(self._cov.covariance)

    @property
    def df(self) -> float:
        return self._df

    def __repr__(self) -> str:
        return call_text("multivariate_t", loc=self.loc, shape=self.shape, df=self.df)

    def entropy(self) -> Any:
        """The differential entropy, on the support."""
        entropy = mean_log_spread(self._df, self._cov._factors.rank) - self._log_peak
        return deliver(np.array(np.broadcast_to(entropy, self._stack)), None)

    def marginal(self, dimensions: ArrayLike) -> MultivariateT:
        """The distribution of these coordinates."""
        return MultivariateT(*self._marginal_parameters(dimensions), self._df, self.allow_singular)

    def cdf(
        self,
        x: ArrayLike,
        *,
        maxpts: int | None = None,
        lower_limit: ArrayLike | None = None,
        random_state: Seed = None,
    ) -> Any:
        """By SciPy's randomised integration."""
        self._require_one("cdf")
        integrate, source = from_scipy("stats", "multivariate_t").cdf, self._source(None, random_state)
        if self._df == np.inf:
            return normal_cdf(x, lower_limit, self.loc, self.shape, source, maxpts)
        return integrate(
            x, self.loc, self.shape, self._df, True, maxpts=maxpts, lower_limit=lower_limit, random_state=source
        )


class MultivariateTFamily(VectorFamily):
    """multivariate_t(loc=None, shape=1, df=1): loc + N(0, shape) / sqrt(chi2(df) / df). Call it to freeze."""

    name = "multivariate_t"

    def __call__(
        self,
        loc: ArrayLike | None = None,
        shape: Any = 1,
        df: float = 1,
        allow_singular: bool = False,
        seed: Seed = None,
    ) -> MultivariateT:
        """The frozen distribution with these parameters."""
        return MultivariateT(loc, shape, df, allow_singular, seed)

    def logpdf(
        self,
        x: ArrayLike,
        loc: ArrayLike | None = None,
        shape: Any = 1,
        df: float = 1,
        allow_singular: bool = True,
        **options: Any,
    ) -> Any:
        """The log density. Takes `out=` and `dtype=`. As in SciPy, this one method allows a singular shape unasked."""
        return self(loc, shape, df, allow_singular).logpdf(x, **options)

    def pdf(
        self,
        x: ArrayLike,
        loc: ArrayLike | None = None,
        shape: Any = 1,
        df: float = 1,
        allow_singular: bool = False,
        **options: Any,
    ) -> Any:
        """The density. Takes `out=` and `dtype=`."""
        return self(loc, shape, df, allow_singular).pdf(x, **options)

    def cdf(
        self,
        x: ArrayLike,
        *args: Any,
        maxpts: int | None = None,
        lower_limit: ArrayLike | None = None,
        random_state: Seed = None,
        **kwds: Any,
    ) -> Any:
        """By SciPy's randomised integration."""
        source = self._source(None, random_state)
        return self(*args, **kwds).cdf(x, maxpts=maxpts, lower_limit=lower_limit, random_state=source)

    def rvs(
        self,
        loc: ArrayLike | None = None,
        shape: Any = 1,
        df: float = 1,
        size: Size = 1,
        random_state: Seed = None,
        *,
        rng: Seed = None,
    ) -> Any:
        """Random draws."""
        return self(loc, shape, df, allow_singular=True).rvs(size, self._source(rng, random_state))

    def entropy(self, loc: ArrayLike | None = None, shape: Any = 1, df: float = 1) -> Any:
        """The entropy, in nats."""
        return self(loc, shape, df, allow_singular=True).entropy()

    def mode(self, loc: ArrayLike | None = None, shape: Any = 1, df: float = 1) -> Floats:
        """A point of greatest density."""
        return self(loc, shape, df, allow_singular=True).mode()

    def marginal(self, dimensions: ArrayLike, *args: Any, **kwds: Any) -> MultivariateT:
        """The distribution of these coordinates."""
        return self(*args, **kwds).marginal(dimensions)


multivariate_t = MultivariateTFamily()
