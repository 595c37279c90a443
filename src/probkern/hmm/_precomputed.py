"""The recursions on a caller's own log likelihoods."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.types import Array, Floats, Seed
from probkern.hmm._baum_welch import Emissions
from probkern.hmm._emitting import Given
from probkern.hmm._estimator import HiddenMarkovModel
from probkern.hmm._sequences import Sequences
from probkern.mixture._em import Collect, Hold


class GivenEmissions(Emissions[None]):
    """Its own family too, with nothing to fit."""

    is_given = True

    def __init__(self, rows: Rows, scorer: Scorer) -> None:
        self.rows, self.family, self._scorer = rows, self, scorer

    def scorer(self, components: None, weights: Floats) -> Scorer:
        return self._scorer

    def refit(self, components: None, scorer: Scorer, collect: Collect, hold: Hold) -> tuple[Floats, None]:
        return np.ones(scorer.n_components), None

    def neutral(self) -> None:
        return None

    def imposed(self, components: None) -> None:
        return None


class PrecomputedHMM(HiddenMarkovModel[None]):
    """A hidden Markov model for emissions of your own: X[t, j] is the log likelihood of step t in state j.

    It has the methods of the other models, but for `sample`. `fit` learns the chain alone.
    """

    _letters, _model_attributes = {}, ("startprob_", "transmat_")

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 1000,
        tol: float | str = "auto",
        verbose: bool = False,
        params: str = "st",
        init_params: str = "st",
        implementation: str = "log",
        *,
        n_init: int | str = "auto",
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    def _components(self) -> None:
        return None

    def _scorer_of(self, components: None) -> Scorer:
        return Given(self.n_components, self._marginalizes)

    def _valid_rows(self, rows: Rows) -> Array:
        """A log likelihood may be -inf."""
        self._check_width(rows)
        return np.asarray(~np.isnan(self._scorer_of(None).log_totals(rows, False)))

    def _require_valid(self, rows: Rows) -> None:
        self._scorer_of(None).require_valid(rows)

    def _check_width(self, rows: Rows) -> None:
        if rows.n_features != self.n_components:
            raise ValueError(f"X has {rows.n_features} columns, but n_components={self.n_components} need one each.")

    def _emissions_for(self, whole: Sequences, given: set[str], sequences: Sequences) -> GivenEmissions:
        self._check_width(whole.rows)
        return GivenEmissions(sequences.rows, self._scorer_of(None))

    def _attributes(self, components: None) -> dict[str, Any]:
        return {}

    def _count_values(self, components: None) -> int:
        return 0

    def _emit(self, components: None, counts: Array, rng: np.random.Generator) -> Array:
        raise TypeError("PrecomputedHMM does not know what its states emit. For states alone, use MarkovChain.rvs.")
