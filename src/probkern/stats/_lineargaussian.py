"""A normal vector seen through a linear map and normal noise."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.intake import checked_floats, real_array
from probkern._core.output import read_only
from probkern._core.summary import mean_and_covariance
from probkern._core.threads import serial_blas
from probkern._core.types import Floats
from probkern.stats._covariance import Covariance, FromRoots, as_covariance
from probkern.stats._elliptical import Adopted
from probkern.stats._factors import RANK_TOLERANCE, SUPPORT_TOLERANCE
from probkern.stats._multivariate_normal import MultivariateNormal, as_multivariate_normal
from probkern.stats._observations import Line, Observations
from probkern.stats._printing import call_text
from probkern.stats._roots import (
    DETERMINED,
    from_root,
    from_thin_root,
    row_lengths,
    sorted_qr,
    square_whitener,
    thin_root,
    triangular_root,
)

FAINTEST = 1e-6  # so that rounding noise, magnified by its inverse, still counts as zero


class Split(NamedTuple):
    """What the noiseless combinations of y tell. With e white, z is its mean plus prior_root @ e."""

    gain: Floats  # from y to z
    seen: Floats  # orthonormal columns: the directions of e that they fix
    unseen: Floats  # the others
    root: Floats  # of what is left of z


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
        self._prior_root, self._noise_root = thin_root(normal.cov_object), thin_root(noise)
        with serial_blas(max(self._W.shape)):
            self._signal_root = self._W @ self._prior_root
            if not normal._is_regular:  # a sensor of what the prior fixes sees only rounding
                self._signal_root *= row_lengths(self._signal_root) > RANK_TOLERANCE * row_lengths(self._signal_terms)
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
        zeros = np.zeros((self._prior.dim, self._noise_root.shape[1]))
        root = np.block([[self._prior_root, zeros], [self._signal_root, self._noise_root]])
        mean = np.concatenate((self._prior.mean, self._expected), axis=-1)
        return MultivariateNormal(Adopted(mean), from_thin_root(root))

    def marginal(self) -> MultivariateNormal:
        """The distribution of y."""
        return MultivariateNormal(Adopted(self._expected), self._marginal_cov)

    @cached_property
    def _marginal_cov(self) -> Covariance:
        signal, noise = self._signal_root, self._noise_root
        if not self._is_redundant:
            return from_root(np.hstack((signal, noise)), is_regular=True)
        with serial_blas(max(self._W.shape)):
            seen, unseen = signal @ self._split.seen, signal @ self._split.unseen
            # The unseen part of the signal lies along the noise, so it only widens that.
            along = self._noise_whitener @ unseen
            return from_thin_root(np.hstack((seen, noise @ triangular_root(np.hstack((along, np.eye(len(along))))))))

    @cached_property
    def _signal_terms(self) -> Floats:
        """What the signal's root would be if nothing cancelled. Its rounding errors are in proportion."""
        return np.abs(self._W) @ np.abs(self._prior_root)

    @cached_property
    def _is_redundant(self) -> bool:
        """Whether some noiseless combination of y is fixed by the prior and the others."""
        if self._noise._is_regular:
            return False
        with serial_blas(max(self._W.shape)):
            return len(self._split.seen.T) + len(self._noise_root.T) < len(self._W)

    @cached_property
    def _noise_whitener(self) -> Floats:
        """A left inverse of the noise's thin root."""
        whitener = square_whitener(self._noise.cov_object)
        return whitener[whitener.any(axis=1)]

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
        means = Line(self._prior.mean, gain, self._expected)(seen)
        if self._is_redundant:
            self._void_impossible(seen, means)
        return MultivariateNormal(Adopted(means), cov)

    def _void_impossible(self, seen: Observations, means: Floats) -> None:
        """Set to NaN the means of rows whose noiseless combinations disagree.

        The marginal's support would not do: its margin grows with the prior, however vague.
        """
        with serial_blas(max(self._W.shape)), np.errstate(invalid="ignore", over="ignore"):
            exact, bounds = _noiseless_combinations(self._noise)
            explained, y = exact @ self._W @ self._split.gain, seen.array()
            surprise, spacing = y - self._expected, np.finfo(np.float32 if y.dtype.char == "f" else np.float64).eps
            margins = SUPPORT_TOLERANCE * (np.abs(surprise) + np.sqrt(self.noise_cov.diagonal()))
            margins += 4 * spacing * np.abs(self._expected) + RANK_TOLERANCE * self._signal_terms.sum(axis=1)
            misses = np.abs(surprise @ (exact - explained).T) > margins @ (bounds + np.abs(explained)).T
        means[misses.any(axis=-1)] = np.nan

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
        W, whitener = self._W, math.sqrt(n) * self._noise_whitener
        with serial_blas(max(W.shape)):
            if self._prior._is_regular and self._noise._is_regular:
                gain, precision_root, root, log_det = _least_squares(W, whitener, square_whitener(self._prior._cov))
                return gain, FromRoots(precision_root, root, log_det)
            # First learn from the noiseless combinations of y. What is left of z is basis @ (white noise).
            exact_gain, basis = self._split.gain, self._split.root
            gain, _, root, _ = _least_squares(W @ basis, whitener, np.eye(basis.shape[1]))
            gain = basis @ gain
            return gain + exact_gain - gain @ W @ exact_gain, from_thin_root(basis @ root)

    @cached_property
    def _split(self) -> Split:
        from scipy.linalg import solve_triangular

        exact, bounds = _noiseless_combinations(self._noise)
        prior, given = self._prior_root, exact @ self._signal_root
        # Rank is judged against the terms of each sum, so that a signal that cancels counts as no observation,
        # and in each direction's own size, so that a vague one does not hide the rest.
        terms = bounds @ self._signal_terms
        units = row_lengths(terms)
        sizes = (terms / units).max(axis=0, initial=FAINTEST)
        q, r, pivots = sorted_qr((given / units / sizes).T, "full")
        rank = np.count_nonzero(np.abs(r.diagonal()) > DETERMINED)
        is_free = row_lengths(prior / sizes @ q[:, rank:]) > DETERMINED * row_lengths(prior / sizes)

        independent = pivots[:rank]
        q, r, pivots = sorted_qr(given[independent].T, "full")
        seen, unseen = q[:, :rank], q[:, rank:]
        gain = prior @ seen @ solve_triangular(r[:rank], exact[independent[pivots]], trans="T")
        return Split(gain, seen, unseen, prior @ unseen * is_free)


def _noiseless_combinations(noise: MultivariateNormal) -> tuple[Floats, Floats]:
    """Rows that span them, and bounds on their entries that allow for rounding."""
    factors, sd = noise.cov_object._factors, np.sqrt(noise.cov.diagonal())
    parts = [np.empty((0, noise.dim)) if factors.null is None else factors.null]
    exact = np.vstack(parts + ([] if factors.pinned is None else [np.diag(factors.pinned)]))
    largest = np.abs(exact * sd).max(axis=1, keepdims=True)
    return exact, np.abs(exact) + FAINTEST * largest / np.where(sd > 0, sd, np.inf)


def _least_squares(W: Floats, noise_whitener: Floats, prior_whitener: Floats) -> tuple[Floats, Floats, Floats, float]:
    """The gain, and the posterior covariance's whitener, root and log determinant.

    The prior is just more rows of data, so nothing is subtracted from it.
    """
    from scipy.linalg import solve_triangular

    q, r, pivots = sorted_qr(np.vstack((noise_whitener @ W, prior_whitener)))
    back = np.argsort(pivots)
    gain = solve_triangular(r, q[: len(noise_whitener)].T @ noise_whitener)[back]
    root = solve_triangular(r, np.eye(len(r)))[back]
    return gain, r[:, back].astype(np.float64), root, -2 * np.log(np.abs(r.diagonal())).sum()
