"""States that emit symbols or counts."""

from functools import cached_property

import numpy as np

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Floats
from probkern.hmm._baum_welch import Emissions
from probkern.hmm._sequences import Sequences
from probkern.hmm._symbols import Symbols
from probkern.mixture._count_mixtures import PoissonMixture
from probkern.mixture._counts import Multinomials, WeightedSums
from probkern.mixture._discrete_families import CategoricalFamily, PoissonFamily, RatioFamily, Tables
from probkern.mixture._em import FREE, Collect, Weighted, mixture_step
from probkern.mixture._fit import Problem, Recipe
from probkern.mixture._updates import log_of


class SymbolFamily(CategoricalFamily):
    def __init__(self, rows: Rows, marginalizes: bool, tables: Tables, concentrations: Floats) -> None:
        super().__init__(rows, marginalizes, 0, tables)
        self.extra = (concentrations - 1) * rows.weight_scale

    def scorer(self, components: Floats, weights: Floats) -> Scorer:
        return Symbols(super().scorer(components, weights), components)

    def totals(self, n_components: int, collect: Collect) -> tuple[Floats, Floats, Floats]:
        counts, successes, _ = super().totals(n_components, collect)
        successes = np.maximum(successes + self.extra[:n_components], 0)
        return counts, successes, successes.sum(axis=1, keepdims=True)


class RateFamily(PoissonFamily):
    """With a gamma prior, as earlier events in an earlier time."""

    def __init__(self, rows: Rows, marginalizes: bool, events: Floats, time: Floats) -> None:
        super().__init__(rows, marginalizes, 0)
        self.events, self.time = events * rows.weight_scale, time * rows.weight_scale

    def totals(self, n_components: int, collect: Collect) -> tuple[Floats, Floats, Floats]:
        counts, events, time = super().totals(n_components, collect)
        return counts, events + self.events[:n_components], time + self.time[:n_components]


def multinomial_scorer(p: Floats, weights: Floats) -> Scorer:
    return Multinomials(log_of(weights), log_of(p), None, False, 1000)


class MultinomialFamily(RatioFamily):
    parameter = "probabilities"

    def scorer(self, components: Floats, weights: Floats) -> Scorer:
        return multinomial_scorer(components, weights)

    def totals(self, n_components: int, collect: Collect) -> tuple[Floats, Floats, Floats]:
        sums = collect(WeightedSums(n_components, self.rows.n_features, 0, False, 8)).reshape(n_components, -1)
        return sums[:, 0], sums[:, 1:], sums[:, 1:].sum(axis=1, keepdims=True)


class RatioEmissions(Emissions[Floats]):
    family: RatioFamily

    def __init__(self, family: RatioFamily, shape: tuple[int, int], given: Floats | None) -> None:
        self.family, self.shape, self.given, self.is_given = family, shape, given, given is not None

    @cached_property
    def overall(self) -> Floats:
        uniform = np.full((1, self.shape[1]), 1 / self.shape[1])
        return mixture_step(self.family, Weighted(np.ones(1), uniform), labelled=False)[1].components

    def neutral(self) -> Floats:
        return self.overall.repeat(self.shape[0], axis=0) if self.given is None else self.given

    def imposed(self, components: Floats) -> Floats:
        return components if self.given is None else self.given

    def scattered(self, rng: np.random.Generator) -> Floats:
        masses = self.overall * rng.exponential(size=self.shape)
        return np.asarray(masses / masses.sum(axis=1, keepdims=True))

    def softened(self, components: Floats) -> Floats:
        return 0.999 * components + 0.001 * self.overall


class PoissonEmissions(RatioEmissions):
    def __init__(self, family: RatioFamily, shape: tuple[int, int], given: Floats | None, sequences: Sequences) -> None:
        super().__init__(family, shape, given)
        self.problem = Problem(sequences.rows.with_labels(sequences.states), shape[0], {}, FREE, family.marginalizes)

    def clustered(self, attempt: int, rng: np.random.Generator) -> Floats | None:
        if self.is_given or self.problem.rows.n_usable < self.shape[0]:
            return None
        recipe = Recipe("k-means++" if attempt % 2 else "kmeans", True, 20)
        return PoissonMixture()._new_fit(self.problem).start(recipe, rng).components

    def scattered(self, rng: np.random.Generator) -> Floats:
        return np.asarray(self.overall * rng.exponential(size=self.shape))
