"""The multivariate normal distribution."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from probkern._core._dispatch import exp_in_place
from probkern._core.intake import (
    as_rows,
    deliver,
    direct_output,
    float_itemsize,
    frozen_floats,
    is_frame,
    real_array,
    require_finite,
)
from probkern._core.randomness import generator
from probkern._core.summary import mean_and_covariance
from probkern._core.types import Array, Floats, Seed
from probkern.stats._covariance import Covariance, as_covariance
from probkern.stats._quadratic import Quadratic

LOG_2PI = math.log(2 * math.pi)
CELLS_PER_DRAW = 1 << 15

Size = int | tuple[int, ...] | None


class MultivariateNormal:
    """A frozen multivariate normal, or a stack of them. Its covariance is factored once."""

    def __init__(
        self, mean: ArrayLike | None = None, cov: Any = 1, allow_singular: bool = False, seed: Seed = None
    ) -> None:
        location = frozen_floats(0 if mean is None else mean, "mean")
        if location.shape[-1:] == (0,):
            raise ValueError("mean is empty.")
        if location.size == 1:
            location = location.reshape(location.shape[:1])
        self._cov = as_covariance(cov, location.shape[-1] if location.ndim else None, "cov", allow_singular)
        factors = self._cov._factors
        if location.shape[-1:] != (factors.dim,):
            if location.ndim and not (location.size == 1 and hasattr(cov, "whiten")):
                raise ValueError(f"mean has shape {location.shape}, but cov has shape {self._cov.shape}.")
            location = np.broadcast_to(location, factors.dim)
        self._mean, self._allow_singular = location, allow_singular
        self._squeezes_draws = not hasattr(cov, "whiten")  # as SciPy does
        self.random_state = None if seed is None else generator(random_state=seed)
        log_norm = np.asarray(-0.5 * (factors.rank * LOG_2PI + factors.log_pdet))
        try:
            self._log_density = Quadratic(location, factors.whitener, log_norm, factors.diagonal)
        except ValueError:
            raise ValueError(
                f"The stacks in mean, of shape {location.shape}, and cov, of shape {self._cov.shape}, do not broadcast."
            ) from None
        self._is_regular = factors.null is None and factors.pinned is None

    @property
    def mean(self) -> Floats:
        return _read_only(self._mean)

    @property
    def cov(self) -> Floats:
        return _read_only(self._cov.covariance)

    @property
    def cov_object(self) -> Covariance:
        return self._cov

    @property
    def dim(self) -> int:
        return self._log_density.dim

    @property
    def allow_singular(self) -> bool:
        return self._allow_singular or not self._is_regular

    def __repr__(self) -> str:
        mean, cov = (np.array2string(a, separator=", ", threshold=16).replace("\n", "") for a in (self.mean, self.cov))
        return f"multivariate_normal(mean={mean}, cov={cov})"

    def logpdf(self, x: ArrayLike, *, out: Array | None = None, dtype: DTypeLike | None = None) -> Any:
        """The log density of the points along the last axis of `x`."""
        if out is None and dtype is None and self._is_plain:
            scorer = self._log_density.scorer(8)
            if type(x) is np.ndarray and (result := scorer.of_plain_points(x)) is not None:
                return result
            if is_frame(x):  # its columns are read where they lie
                return deliver(scorer.scores(as_rows(x, "x")).squeeze(), None)
        return self._evaluate(x, out, dtype, log=True)

    def pdf(self, x: ArrayLike, *, out: Array | None = None, dtype: DTypeLike | None = None) -> Any:
        """The density of the points along the last axis of `x`."""
        return self._evaluate(x, out, dtype, log=False)

    @cached_property
    def _is_plain(self) -> bool:
        return self._is_regular and not self._log_density.stack and self._log_density.undefined is None

    def _evaluate(self, x: ArrayLike, out: Array | None, dtype: DTypeLike | None, log: bool) -> Any:
        points, stack = self._points(x), self._log_density.stack
        if stack:
            shape = np.broadcast_shapes(points.shape[:-1], stack)
        else:
            shape = tuple(n for n in points.shape[:-1] if n != 1)
        wanted = float_itemsize(dtype)
        # Rounding x before it is centred would lose what sets it apart from the mean.
        itemsize = wanted if points.dtype.char == "f" and self._is_regular else 8
        result = self._log_density(points, itemsize, direct_output(out, shape, itemsize, points))
        if not self._is_regular:
            result[self._is_off_support(points, result)] = -np.inf
        if not log and result.size:
            result = np.ascontiguousarray(result)
            exp_in_place(result.reshape(-1))
        if result.itemsize != wanted and out is None:
            with np.errstate(over="ignore", under="ignore"):
                result = result.astype(f"f{wanted}")
        return deliver(result.reshape(shape), out)

    def _points(self, x: ArrayLike) -> Array:
        points, dim = real_array(x, "x"), self.dim
        if points.ndim == 1 and dim == 1:
            return points[:, None]
        if points.shape[-1:] == (dim,):
            return points
        if points.size == 1:
            return np.broadcast_to(points.reshape(()), dim)
        if points.shape == (0,):
            return points.reshape(0, dim)
        raise ValueError(f"x has shape {points.shape}, but its last axis must hold the {dim} coordinates of a point.")

    def _is_off_support(self, points: Array, log_density: Array) -> Array:
        factors, zero = self._cov._factors, np.zeros_like(self._log_density.constant)
        off = np.zeros(log_density.shape, dtype=bool)
        # The tolerances grow with the rounding of x and the mean, and with the distance along the support.
        rounding = 4 * np.finfo(np.float32 if points.dtype.char == "f" else np.float64).eps * np.abs(self._mean)
        if factors.pinned is not None:
            strictness = factors.pinned / (rounding.reshape(-1, self.dim).max(axis=0) + 1e-150)
            whitener = np.eye(self.dim) * strictness[..., None] if zero.ndim else strictness
            off |= Quadratic(self._mean, whitener, zero, not zero.ndim)(points, 8) < -0.5 * self.dim
        if factors.null is not None:
            margins = np.einsum("...ij,...j->...i", np.abs(factors.null), rounding)
            allowed = 0.5 + 0.5 * (margins**2).sum(axis=-1) + (self._log_density.constant - log_density)
            off |= Quadratic(self._mean, factors.null, zero, False)(points, 8) < -allowed
        return off

    def rvs(self, size: Size = 1, random_state: Seed = None, *, rng: Seed = None) -> Any:
        """Draws of shape size + stack + (dim,). As in SciPy, axes of length 1 are dropped if there is no stack."""
        source = generator(rng, self.random_state if random_state is None and rng is None else random_state)
        stack = self._log_density.stack
        counts = () if size is None or (stack and np.ndim(size) == 0 and size == 1) else tuple(np.atleast_1d(size))
        draws = np.empty((math.prod(counts), *stack, self.dim))
        self._fill_with_draws(draws, source)
        draws = draws.reshape(*counts, *stack, self.dim)
        return deliver(draws.squeeze() if self._squeezes_draws and not stack else draws, None)

    def _fill_with_draws(self, draws: Floats, source: np.random.Generator) -> None:
        step = max(1, CELLS_PER_DRAW // max(1, math.prod(draws.shape[1:])), min(self.dim, 256))
        for start in range(0, len(draws), step):
            block = source.standard_normal(out=draws[start : start + step])
            np.add(self._cov.colorize(block), self._mean, out=block)

    def entropy(self) -> Any:
        """The differential entropy, on the support."""
        entropy = 0.5 * self._cov._factors.rank - self._log_density.constant
        return deliver(np.array(np.broadcast_to(entropy, self._log_density.stack)), None)


def _read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view


class MultivariateNormalFamily:
    """The multivariate normal, with scipy.stats's interface. Call it to freeze the parameters.

    `cov` is a scalar, a vector of variances, a matrix, or a `Covariance` of ours or SciPy's. Means
    (..., d) and matrices (..., d, d) may be stacks, which broadcast against each other and `x`.
    """

    def __call__(
        self, mean: ArrayLike | None = None, cov: Any = 1, allow_singular: bool = False, seed: Seed = None
    ) -> MultivariateNormal:
        return MultivariateNormal(mean, cov, allow_singular, seed)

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

    def rvs(
        self,
        mean: ArrayLike | None = None,
        cov: Any = 1,
        size: Size = 1,
        random_state: Seed = None,
        *,
        rng: Seed = None,
    ) -> Any:
        return self(mean, cov, allow_singular=True).rvs(size, random_state, rng=rng)

    def entropy(self, mean: ArrayLike | None = None, cov: Any = 1) -> Any:
        return self(mean, cov, allow_singular=True).entropy()

    def fit(
        self, x: ArrayLike, fix_mean: ArrayLike | None = None, fix_cov: ArrayLike | None = None
    ) -> tuple[Floats, Floats]:
        """The maximum-likelihood (mean, cov) of the rows of `x`."""
        rows = as_rows(x, "x")
        dim = rows.n_features
        if rows.n_rows == 0:
            raise ValueError("x has no rows to fit.")
        mean, cov = mean_and_covariance(rows, diagonal=fix_cov is not None)
        if not np.isfinite(cov).all():
            require_finite(rows, "x", "Drop or impute such rows.")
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
