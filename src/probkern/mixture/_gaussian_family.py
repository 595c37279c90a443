"""Gaussian components: how they score, and their M step."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from probkern._core._moments import Moments
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.summary import mean_and_covariance
from probkern._core.types import Floats
from probkern.mixture._covariance_types import CovarianceType
from probkern.mixture._em import Collect
from probkern.mixture._ridge import Ridge
from probkern.stats._gaussians import gaussian_scorer

LOG_2PI = math.log(2 * math.pi)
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

    def scorer(self, weights: Floats, itemsize: int) -> Scorer:
        log_weights = np.log(weights, where=weights > 0, out=np.full(len(weights), -np.inf))
        constants = log_weights - 0.5 * (self.log_dets + self.means.shape[1] * LOG_2PI)
        return gaussian_scorer(self.means, self.whiteners, constants, self.kind.diagonal, itemsize)


class GaussianFamily:
    def __init__(self, rows: Rows, kind: CovarianceType, ridge: Ridge, itemsize: int) -> None:
        self.rows, self.kind, self.ridge, self.itemsize = rows, kind, ridge, itemsize
        # A tied covariance is that of all rows less that of the means, so it needs no scatter per step.
        self._overall = mean_and_covariance(rows) if kind.tied and rows.n_features > 4 else None

    def scorer(self, components: Gaussians, weights: Floats) -> Scorer:
        return components.scorer(weights, self.itemsize)

    def refit(self, components: Gaussians, collect: Collect) -> tuple[Floats, Gaussians]:
        if self._overall is not None:
            counts, means, _ = self._moments(components.means, collect, diagonal=True)
            if (tied := self._tied_by_difference(counts, means, *self._overall)) is not None:
                return counts, tied
            self._overall = None
        counts, means, covariances = self._moments(components.means, collect, self.kind.diagonal)
        covariances = self.kind.pool(covariances, counts)
        if not self.kind.tied and not counts.all():  # such a component stays out, whatever its shape
            covariances[counts == 0] = covariances[counts.argmax()]
        return counts, self._regularized(means, covariances)

    def _moments(self, centres: Floats, collect: Collect, diagonal: bool) -> tuple[Floats, Floats, Floats]:
        """Sum about the old means, and again about the new ones if they moved too far for that."""
        for _ in range(3):
            moments = Moments(centres, diagonal, self.itemsize)
            counts, centres, covariances, drift = moments.finish(collect(moments))
            if drift <= MOST_CANCELLATION[self.itemsize] / 10:
                break
        return counts, centres, covariances

    def _tied_by_difference(self, counts: Floats, means: Floats, mean: Floats, total: Floats) -> Gaussians | None:
        """None where the means are so far apart that the difference cancels."""
        offsets = means - mean
        between = self.kind.square(offsets.T * np.sqrt(counts / counts.sum()))
        tied = Gaussians.of(self.kind, means, self.ridge.added_to((total - between)[None]))
        # The trace of inv(within) @ between, which is NaN if the difference is not positive definite.
        cancellation = (self.kind.square(tied.whiteners[0].T) * between).sum()
        return tied if cancellation < MOST_CANCELLATION[self.itemsize] else None

    def _regularized(self, means: Floats, covariances: Floats) -> Gaussians:
        for ridge in self.ridge.escalations():
            fitted = Gaussians.of(self.kind, means, ridge.added_to(covariances))
            if math.isfinite(fitted.log_dets.sum()):
                return fitted
        which = "the components" if self.kind.tied else f"component {np.isfinite(fitted.log_dets).argmin()}"
        raise ValueError(
            f"The covariance of {which} is not positive definite: it has collapsed onto too few distinct rows, "
            "or its start is too far from the data. Lower n_components, raise reg_covar, or leave reg_covar='auto'."
        )
