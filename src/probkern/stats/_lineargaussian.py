"""A normal vector seen through a linear map and normal noise."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import checked_floats, real_array
from probkern._core.summary import mean_and_covariance
from probkern._core.threads import serial_blas
from probkern._core.types import Floats
from probkern.stats._covariance import Covariance, FromRoots, as_covariance
from probkern.stats._elliptical import Adopted, read_only
from probkern.stats._multivariate_normal import MultivariateNormal, as_multivariate_normal
from probkern.stats._observations import Observations
from probkern.stats._printing import call_text
from probkern.stats._roots import from_root, regress_singular, row_lengths, square_root, square_whitener


class LinearGaussian:
    """z ~ prior, and y ~ N(W z + b, noise_cov).

    `prior` is a frozen multivariate_normal, whose mean may be a stack. `W` is (n_observed, n_latent), and
    `noise_cov` is anything that multivariate_normal takes as one `cov`. Either covariance may be singular.
    """

    def __init__(self, prior: Any, W: ArrayLike, b: ArrayLike = 0, noise_cov: Any = 1) -> None:
        if (normal := as_multivariate_normal(prior)) is None:
            raise TypeError(f"prior must be a frozen multivariate_normal(mean, cov), not {prior!r}.")
        self._prior = normal
        self._W = checked_floats(np.atleast_2d(real_array(W, "W")), "W", (None, normal.dim))
        m, offset = len(self._W), real_array(b, "b")
        self._b = checked_floats(offset if offset.ndim else np.full(m, offset), "b", (m,))
        noise = as_covariance(noise_cov, m, "noise_cov", allow_singular=True)
        if noise.shape != (m, m):
            raise ValueError(f"noise_cov has shape {noise.shape}, but must be ({m}, {m}), as W has {m} rows.")
        if len(normal.cov_object.shape) > 2:
            raise ValueError("prior has a stack of covariances. Make a LinearGaussian for each.")
        self._noise = MultivariateNormal(np.zeros(m), noise)
        self._prior_root, self._noise_root = square_root(normal.cov_object), square_root(noise)
        with serial_blas(max(self._W.shape)):
            self._signal_root = self._W @ self._prior_root
        self._expected = np.einsum("ij,...j->...i", self._W, normal.mean) + self._b

    @property
    def prior(self) -> MultivariateNormal:
        return self._prior

    @property
    def W(self) -> Floats:
        return read_only(self._W)

    @property
    def b(self) -> Floats:
        return read_only(self._b)

    @property
    def noise_cov(self) -> Floats:
        return self._noise.cov

    def __repr__(self) -> str:
        return call_text("LinearGaussian", self._prior, W=self.W, b=self.b, noise_cov=self.noise_cov)

    def joint(self) -> MultivariateNormal:
        """The distribution of z and y, in that order."""
        root = np.block([[self._prior_root, np.zeros(self._W.T.shape)], [self._signal_root, self._noise_root]])
        mean = np.concatenate((self._prior.mean, self._expected), axis=-1)
        return MultivariateNormal(Adopted(mean), from_root(root, self._prior._is_regular and self._noise._is_regular))

    def marginal(self) -> MultivariateNormal:
        """The distribution of y."""
        root = np.hstack((self._signal_root, self._noise_root))
        return MultivariateNormal(Adopted(self._expected), from_root(root, self._noise._is_regular))

    def posterior(self, y: ArrayLike, *, pooled: bool = False) -> MultivariateNormal:
        """The distribution of z given y: one per row of `y`, or if `pooled`, one given all rows as views of one z.

        A row that is not finite, or that singular covariances rule out, gives a mean of NaN.
        """
        seen, n = Observations(y, "y", len(self._W)), 1
        if pooled:
            if (n := seen.rows.n_rows) == 0:
                return self._prior
            seen = self._average(seen)
        gain, cov = self._update_by_one if n == 1 else self._update(n)
        means = seen.shift(self._prior.mean, gain, self._expected)
        if not self._noise._is_regular:
            seen.void_impossible(means, self.marginal())
        return MultivariateNormal(Adopted(means), cov)

    def _average(self, seen: Observations) -> Observations:
        average = mean_and_covariance(seen.rows, diagonal=True)[0]
        scatter = MultivariateNormal(average, self._noise.cov_object)
        if not scatter._is_regular and not np.isfinite(scatter.logpdf(seen.array())).all():
            average = average * np.nan  # the rows disagree where there is no noise
        return Observations(average, "y", len(average))

    @cached_property
    def _update_by_one(self) -> tuple[Floats, Covariance]:
        return self._update(1)

    def _update(self, n: int) -> tuple[Floats, Covariance]:
        """The gain and the posterior covariance, for the average of n observations."""
        W, whitener = self._W, math.sqrt(n) * square_whitener(self._noise.cov_object)
        with serial_blas(max(W.shape)):
            if self._prior._is_regular and self._noise._is_regular:
                gain, precision_root, root, log_det = _least_squares(W, whitener, square_whitener(self._prior._cov))
                return gain, FromRoots(precision_root, root, log_det)
            # First learn from the noiseless combinations of y. What is left of z is basis @ (white noise).
            exact_gain, basis = self._update_exactly()
            gain, _, root, _ = _least_squares(W @ basis, whitener, np.eye(basis.shape[1]))
            gain = basis @ gain
            return gain + exact_gain - gain @ W @ exact_gain, from_root(basis @ root, is_regular=False)

    def _update_exactly(self) -> tuple[Floats, Floats]:
        factors = self._noise.cov_object._factors
        parts = [] if factors.null is None else [factors.null]
        parts += [] if factors.pinned is None else [np.diag(factors.pinned)]
        if not parts:
            return np.zeros(self._W.T.shape), self._prior_root
        exact = np.vstack(parts)
        # Against these units, a combination in which the signal cancels as well counts as no observation.
        units = row_lengths(np.abs(exact) @ np.abs(self._signal_root))
        gain, root = regress_singular(self._prior_root, exact @ self._signal_root, units)
        return gain @ exact, root


def _least_squares(W: Floats, noise_whitener: Floats, prior_whitener: Floats) -> tuple[Floats, Floats, Floats, float]:
    """The gain, and the posterior covariance's whitener, root and log determinant.

    The prior is just more rows of data, so nothing is subtracted from it. With sorted rows and pivoted
    columns, QR is accurate however far apart the weights of the rows are.
    """
    from scipy.linalg import qr, solve_triangular

    design = np.vstack((noise_whitener @ W, prior_whitener))
    order = np.argsort(-np.abs(design).max(axis=1), kind="stable")
    q, r, pivots = qr(design[order], mode="economic", pivoting=True)
    back, data_rows = np.argsort(pivots), np.argsort(order)[: len(W)]
    gain = solve_triangular(r, q[data_rows].T @ noise_whitener)[back]
    root = solve_triangular(r, np.eye(len(r)))[back]
    return gain, r[:, back].astype(np.float64), root, -2 * np.log(np.abs(r.diagonal())).sum()
