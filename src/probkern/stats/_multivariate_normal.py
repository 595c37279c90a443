"""The multivariate normal distribution."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._arrays import all_finite
from probkern._core.fallback import from_scipy
from probkern._core.faults import require_finite
from probkern._core.intake import as_rows, real_array, with_sample_weight
from probkern._core.output import deliver, read_only
from probkern._core.summary import mean_and_covariance
from probkern._core.types import Array, Floats, Seed
from probkern.stats._covariance import Covariance, as_covariance
from probkern.stats._elliptical import Adopted, Elliptical, Size, checked_coordinates
from probkern.stats._observations import Line, Observations
from probkern.stats._printing import call_text
from probkern.stats._roots import from_root, regress, regress_singular, square_root
from probkern.stats._vectors import VectorFamily

LOG_2PI = math.log(2 * math.pi)


class Regression(NamedTuple):
    """Of the other coordinates on the `given` ones."""

    given: Array
    line: Line
    rest: MultivariateNormal  # whose mean stands in for those that the line gives


class MultivariateNormal(Elliptical):
    """A frozen multivariate normal, or a stack of them. Its covariance is factored once."""

    _names = "mean", "cov"

    def __init__(
        self,
        mean: ArrayLike | Adopted | None = None,
        cov: Any = 1,
        allow_singular: bool = False,
        seed: Seed = None,
        maxpts: int | None = None,
        abseps: float = 1e-5,
        releps: float = 1e-5,
    ) -> None:
        super().__init__(mean, cov, allow_singular, seed)
        self.maxpts, self.abseps, self.releps = maxpts, abseps, releps  # of the cdf's integration

    def _constant(self) -> Any:
        return -0.5 * (self._cov._factors.rank * LOG_2PI + self._cov._factors.log_pdet)

    @property
    def mean(self) -> Floats:
        return read_only(self._centre)

    @property
    def cov(self) -> Floats:
        return read_only(self._cov.covariance)

    @property
    def corr(self) -> Floats:
        """The correlation matrix. A coordinate without variance has NaN, as in np.corrcoef."""
        with np.errstate(invalid="ignore", divide="ignore"):
            sd = np.sqrt(np.diagonal(self.cov, axis1=-2, axis2=-1))
            reach = sd[..., :, None] * sd[..., None, :]
            return np.asarray(np.clip(np.where(np.eye(self.dim), reach, self.cov) / reach, -1, 1))

    @property
    def cov_object(self) -> Covariance:
        return self._cov

    def __repr__(self) -> str:
        return call_text("multivariate_normal", mean=self.mean, cov=self.cov)

    def entropy(self) -> Any:
        """The differential entropy, on the support."""
        entropy = 0.5 * self._cov._factors.rank - self._quadratic.constant
        return deliver(np.array(np.broadcast_to(entropy, self._stack)), None)

    def marginal(self, dimensions: ArrayLike) -> MultivariateNormal:
        """The distribution of these coordinates."""
        return MultivariateNormal(*self._marginal_parameters(dimensions), self.allow_singular)

    def condition(self, dimensions: ArrayLike, values: ArrayLike) -> MultivariateNormal:
        """The distribution of the other coordinates, in their order, given that these have these values.

        Rows of `values` (..., len(dimensions)) give a stack of means under one covariance. A row that is
        not finite, or that a singular covariance rules out, gives a mean of NaN.
        """
        given, line, rest = self._regression(dimensions)
        seen = Observations(values, "values", len(given))
        means = line(seen)
        if not self._is_regular:
            seen.void_impossible(means, self.marginal(given))
        return rest._moved(means)

    def _regression(self, dimensions: ArrayLike) -> Regression:
        """The last one is kept, as batch after batch is conditioned on the same coordinates."""
        key = dimensions if type(dimensions) is range else ((asked := np.asarray(dimensions)).dtype, asked.tolist())
        last: tuple[Any, Regression] | None = vars(self).get("_last_regression")
        if last and last[0] == key:
            return last[1]
        given = checked_coordinates(dimensions, self.dim)
        if len(given) == self.dim:
            raise ValueError(f"dimensions names all {self.dim} coordinates. Leave at least one to predict.")
        rest, root = np.delete(np.arange(self.dim), given), square_root(self._cov)
        roots = root[..., rest, :], root[..., given, :]
        gain, left = regress(*roots) if self._is_regular else regress_singular(*roots)
        line = Line(self._centre.take(rest, -1), gain, self._centre.take(given, -1))
        cov = from_root(left, self._is_regular)
        found = Regression(given, line, MultivariateNormal(Adopted(line.start), cov, self.allow_singular))
        self._last_regression = key, found
        return found

    def cdf(self, x: ArrayLike, *, lower_limit: ArrayLike | None = None, rng: Seed = None) -> Any:
        """By SciPy's randomised integration."""
        self._require_one("cdf")
        settings = self._source(rng, None), self.maxpts, self.abseps, self.releps
        return normal_cdf(x, lower_limit, self.mean, self.cov, *settings)

    def logcdf(self, x: ArrayLike, *, lower_limit: ArrayLike | None = None, rng: Seed = None) -> Any:
        """The log of `cdf`."""
        with np.errstate(divide="ignore"):
            return np.emath.log(self.cdf(x, lower_limit=lower_limit, rng=rng))


def normal_cdf(x: ArrayLike, lower_limit: ArrayLike | None, mean: Floats, cov: Floats, *settings: Any) -> Any:
    """`settings` are the seed, maxpts, abseps and releps. Only the frozen form takes them in every SciPy."""
    frozen = type(from_scipy("stats", "multivariate_normal")())(mean, cov, True, *settings)
    return frozen.cdf(x, lower_limit=lower_limit)


def as_multivariate_normal(dist: Any) -> MultivariateNormal | None:
    """From our frozen one or SciPy's. None for anything else."""
    if isinstance(dist, MultivariateNormal):
        return dist
    if not hasattr(dist, "cov_object"):
        return None
    return MultivariateNormal(dist.mean, dist.cov_object, dist.allow_singular)


class MultivariateNormalFamily(VectorFamily):
    """The multivariate normal, with scipy.stats's interface. Call it to freeze the parameters.

    `cov` is a scalar, a vector of variances, a matrix, or a `Covariance` of ours or SciPy's. Means
    (..., d) and matrices (..., d, d) may be stacks, which broadcast against each other and `x`.
    """

    name = "multivariate_normal"

    def __call__(
        self, mean: ArrayLike | None = None, cov: Any = 1, allow_singular: bool = False, seed: Seed = None, **kwds: Any
    ) -> MultivariateNormal:
        """The frozen distribution with these parameters."""
        return MultivariateNormal(mean, cov, allow_singular, seed, **kwds)

    def logpdf(
        self, x: ArrayLike, mean: ArrayLike | None = None, cov: Any = 1, allow_singular: bool = False, **options: Any
    ) -> Any:
        """The log density. Takes `out=` and `dtype=`."""
        return self(mean, cov, allow_singular).logpdf(x, **options)

    def pdf(
        self, x: ArrayLike, mean: ArrayLike | None = None, cov: Any = 1, allow_singular: bool = False, **options: Any
    ) -> Any:
        """The density. Takes `out=` and `dtype=`."""
        return self(mean, cov, allow_singular).pdf(x, **options)

    def cdf(self, x: ArrayLike, *args: Any, lower_limit: ArrayLike | None = None, rng: Seed = None, **kwds: Any) -> Any:
        """Takes mean, cov, allow_singular, maxpts, abseps and releps."""
        return self._for_cdf(args, kwds).cdf(x, lower_limit=lower_limit, rng=rng)

    def logcdf(
        self, x: ArrayLike, *args: Any, lower_limit: ArrayLike | None = None, rng: Seed = None, **kwds: Any
    ) -> Any:
        """The log of `cdf`."""
        return self._for_cdf(args, kwds).logcdf(x, lower_limit=lower_limit, rng=rng)

    def _for_cdf(self, args: tuple[Any, ...], kwds: dict[str, Any]) -> MultivariateNormal:
        names = ("mean", "cov", "allow_singular", "maxpts", "abseps", "releps")
        return self(**dict(zip(names[: len(args)], args, strict=True)), seed=self._generator, **kwds)

    def rvs(
        self,
        mean: ArrayLike | None = None,
        cov: Any = 1,
        size: Size = 1,
        random_state: Seed = None,
        *,
        rng: Seed = None,
    ) -> Any:
        """Random draws."""
        return self(mean, cov, allow_singular=True).rvs(size, self._source(rng, random_state))

    def entropy(self, mean: ArrayLike | None = None, cov: Any = 1) -> Any:
        """The entropy, in nats."""
        return self(mean, cov, allow_singular=True).entropy()

    def mode(self, mean: ArrayLike | None = None, cov: Any = 1) -> Floats:
        """A point of greatest density."""
        return self(mean, cov, allow_singular=True).mode()

    def marginal(self, dimensions: ArrayLike, *args: Any, **kwds: Any) -> MultivariateNormal:
        """The distribution of these coordinates."""
        return self(*args, **kwds).marginal(dimensions)

    def condition(self, dimensions: ArrayLike, values: ArrayLike, *args: Any, **kwds: Any) -> MultivariateNormal:
        """The distribution of the other coordinates, given that these have these values."""
        return self(*args, **kwds).condition(dimensions, values)

    def corr(self, mean: ArrayLike | None = None, cov: Any = 1) -> Floats:
        """The correlation matrix."""
        return self(mean, cov, allow_singular=True).corr

    def fit(
        self,
        x: ArrayLike,
        fix_mean: ArrayLike | None = None,
        fix_cov: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
    ) -> tuple[Floats, Floats]:
        """The maximum-likelihood (mean, cov) of the rows of `x`."""
        rows = with_sample_weight(as_rows(x, "x"), weights, "weights")
        dim = rows.n_features
        if rows.n_rows == 0:
            raise ValueError("x has no rows to fit.")
        mean, cov = mean_and_covariance(rows, diagonal=fix_cov is not None)
        if not all_finite(cov):
            require_finite(rows, "x", "Drop or impute such rows.", weighted_only=True)
            raise ValueError("The covariance of x overflows float64. Rescale it.")
        if fix_cov is not None:
            cov = np.array(np.atleast_2d(real_array(fix_cov, "fix_cov")), dtype=np.float64)
            if cov.shape != (dim, dim):
                raise ValueError(f"fix_cov has shape {cov.shape}, but x has {dim} columns.")
            as_covariance(cov, dim, "fix_cov", allow_singular=True)
        if fix_mean is not None:
            centre = np.array(np.atleast_1d(real_array(fix_mean, "fix_mean")), dtype=np.float64)
            if centre.shape != (dim,):
                raise ValueError(f"fix_mean has shape {centre.shape}, but x has {dim} columns.")
            if fix_cov is None:
                cov += np.outer(mean - centre, mean - centre)
            mean = centre
        return mean, cov


multivariate_normal = MultivariateNormalFamily()
