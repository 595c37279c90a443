"""Multivariate t components: Gaussians whose precision varies from row to row."""

from typing import NamedTuple, cast

import numpy as np

from probkern._core._moments import Accumulator, Moments
from probkern._core._scoring import Scorer
from probkern._core.types import Array, Floats
from probkern.mixture._em import Collect, Hold
from probkern.mixture._gaussian_family import GaussianFamily, Gaussians, Scatter
from probkern.mixture._students import StudentScorer, StudentSums
from probkern.stats._digamma import digamma_gap, log_gamma_excess, shape_with_gap
from probkern.stats._gaussians import gaussian_scorer
from probkern.stats._multivariate_t import MultivariateT

DF_RANGE = (0.1, 1000)  # of a fitted df


class Students(NamedTuple):
    gaussians: Gaussians
    df: Floats

    def distribution(self, k: int) -> MultivariateT:
        (_, means, shapes, _, _), df = self
        return MultivariateT(means[k], shapes[k % len(shapes)], df[k], True)

    def distributions(self) -> list[MultivariateT]:
        return list(map(self.distribution, range(len(self.df))))

    def draw(self, counts: Array, rng: np.random.Generator) -> Floats:
        """So many rows from each component in turn."""
        parts = [self.distribution(k).rvs(n, rng=rng).reshape(n, -1) for k, n in enumerate(counts.tolist()) if n]
        return np.concatenate(parts)

    def scorer(self, weights: Floats, itemsize: int, marginalizes: bool = False) -> StudentScorer:
        kind, means, _, whiteners, _ = self.gaussians
        if marginalizes:
            distances = self.gaussians.scorer(weights, itemsize, True)
        else:
            distances = gaussian_scorer(means, whiteners, np.zeros(len(means)), kind.diagonal, itemsize)
        shapes, steps = self.df[:, None] / 2, np.arange(means.shape[1] + 1) / 2
        gains, gaps = log_gamma_excess(shapes, steps), digamma_gap(shapes + steps)
        return StudentScorer(distances, self.df, self.gaussians.log_peaks(weights), gains, gaps)


class StudentFamily:
    """Where a shape is its component's own and free, the latent precisions get a free scale too.

    That is parameter expansion: each step still climbs, and far fewer are needed.
    """

    def __init__(self, gaussian: GaussianFamily) -> None:
        self.gaussian, self.rows = gaussian, gaussian.rows

    def scorer(self, components: Students, weights: Floats) -> Scorer:
        return components.scorer(weights, self.gaussian.itemsize, self.gaussian.marginalizes)

    def refit(self, components: Students, scorer: Scorer, collect: Collect, hold: Hold) -> tuple[Floats, Students]:
        (old, old_df), students = components, cast(StudentScorer, scorer)
        sums = np.empty((len(old_df), 2))

        def collect_moments(moments: Accumulator) -> Floats:
            statistics = collect(StudentSums(students, cast(Moments, moments)))
            sums[:] = statistics[: sums.size].reshape(-1, 2)
            return statistics[sums.size :]

        masses, means, shapes = self.gaussian.held(
            self.gaussian.scatter(old, students.gaussians, collect_moments), old, hold
        )
        counts, spreads = sums.T
        if hold.memory is not None:
            counts, spreads = counts + hold.memory, spreads + hold.memory * digamma_gap(old_df / 2)
        alive, totals = masses > 0, np.where(masses > 0, counts, 1)
        scales = np.where(alive, masses / totals, 1)
        expansions = hold.keep("shapes", np.ones_like(scales), np.ones_like(scales) if old.kind.tied else scales.copy())
        shapes = (shapes.T * (scales / expansions)).T
        gaussians = self.gaussian.best_for(Scatter(counts, means, shapes.copy()), old, hold, "shapes")

        gaps, df = spreads / totals - (expansions - 1 - np.log(expansions)), old_df.copy()
        for k in np.flatnonzero(alive & ~hold.frozen.get("df", ~alive)):
            low, high = min(DF_RANGE[0], df[k]), max(DF_RANGE[1], df[k])
            df[k] = min(max(2 * shape_with_gap(max(gaps[k], 0.5 / high)), low), high)
        return sums[:, 0], Students(gaussians, df)
