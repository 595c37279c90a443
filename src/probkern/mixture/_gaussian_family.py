"""Gaussian components: how they score, and their M step."""

from functools import cached_property
from itertools import cycle
from typing import NamedTuple

import numpy as np

from probkern._core._affine import Affine
from probkern._core._arrays import all_finite
from probkern._core._moments import Moments
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.blocks import AnyRows
from probkern._core.summary import mean_and_covariance
from probkern._core.threads import serial_blas
from probkern._core.types import Array, Floats
from probkern.mixture._covariance_types import CovarianceType
from probkern.mixture._em import Collect, Hold
from probkern.mixture._incomplete import ExpectedMoments, Marginals
from probkern.mixture._ridge import Ridge
from probkern.mixture._updates import log_peaks
from probkern.stats._cholesky import invert_lower
from probkern.stats._gaussians import fits_float32, gaussian_scorer
from probkern.stats._multivariate_normal import MultivariateNormal
from probkern.stats._norm import norm

# By the size of the floats: the most that cancellation may magnify the rounding of a covariance.
MOST_CANCELLATION = {4: 1e3, 8: 1e5}


class Gaussians(NamedTuple):
    kind: CovarianceType
    means: Floats
    covariances: Floats
    whiteners: Floats
    log_dets: Floats

    @classmethod
    def of(cls, kind: CovarianceType, means: Floats, covariances: Floats) -> Gaussians:
        return cls(kind, means, covariances, *kind.factor(covariances))

    @property
    def gaussians(self) -> Gaussians:
        return self

    def log_peaks(self, weights: Floats) -> Floats:
        return log_peaks(weights, self.log_dets, self.means.shape[1])

    def roots(self) -> Floats:
        """The inverses of the whiteners."""
        return 1 / self.whiteners if self.kind.diagonal else invert_lower(self.whiteners)

    def itemsize_for(self, itemsize: int) -> int:
        """`itemsize`, unless float32 could not hold these parameters."""
        return 4 if itemsize == 4 and fits_float32(self.means, self.whiteners) else 8

    def distributions(self) -> list[MultivariateNormal]:
        return [MultivariateNormal(mean, cov, True) for mean, cov in zip(self.means, cycle(self.covariances))]

    def draw(self, counts: Array, rng: np.random.Generator) -> Floats:
        """So many rows from each component in turn."""
        used = counts.nonzero()[0]
        roots = self._replace(whiteners=self.whiteners if self.kind.tied else self.whiteners[used]).roots()
        draws, start = np.empty((counts.sum(), self.means.shape[1])), 0
        for mean, count, root in zip(self.means[used], counts[used].tolist(), cycle(roots)):
            part, start = draws[start : start + count], start + count
            if self.kind.diagonal:
                norm._draw((mean, root), None, rng, part)
            else:
                Affine(root, mean, None, 8).scores(Rows(norm._draw((0.0, 1.0), part.shape, rng)), part)
        return draws

    def scorer(self, weights: Floats, itemsize: int, marginalizes: bool = False) -> Scorer:
        parameters = self.means, self.whiteners, self.log_peaks(weights), self.kind.diagonal
        whole = gaussian_scorer(*parameters, itemsize)
        return Marginals(whole, *parameters) if marginalizes else whole


class Scatter(NamedTuple):
    """Each component's weight, and the mean and covariance of its rows."""

    masses: Floats
    means: Floats
    covariances: Floats


class GaussianFamily:
    def __init__(self, rows: AnyRows, kind: CovarianceType, ridge: Ridge, itemsize: int, marginalizes: bool) -> None:
        self.rows, self.kind, self.ridge, self.itemsize, self.marginalizes = rows, kind, ridge, itemsize, marginalizes
        # A tied covariance is that of all rows less that of the means, so it needs no scatter per step.
        self._by_difference = kind.tied and rows.n_features > 4 and not marginalizes

    def scorer(self, components: Gaussians, weights: Floats) -> Scorer:
        return components.scorer(weights, self.itemsize, self.marginalizes)

    def refit(self, components: Gaussians, scorer: Scorer, collect: Collect, hold: Hold) -> tuple[Floats, Gaussians]:
        if self._by_difference and hold.memory is None and hold.frozen.keys() <= {"weights"}:
            counts, means, _ = self._about(components.means, collect, diagonal=True)
            if (tied := self._tied_by_difference(counts, means)) is not None:
                return counts, tied
            self._by_difference = False
        fresh = self.scatter(components, scorer, collect)
        return fresh.masses, self.best_for(self.held(fresh, components, hold), components, hold)

    def scatter(self, old: Gaussians, scorer: Scorer, collect: Collect) -> Scatter:
        if not isinstance(scorer, Marginals):
            return self._about(old.means, collect, self.kind.diagonal)
        masses, shifts, white = self._about(np.zeros_like(old.means), collect, self.kind.diagonal, scorer)
        roots, origins = old.roots(), old.means.astype(f"f{self.itemsize}")
        if self.kind.diagonal:
            return Scatter(masses, origins + roots * shifts, roots**2 * white)
        with serial_blas(roots.shape[-1]):
            covariances = roots @ white @ roots.mT
            return Scatter(masses, origins + (roots @ shifts[..., None])[..., 0], (covariances + covariances.mT) / 2)

    def _about(self, centres: Floats, collect: Collect, diagonal: bool, marginals: Marginals | None = None) -> Scatter:
        """Sum about the old means, and again about the new ones if they moved too far for that."""
        for _ in range(3):
            arguments = centres, diagonal, self.itemsize
            moments = Moments(*arguments) if marginals is None else ExpectedMoments(*arguments, marginals)
            masses, centres, covariances, drift = moments.finish(collect(moments))
            if drift <= MOST_CANCELLATION[self.itemsize] / 10:
                break
        return Scatter(masses, centres, covariances)

    def held(self, scatter: Scatter, old: Gaussians, hold: Hold) -> Scatter:
        """Merged with the earlier rows, and taken about the means that are frozen."""
        if hold.memory is None and not hold.frozen:
            return scatter
        masses, means, covariances = scatter
        per_component = (-1,) + (1,) * (covariances.ndim - 1)
        if hold.memory is not None:
            masses = masses + hold.memory
            shares, moves = scatter.masses / np.where(masses > 0, masses, 1), means - old.means
            new, earlier = shares.reshape(per_component), self.ridge.removed_from(old.covariances)
            means = old.means + shares[:, None] * moves
            covariances = new * covariances + (1 - new) * (earlier + new * self.kind.outer(moves))
        if "means" in hold.frozen:
            kept = hold.keep("means", old.means, means.copy())
            means, covariances = kept, covariances + self.kind.outer(means - kept)
        return Scatter(masses, means, covariances)

    def best_for(self, scatter: Scatter, old: Gaussians, hold: Hold, name: str = "covariances") -> Gaussians:
        masses, means, covariances = scatter
        covariances = self.kind.pool(covariances, masses)
        # A component without mass stays out, whatever its shape.
        if not self.kind.tied and np.count_nonzero(masses) < len(masses):
            covariances[masses == 0] = covariances[masses.argmax()]
        for ridge in self.ridge.escalations():
            fitted = Gaussians.of(self.kind, means, hold.keep(name, old.covariances, ridge.added_to(covariances)))
            if all_finite(fitted.log_dets):
                return fitted
        which = "the components" if self.kind.tied else f"component {np.isfinite(fitted.log_dets).argmin()}"
        raise ValueError(
            f"The covariance of {which} is not positive definite: it has collapsed onto too few distinct rows, "
            "or its start is too far from the data. Lower n_components, raise reg_covar, or leave reg_covar='auto'."
        )

    @cached_property
    def _overall(self) -> tuple[Floats, Floats]:
        return mean_and_covariance(self.rows)

    def _tied_by_difference(self, counts: Floats, means: Floats) -> Gaussians | None:
        """None where the means are so far apart that the difference cancels."""
        mean, total = self._overall
        between = self.kind.square((means - mean).T * np.sqrt(counts / counts.sum()))
        tied = Gaussians.of(self.kind, means, self.ridge.added_to((total - between)[None]))
        # The trace of inv(within) @ between, which is NaN if the difference is not positive definite.
        cancellation = (self.kind.square(tied.whiteners[0].T) * between).sum()
        return tied if cancellation < MOST_CANCELLATION[self.itemsize] else None
