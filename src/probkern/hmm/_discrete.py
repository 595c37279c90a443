"""Hidden Markov models of symbols and counts."""

import math
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._affine import Affine
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.arguments import Domain, integer_from
from probkern._core.faults import first_fault, largest_cell, require_cells
from probkern._core.types import Array, Floats, Seed, Table
from probkern.hmm._discrete_emissions import (
    MultinomialFamily,
    PoissonEmissions,
    RateFamily,
    RatioEmissions,
    SymbolFamily,
    multinomial_scorer,
)
from probkern.hmm._estimator import HiddenMarkovModel
from probkern.hmm._sequences import Sequences
from probkern.hmm._symbols import Symbols
from probkern.mixture._arguments import distributions, within
from probkern.mixture._count_mixtures import draw_cells
from probkern.mixture._discrete_families import Tables, poisson_scorer
from probkern.stats._class_draws import draw_classes
from probkern.stats._multinomial import multinomial
from probkern.stats._poisson import poisson

MOST_EMISSION_PROBABILITIES = 1 << 26


class ProbabilityHMM(HiddenMarkovModel[Floats]):
    """Each state has a distribution over symbols."""

    _letters: ClassVar = {"e": ("emissionprob_", "probabilities")}
    _model_attributes = ("startprob_", "transmat_", "emissionprob_")

    emissionprob_: Floats

    def _components(self, n_symbols: int | None = None) -> Floats:
        return distributions(self.emissionprob_, "emissionprob_", (self.n_components, n_symbols))

    def _count_values(self, components: Floats) -> int:
        return components.size - len(components)


class CategoricalHMM(ProbabilityHMM):
    """A hidden Markov model of symbols 0, 1, 2 and so on, with the interface of hmmlearn's.

    `emissionprob_` is (n_components, n_features), where `n_features` is the number of symbols. Unless it is given,
    it comes from `emissionprob_`, or in a fit from the largest symbol. The defaults are those of `GaussianHMM`.
    """

    _has_one_feature = True

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        *,
        emissionprob_prior: ArrayLike = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 1000,
        tol: float | str = "auto",
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        n_init: int | str = "auto",
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    @property
    def n_features(self) -> int | None:
        given: int | None = vars(self)["n_features"]
        if given is None and "emissionprob_" in vars(self):
            return int(np.atleast_1d(self.emissionprob_).shape[-1])
        return given

    @n_features.setter
    def n_features(self, value: int | None) -> None:
        vars(self)["n_features"] = value

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params() | {"n_features": vars(self)["n_features"]}

    def _sequences(self, X: Table, lengths: ArrayLike | None) -> Sequences:
        sequences = super()._sequences(X, lengths)
        if sequences.rows.n_features != 1:
            raise ValueError(
                f"X must be one column of symbols, but has {sequences.rows.n_features}. For one sequence, reshape it "
                "with X.reshape(-1, 1). For counts of each symbol, use MultinomialHMM."
            )
        return sequences

    def _components(self, n_symbols: int | None = None) -> Floats:
        return super()._components(n_symbols or vars(self)["n_features"])

    def _tables(self, n_symbols: int) -> Tables:
        def is_symbol(x: Floats) -> Array:
            return np.asarray((x >= 0) & (x < n_symbols) & (x == np.floor(x)))

        expected = f"a symbol from 0 to {n_symbols - 1}. For more symbols, set n_features."
        check = partial(require_cells, is_valid=is_symbol, missing_ok=self._marginalizes, expected=expected)
        return Tables([np.arange(float(n_symbols))], check)

    def _scorer_of(self, components: Floats) -> Scorer:
        general = self._tables(components.shape[1]).scorer(components, np.ones(len(components)), self._marginalizes)
        return Symbols(general, components)

    def _emissions_for(self, whole: Sequences, given: set[str], sequences: Sequences) -> RatioEmissions:
        start, n_symbols = self._components() if "e" in given else None, vars(self)["n_features"]
        if n_symbols is not None:
            integer_from(1).check("n_features", n_symbols)
        n_symbols = n_symbols or (int(max(0, largest_cell(whole.rows))) + 1 if start is None else start.shape[1])
        if int(n_symbols) * int(self.n_components) > MOST_EMISSION_PROBABILITIES:
            raise ValueError(f"{n_symbols} symbols are too many for a table. Number those that occur from 0 up.")
        shape = self.n_components, n_symbols
        concentrations = self._prior("emissionprob_prior", shape)
        family = SymbolFamily(sequences.rows, self._marginalizes, self._tables(n_symbols), concentrations)
        return RatioEmissions(family, shape, start)

    def _attributes(self, components: Floats) -> dict[str, Any]:
        return {"emissionprob_": components}

    def _emit(self, components: Floats, counts: Array, rng: np.random.Generator) -> Array:
        draws = [draw_classes(p, (n,), rng) for p, n in zip(components, counts, strict=True) if n]
        return np.concatenate(draws)[:, None]


class MultinomialHMM(ProbabilityHMM):
    """A hidden Markov model of rows that count how often each symbol came up, with the interface of hmmlearn's.

    `n_trials` is needed only to `sample`, and only if `fit` saw rows of different totals. If it is given, each row must
    add up to it. A missing row is all NaN. The defaults are those of `GaussianHMM`.
    """

    n_trials: Any

    def __init__(
        self,
        n_components: int = 1,
        n_trials: ArrayLike | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 1000,
        tol: float | str = "auto",
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        *,
        n_init: int | str = "auto",
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    def _sequences(self, X: Table, lengths: ArrayLike | None) -> Sequences:
        sequences = super()._sequences(X, lengths)
        rows = sequences.rows
        if self.n_trials is not None and rows.n_rows:
            totals, expected = _totals(rows), self._prior("n_trials", (rows.n_rows,))
            if (faulty := (totals != expected) & ~np.isnan(totals)).any():
                row = faulty.argmax()
                raise ValueError(f"Row {row} of X adds up to {totals[row]:g}, but n_trials is {expected[row]:g}.")
        if not self._marginalizes:
            return sequences
        if fault := first_fault(rows, lambda x: np.isnan(x) & ~np.isnan(x).all(axis=1, keepdims=True)):
            raise ValueError(f"X has NaN in {fault[0]}. A row of counts can be missing only as a whole.")
        return sequences._replace(rows=rows.filled(0))  # no trials are as likely in one state as in another

    def _scorer_of(self, components: Floats) -> Scorer:
        return multinomial_scorer(components, np.ones(len(components)))

    def _emissions_for(self, whole: Sequences, given: set[str], sequences: Sequences) -> RatioEmissions:
        shape = self.n_components, whole.rows.n_features
        start = self._components(shape[1]) if "e" in given else None
        return RatioEmissions(MultinomialFamily(sequences.rows, False, 0), shape, start)

    def _attributes(self, components: Floats) -> dict[str, Any]:
        return {"emissionprob_": components, "n_features": components.shape[1]}

    def _remembered(self, rows: Rows) -> dict[str, Any]:
        totals = _totals(rows)
        totals = totals[totals > 0]
        return {"_usual_trials": int(totals[0]) if len(totals) and (totals == totals[0]).all() else None}

    def _emit(self, components: Floats, counts: Array, rng: np.random.Generator) -> Array:
        n_trials: Any = vars(self).get("_usual_trials") if self.n_trials is None else self.n_trials
        Domain("one whole number, in order to sample", integer_from(0).contains).check("n_trials", n_trials)
        pairs = zip(components, counts, strict=True)
        return np.concatenate([multinomial.rvs(n_trials, p / p.sum(), size=n, rng=rng) for p, n in pairs if n])


def _totals(rows: Rows) -> Floats:
    return Affine(np.ones((1, rows.n_features)), np.zeros(1), None, 8).scores(rows, infinite_as_nan=True)[:, 0]


class PoissonHMM(HiddenMarkovModel[Floats]):
    """A hidden Markov model of counts, with the interface of hmmlearn's.

    `lambdas_` (n_components, n_features) has the mean counts. `lambdas_prior` and `lambdas_weight` count as that many
    earlier events in that many earlier steps. The defaults are those of `GaussianHMM`.
    """

    _letters: ClassVar = {"l": ("lambdas_", "rates")}
    _model_attributes = ("startprob_", "transmat_", "lambdas_")

    lambdas_: Floats

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        lambdas_prior: ArrayLike = 0.0,
        lambdas_weight: ArrayLike = 0.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 1000,
        tol: float | str = "auto",
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
        *,
        n_init: int | str = "auto",
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    def _components(self, n_features: int | None = None) -> Floats:
        return within(self.lambdas_, "lambdas_", (self.n_components, n_features), 0, math.inf)

    def _scorer_of(self, components: Floats) -> Scorer:
        return poisson_scorer(components, np.ones(len(components)), self._marginalizes)

    def _emissions_for(self, whole: Sequences, given: set[str], sequences: Sequences) -> PoissonEmissions:
        shape = int(self.n_components), whole.rows.n_features
        prior = self._prior("lambdas_prior", shape), self._prior("lambdas_weight", shape)
        start = self._components(shape[1]) if "l" in given else None
        return PoissonEmissions(RateFamily(sequences.rows, self._marginalizes, *prior), shape, start, sequences)

    def _attributes(self, components: Floats) -> dict[str, Any]:
        return {"lambdas_": components, "n_features": components.shape[1]}

    def _count_values(self, components: Floats) -> int:
        return components.size

    def _emit(self, components: Floats, counts: Array, rng: np.random.Generator) -> Array:
        return draw_cells(poisson, components, counts, rng)
