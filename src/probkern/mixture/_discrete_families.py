"""Components over bits, counts and categories. Their parameters are one matrix, with a row per component."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.blocks import AnyRows
from probkern._core.types import Floats
from probkern.mixture._counts import Bits, Counts, LargePoissons, LogLinear, WeightedSums
from probkern.mixture._em import Collect, Hold
from probkern.mixture._tables import Layout, TableCounts, TableScorer
from probkern.mixture._updates import best_ratios, kept_within, log_of
from probkern.stats._formulas import extremes

LARGE_RATE = 3e4  # up to here, the plain log mass of a count is good to 1e-10


class RatioFamily:
    """Each parameter's best value is its weighted successes over its weighted trials.

    A fitted one stays above `floor`, so that a new row is never impossible. One that starts at 0 stays there.
    The constructor checks the rows, so that the steps need not.
    """

    parameter: ClassVar[str]

    def __init__(self, rows: AnyRows, marginalizes: bool, floor: float) -> None:
        self.rows, self.marginalizes, self.floor = rows, marginalizes, floor

    def scorer(self, components: Floats, weights: Floats) -> Scorer:
        raise NotImplementedError

    def totals(self, n_components: int, collect: Collect) -> tuple[Floats, Floats, Floats]:
        """Each component's weight, and each parameter's successes and trials."""
        raise NotImplementedError

    def bounded(self, new: Floats, old: Floats, floor: float) -> Floats:
        return kept_within(new, old, floor, np.inf)

    def refit(self, components: Floats, scorer: Scorer, collect: Collect, hold: Hold) -> tuple[Floats, Floats]:
        counts, successes, trials = self.totals(len(components), collect)
        if hold.memory is not None:
            successes, trials = successes + hold.memory[:, None] * components, trials + hold.memory[:, None]
        best = best_ratios(successes, trials, components)
        return counts, hold.keep(self.parameter, components, self.bounded(best, components, self.floor))


class BatchFamily:
    """A family for one batch of a stream, whose E step takes each chance to be at least `least`.

    What the rows so far never showed is rare, not impossible. At the floor, EM would need many steps to revive it.
    """

    def __init__(self, family: RatioFamily, least: float) -> None:
        self.family, self.rows, self.refit, self.least = family, family.rows, family.refit, least

    def scorer(self, components: Floats, weights: Floats) -> Scorer:
        return self.family.scorer(self.family.bounded(components, components, self.least), weights)


def bernoulli_scorer(
    p: Floats, weights: Floats, itemsize: int, marginalizes: bool, kind: type[LogLinear] = Bits
) -> Scorer:
    has_ones = extremes(p.ravel())[1] >= 1
    ones, zeros = log_of(p), np.log1p(-p, where=p < 1, out=np.full(p.shape, -np.inf)) if has_ones else np.log1p(-p)
    if marginalizes or has_ones:
        return kind(log_of(weights), ones, zeros, 1, marginalizes, itemsize)
    return kind(log_of(weights) + zeros.sum(axis=1), ones - zeros, None, 1, False, itemsize)


class BernoulliFamily(RatioFamily):
    parameter = "probabilities"

    def __init__(self, rows: AnyRows, marginalizes: bool, floor: float) -> None:
        super().__init__(rows, marginalizes, floor)
        coins = bernoulli_scorer(np.full((1, rows.n_features), 0.5), np.ones(1), rows.itemsize, marginalizes)
        rows.sum(coins.total, True)

    def scorer(self, components: Floats, weights: Floats) -> Scorer:
        return bernoulli_scorer(components, weights, self.rows.itemsize, self.marginalizes, LogLinear)

    def totals(self, n_components: int, collect: Collect) -> tuple[Floats, Floats, Floats]:
        d = self.rows.n_features
        sums = collect(WeightedSums(n_components, d, 1, self.marginalizes, self.rows.itemsize)).reshape(
            n_components, -1
        )
        ones = sums[:, 1 : 1 + d]
        return sums[:, 0], ones, ones + sums[:, 1 + d :] if self.marginalizes else sums[:, :1]

    def bounded(self, new: Floats, old: Floats, floor: float) -> Floats:
        return kept_within(new, old, floor, 1 - floor)


def _poisson_terms(rates: Floats, constants: Floats, marginalizes: bool) -> tuple[Floats, Floats, Floats | None]:
    return (constants, log_of(rates), -rates) if marginalizes else (constants - rates.sum(axis=1), log_of(rates), None)


def poisson_scorer(rates: Floats, weights: Floats, marginalizes: bool) -> Scorer:
    if rates.max() > LARGE_RATE:
        return LargePoissons(log_of(weights), rates, marginalizes)
    return Counts(*_poisson_terms(rates, log_of(weights), marginalizes), marginalizes, rates.max())


class PoissonFamily(RatioFamily):
    parameter = "rates"

    def __init__(self, rows: AnyRows, marginalizes: bool, floor: float) -> None:
        super().__init__(rows, marginalizes, floor)
        # The factorials are the same in each step. Summing them once checks the rows too.
        zeros = np.zeros((1, rows.n_features))
        factorials = Counts(np.zeros(1), zeros, zeros if marginalizes else None, marginalizes, 2000)
        self._shared = rows.sum(factorials.total, True) / rows.total_weight

    def scorer(self, components: Floats, weights: Floats) -> Scorer:
        if extremes(components.ravel())[1] > LARGE_RATE:
            return poisson_scorer(components, weights, self.marginalizes)
        terms = _poisson_terms(components, log_of(weights) + self._shared, self.marginalizes)
        return LogLinear(*terms, 0, self.marginalizes, 8)

    def totals(self, n_components: int, collect: Collect) -> tuple[Floats, Floats, Floats]:
        d = self.rows.n_features
        sums = collect(WeightedSums(n_components, d, 0, self.marginalizes, 8)).reshape(n_components, -1)
        return sums[:, 0], sums[:, 1 : 1 + d], sums[:, 1 + d :] if self.marginalizes else sums[:, :1]


class Tables:
    """The layout of a matrix (n_components, n_categories) that holds a distribution per column, end to end."""

    def __init__(self, values: list[Floats], check: Callable[[Rows], None], skips_unknown: bool = False) -> None:
        """`values` are the whole numbers that stand for each column's categories. `check` names a bad cell."""
        self.values, self.layout, self.check, self.skips_unknown = values, Layout(values), check, skips_unknown
        self.sizes = np.array([len(each) for each in values])
        self.starts = self.sizes.cumsum() - self.sizes

    def scorer(self, p: Floats, weights: Floats, marginalizes: bool) -> Scorer:
        return TableScorer(self.layout, log_of(weights), log_of(p), marginalizes, self.skips_unknown, self.check)

    def column_sums(self, matrix: Floats) -> Floats:
        """For each entry, the sum over its column's categories."""
        return np.add.reduceat(matrix, self.starts, axis=1).repeat(self.sizes, axis=1)


class CategoricalFamily(RatioFamily):
    parameter = "probabilities"

    def __init__(self, rows: AnyRows, marginalizes: bool, floor: float, tables: Tables) -> None:
        super().__init__(rows, marginalizes, floor)
        self.tables = tables
        rows.sum(self.scorer(np.ones((1, tables.sizes.sum())), np.ones(1)).total, True)

    def scorer(self, components: Floats, weights: Floats) -> Scorer:
        return self.tables.scorer(components, weights, self.marginalizes)

    def totals(self, n_components: int, collect: Collect) -> tuple[Floats, Floats, Floats]:
        accumulator = TableCounts(self.tables.layout, n_components)
        counts, successes = accumulator.finish(collect(accumulator))
        return counts, successes, self.tables.column_sums(successes)
