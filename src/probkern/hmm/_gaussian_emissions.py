"""States that emit a Gaussian or a mixture of them, with hmmlearn's conjugate priors."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from probkern._core._moments import Accumulator
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.blocks import AnyRows
from probkern._core.climbing import Run, Stop
from probkern._core.estimator import require_rows
from probkern._core.types import Array, Floats
from probkern.cluster._centres import Centres
from probkern.cluster._costs import Space
from probkern.cluster._seeding import kmeans_plus_plus
from probkern.hmm._baum_welch import Emissions, Hidden
from probkern.hmm._emitting import Grouped, GroupedSums
from probkern.hmm._sequences import Sequences
from probkern.mixture._covariance_types import CovarianceType
from probkern.mixture._elliptical_fit import GaussianFit
from probkern.mixture._em import FREE, Collect, Hold, Weighted
from probkern.mixture._fit import Problem
from probkern.mixture._gaussian_family import GaussianFamily, Gaussians, Scatter
from probkern.mixture._ridge import Ridge
from probkern.mixture._updates import posterior_mode

ONE_MEMBER = np.ones((1, 1))


class Prior(NamedTuple):
    """Pseudo-observations. A group is a run of components that share their covariance."""

    means: Floats  # (n_components, n_features)
    mean_weights: Floats  # (n_components,)
    scatters: Floats  # a stack, by group
    scatter_weights: Floats  # (n_groups,)
    wants_ridge: bool


class PriorFamily(GaussianFamily):
    def __init__(self, rows: AnyRows, kind: CovarianceType, ridge: Ridge, marginalizes: bool, prior: Prior) -> None:
        super().__init__(rows, kind, ridge, 8, marginalizes)
        self.prior, self._by_difference = prior, False

    def held(self, scatter: Scatter, old: Gaussians, hold: Hold) -> Scatter:
        (counts, means, covariances), prior, scale = scatter, self.prior, self.rows.weight_scale
        masses, moves = counts + prior.mean_weights * scale, prior.means - means
        shares = np.divide(counts, masses, out=np.ones_like(counts), where=masses > 0)
        covariances = _times(shares, covariances + _times(1 - shares, self.kind.outer(moves)))
        _, means, covariances = super().held(Scatter(masses, means + _times(1 - shares, moves), covariances), old, hold)

        n_groups = len(prior.scatters)
        scatters = _times(masses, covariances).reshape(n_groups, -1, *covariances.shape[1:]).sum(axis=1)
        totals = np.maximum(counts.reshape(n_groups, -1).sum(axis=1) + prior.scatter_weights * scale, 0)
        pooled = _times(1 / np.where(totals > 0, totals, np.inf), scatters + prior.scatters * scale)
        size = len(counts) // n_groups
        return Scatter(totals.repeat(size), means, pooled.repeat(size, axis=0))

    def best_for(self, scatter: Scatter, old: Gaussians, hold: Hold, name: str = "covariances") -> Gaussians:
        try:
            return super().best_for(scatter, old, hold, name)
        except ValueError as error:  # it names the mixtures' argument
            advice = "Lower n_components, or leave covars_prior and covars_weight at their defaults."
            raise ValueError(f"{str(error).partition(' Lower n_components')[0]} {advice}") from None


def _times(factors: Floats, stack: Floats) -> Floats:
    return np.asarray((stack.T * factors).T, order="C")


class Mixtures(NamedTuple):
    weights: Floats  # (n_states, n_mix)
    gaussians: Gaussians  # state after state

    def scorer(self, marginalizes: bool) -> Grouped:
        return Grouped(self.gaussians.scorer(self.weights.ravel(), 8, marginalizes), self.weights.shape[1])


class MixturesFamily:
    def __init__(self, members: GaussianFamily, concentrations: Floats) -> None:
        self.members, self.rows, self.concentrations = members, members.rows, concentrations

    def scorer(self, components: Mixtures, weights: Floats) -> Scorer:
        return components.scorer(self.members.marginalizes)

    def refit(self, components: Mixtures, scorer: Scorer, collect: Collect, hold: Hold) -> tuple[Floats, Mixtures]:
        groups, (old, gaussians) = cast(Grouped, scorer), components

        def collect_members(accumulator: Accumulator) -> Floats:
            return collect(GroupedSums(groups, accumulator))

        counts, gaussians = self.members.refit(gaussians, groups.members, collect_members, hold)
        counts = counts.reshape(old.shape)
        weights = posterior_mode(old, counts, self.concentrations, self.rows.weight_scale)
        return counts.sum(axis=1), Mixtures(hold.keep("weights", old, weights), gaussians)


class GaussianStates:
    """What both kinds of emission share. A mixture's fit of the same rows gives the scales, starts and ridge."""

    def __init__(
        self,
        sequences: Sequences,
        n_states: int,
        kind: CovarianceType,
        given: dict[str, Floats],
        prior: Prior | None,
        marginalizes: bool,
        widening: float,
        concentrations: Floats = ONE_MEMBER,
    ) -> None:
        self.kind, self.given, self.prior, self.widening = kind, given, prior, widening
        self.is_given, self.n_states = "means" in given, n_states
        own = {name: value for name, value in given.items() if name == "means" and len(value) == n_states}
        self.fit = GaussianFit(
            Problem(sequences.rows.with_labels(sequences.states), n_states, own, FREE, marginalizes), kind, "auto"
        )
        self.concentrations = concentrations  # of the prior on a mixture's weights
        self.set_family()

    def members(self) -> GaussianFamily:
        rows, ridge = self.fit.rows, self.fit.ridge
        if self.prior is None:
            return GaussianFamily(rows, self.kind, ridge, 8, self.fit.has_gaps)
        ridge = ridge if self.prior.wants_ridge else Ridge(np.zeros(rows.n_features))
        return PriorFamily(rows, self.kind, ridge, self.fit.has_gaps, self.prior)

    def overall(self) -> Gaussians:
        means, variances, _ = self.fit.columns
        return self.fit.alike(np.array([means] * self.n_states), variances + self.fit.ridge.absolute).components

    def by_clusters(self, attempt: int, rng: np.random.Generator) -> Gaussians:
        if {"means", "covariances"} <= self.given.keys():
            return self.overall()
        require_rows(self.fit.rows, self.n_states, f"n_components={self.n_states}")
        recipes = self.fit.short_recipes("kmeans")
        return self.fit.start(recipes[attempt % len(recipes)], rng).components

    def with_given(self, gaussians: Gaussians) -> Gaussians:
        widened = Ridge(np.full(gaussians.means.shape[1], self.widening)).added_to(gaussians.covariances)
        return Gaussians.of(self.kind, self.given.get("means", gaussians.means), self.given.get("covariances", widened))

    def as_mixture(self, model: Hidden[Any]) -> Weighted[Gaussians]:
        shares = np.ones(self.n_states) if model.occupancy is None else model.occupancy
        return Weighted((shares[:, None] * getattr(model.components, "weights", 1)).ravel(), model.components.gaussians)

    @property
    def has_ridge(self) -> bool:
        return self.prior is None or self.prior.wants_ridge

    def count_collapses(self, model: Hidden[Any]) -> float:
        return float(self.fit.collapses(self.as_mixture(model)).sum()) if self.has_ridge else 0

    def defects(self, model: Hidden[Any]) -> Iterator[str]:
        for defect in self.fit.defects(self.as_mixture(model)) if self.has_ridge else ():
            yield defect.replace("reg_covar", "covars_prior")

    def loosen(self, model: Hidden[Any]) -> bool:
        if is_looser := self.has_ridge and self.fit.loosen(self.as_mixture(model)):
            self.set_family()
        return is_looser

    def set_family(self) -> None:
        raise NotImplementedError


class GaussianEmissions(GaussianStates, Emissions[Gaussians]):
    def set_family(self) -> None:
        self.family = self.members()

    def neutral(self) -> Gaussians:
        return self.overall()

    def clustered(self, attempt: int, rng: np.random.Generator) -> Gaussians:
        return self.by_clusters(attempt, rng)

    def imposed(self, components: Gaussians) -> Gaussians:
        return self.with_given(components)


class MixtureEmissions(GaussianStates, Emissions[Mixtures]):
    def set_family(self) -> None:
        self.family = MixturesFamily(self.members(), self.concentrations)

    def neutral(self) -> Mixtures:
        return self._split(self.overall(), np.random.default_rng(0))

    def clustered(self, attempt: int, rng: np.random.Generator) -> Mixtures:
        n_members = self.concentrations.size
        if self.is_given or attempt % 3 == 2 or self.fit.rows.labels_in_use or self.fit.rows.n_usable < n_members:
            return self._split(self.overall() if self.is_given else self.by_clusters(attempt // 3, rng), rng)
        fit = copy.copy(self.fit)
        fit.n_components, fit.given = n_members, {}
        recipes = fit.short_recipes("kmeans")
        run = Run(fit.start(recipes[attempt % len(recipes)], rng))
        run.climb(fit.step, Stop(1e-3, 10))
        weights, gaussians = run.model
        (labels,) = fit.rows.map(fit.family.scorer(gaussians, weights).labels, False)
        groups = _group_by_neighbours(labels, self.n_states, self.concentrations.shape[1], rng)
        shares, members = weights[groups] + 0.01 / n_members, groups.ravel()
        gaussians = Gaussians.of(self.kind, gaussians.means[members], gaussians.covariances[members])
        return Mixtures(shares / shares.sum(axis=1, keepdims=True), gaussians)

    def imposed(self, components: Mixtures) -> Mixtures:
        return Mixtures(self.given.get("weights", components.weights), self.with_given(components.gaussians))

    def _split(self, states: Gaussians, rng: np.random.Generator) -> Mixtures:
        """Each state's Gaussian into several, about a standard deviation apart."""
        n_mix, roots = self.concentrations.shape[1], states.roots()
        offsets = rng.normal(size=(n_mix, states.means.shape[1]))
        offsets = (offsets - offsets.mean(axis=0)) / (offsets.std(axis=0) + 1e-300) / np.sqrt(2 * offsets.shape[1])
        moves = roots[:, None] * offsets if self.kind.diagonal else np.einsum("kij,mj->kmi", roots, offsets)
        means = (states.means[:, None] + moves).reshape(-1, offsets.shape[1])
        gaussians = Gaussians.of(self.kind, means, states.covariances.repeat(n_mix, axis=0))
        return Mixtures(np.full(self.concentrations.shape, 1 / n_mix), gaussians)


def _group_by_neighbours(labels: Array, n_states: int, n_mix: int, rng: np.random.Generator) -> Array:
    """Clusters (n_states, n_mix). Those of one state are alike in what comes before and after them."""
    from scipy.optimize import linear_sum_assignment

    n = n_states * n_mix
    pairs = np.bincount(labels[:-1].clip(0) * n + labels[1:].clip(0), minlength=n * n).reshape(n, n) + 1e-3
    profiles = np.sqrt(np.hstack([each / each.sum(axis=1, keepdims=True) for each in (pairs, pairs.T)]))
    centres = kmeans_plus_plus(Space(Rows(profiles), 8), n_states, rng)
    for _ in range(5):  # K-means with clusters of equal size
        costs = -Centres(centres, None, 8).scores(Rows(profiles))
        groups = linear_sum_assignment(costs.T.repeat(n_mix, axis=0))[1].reshape(n_states, n_mix)
        centres = profiles[groups].mean(axis=1)
    return groups
