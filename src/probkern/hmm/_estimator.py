"""What every hidden Markov model does, whatever its states emit."""

import math
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probkern._core._arrays import broadcast
from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.arguments import AUTO, BOOLEAN, N_INIT, Domain, integer_between, integer_from, one_of
from probkern._core.climbing import Run, Stop, best_run
from probkern._core.errors import NotFittedError, compatible, warn
from probkern._core.estimator import Estimator, require_rows
from probkern._core.faults import finite_rows, require_finite
from probkern._core.intake import real_array
from probkern._core.output import deliver_labels, in_precision_of, output_for
from probkern._core.progress import tracked
from probkern._core.randomness import generator
from probkern._core.types import Array, Floats, Out, Seed, Table
from probkern.hmm._baum_welch import BaumWelch, ChainSettings, Emissions, Hidden
from probkern.hmm._chain import Transitions
from probkern.hmm._filtered import logs_of_previous, with_last_logs
from probkern.hmm._inference import Inference
from probkern.hmm._paths import ungrouped
from probkern.hmm._sequences import Sequences, as_sequences
from probkern.markov._alias import AliasTables
from probkern.markov._drawing import alias_tables, walk
from probkern.markov._long_run import limit_from
from probkern.markov._powers import product, trajectories
from probkern.mixture._arguments import checked_labels, distributions, within
from probkern.mixture._em import Hold, with_labels
from probkern.mixture._updates import log_of
from probkern.special import logsumexp

MOST_STATES = 4096
ALGORITHMS = one_of("viterbi", "map")
LETTERS = Domain("a string of letters", lambda x: isinstance(x, str | list | tuple | set))


@dataclass
class ConvergenceMonitor:
    """How the last fit went. `history` has the log likelihood before each of the `iter` updates."""

    tol: float | str
    n_iter: int
    verbose: bool
    history: deque[float]
    converged: bool

    @property
    def iter(self) -> int:
        return len(self.history)


class HiddenMarkovModel[Components](Estimator):
    _estimator_kind = "density_estimator"
    _nan_policies = one_of("raise", "propagate", "marginalize")
    # For each letter of `params` beyond "s" and "t", the attribute and the family's name for it.
    _letters: ClassVar[dict[str, tuple[str, str]]]
    _has_one_feature: ClassVar[bool] = False
    _domains: ClassVar[dict[str, Domain]] = {
        "n_components": integer_between(1, MOST_STATES),
        "algorithm": ALGORITHMS,
        "n_iter": integer_from(0),
        "tol": AUTO | Domain("a number", lambda x: isinstance(x, Real) and not math.isnan(x)),
        "verbose": BOOLEAN | integer_from(0),
        "params": LETTERS,
        "init_params": LETTERS,
        "implementation": one_of("log", "scaling"),
        "n_init": N_INIT,
    }

    n_components: int
    startprob_prior: ArrayLike
    transmat_prior: ArrayLike
    algorithm: str
    random_state: Seed
    n_iter: int
    tol: float | str
    verbose: bool
    params: str
    init_params: str
    n_init: int | str
    rng: Seed

    startprob_: Floats
    transmat_: Floats
    monitor_: ConvergenceMonitor

    # ---- For each kind of emission to fill in ----

    def _components(self) -> Components:
        """From attributes that a caller may have assigned."""
        raise NotImplementedError

    def _scorer_of(self, components: Components) -> Scorer:
        raise NotImplementedError

    def _emissions_for(self, whole: Sequences, given: set[str], sequences: Sequences) -> Emissions[Components]:
        """For `whole` or a sample of it. `given` has the letters whose attributes are the start."""
        raise NotImplementedError

    def _attributes(self, components: Components) -> dict[str, Any]:
        raise NotImplementedError

    def _count_values(self, components: Components) -> int:
        raise NotImplementedError

    def _emit(self, components: Components, counts: Array, rng: np.random.Generator) -> Array:
        """Draws, grouped by state."""
        raise NotImplementedError

    def _auto_tol(self, rows: Rows) -> float:
        return 1e-9 if rows.n_rows <= 10_000 else 1e-8

    def _remembered(self, rows: Rows) -> dict[str, Any]:
        return {}

    def _valid_rows(self, rows: Rows) -> Array:
        return finite_rows(rows)

    def _require_valid(self, rows: Rows) -> None:
        require_finite(rows, missing_ok=self._marginalizes)

    def _sequences(self, X: Table, lengths: ArrayLike | None) -> Sequences:
        return as_sequences(X, lengths, self._has_one_feature)

    # ---- Parameters ----

    def _require_fitted(self) -> None:
        if unset := [name.lstrip("_") for name in self._model_attributes if name not in vars(self)]:
            raise compatible(NotFittedError)(
                f"This {type(self).__name__} is not fitted yet. Call fit first, or set {' and '.join(unset)}."
            )

    def _chain_part(self, name: str) -> Floats:
        self._domains["n_components"].check("n_components", self.n_components)
        return distributions(getattr(self, name), name, (self.n_components,) * (1 + (name == "transmat_")))

    def _build_scorer(self, itemsize: int) -> Scorer:
        return self._scorer_of(self._components())

    def _inference(self, X: Table, lengths: ArrayLike | None) -> Inference:
        scorer, sequences = self._scorer(8), self._sequences(X, lengths)
        self._check_columns(sequences.rows, scorer)
        transitions, initial = self._derived("chain", self._chain_in_logs)
        return Inference(scorer, transitions, initial, sequences, self._refuses_nonfinite())

    def _chain_in_logs(self) -> tuple[Transitions, Floats]:
        return Transitions(self._chain_part("transmat_")), log_of(self._chain_part("startprob_"))[None]

    def get_stationary_distribution(self) -> Floats:
        """The long-run share of time in each state. Where that depends on the first state, it is from `startprob_`."""
        self._require_fitted()
        return limit_from(self._chain_part("startprob_"), self._chain_part("transmat_"))

    # ---- Fitting ----

    @tracked
    def fit(
        self,
        X: Table,
        lengths: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        states: ArrayLike | None = None,
    ) -> Self:
        """Fit by Baum-Welch. A sequence of weight w counts as w copies of it.

        `states` gives the state of each step for which it is known, and -1 or NaN for the others.
        """
        sequences = self._training_sequences(X, lengths, sample_weight, states)
        fit, rows = self._baum_welch(sequences), sequences.rows
        n_steps = rows.total_weight / rows.weight_scale
        tol = self._auto_tol(rows) if isinstance(self.tol, str) else self.tol / n_steps
        stop = Stop(tol, self.n_iter, on_fall=True)

        def climbed() -> Iterator[Run[Hidden[Components]]]:
            for run in fit.runs(self.n_init, stop, generator(self.rng, self.random_state)):
                run.climb(fit.step, stop, partial(_report, run, n_steps) if self.verbose else None)
                yield run

        run = best_run(climbed(), fit.log_likelihood)
        while 0 < len(run.bounds) < self.n_iter and fit.emissions.loosen(run.model):
            run.resume(fit.step, stop)
        for defect in fit.emissions.defects(run.model) if run.bounds else ():
            warn(defect)
        if not run.converged and self.n_iter > 0 and tol > 0:
            warn(f"Baum-Welch did not converge in n_iter={self.n_iter} iterations. Raise n_iter or tol.")
        history = deque(bound * n_steps for bound in run.bounds)
        self._adopt(
            rows,
            startprob_=run.model.start,
            transmat_=run.model.transitions,
            **self._attributes(run.model.components),
            **self._remembered(rows),
            monitor_=ConvergenceMonitor(self.tol, self.n_iter, self.verbose, history, run.converged),
        )
        return self

    def _training_sequences(
        self, X: Table, lengths: ArrayLike | None, weights: ArrayLike | None, states: ArrayLike | None
    ) -> Sequences:
        self._check_arguments()
        sequences = self._sequences(X, lengths).weighted(weights)
        if not self._refuses_nonfinite():
            sequences = sequences.only(self._valid_rows(sequences.rows))
        elif sequences.rows.has_zero_weights:  # the loops never look at such rows
            self._require_valid(sequences.rows)
        require_rows(sequences.rows, 1, "fit")
        if isinstance(states, list | tuple) and states and np.ndim(states[0]):
            states = np.concatenate(states)
        if isinstance(states, np.ndarray) and states.ndim == 2 and (sequences.are_listed or states.shape[1] == 1):
            states = states.ravel()
        known = checked_labels(states, sequences.rows.n_rows, "states")
        if known is not None and known.max() >= self.n_components:
            raise ValueError(f"states go up to {known.max()}, but n_components={self.n_components} start from 0.")
        return sequences._replace(states=known)

    def _baum_welch(self, sequences: Sequences) -> BaumWelch[Components]:
        k, attributes = int(self.n_components), {"s": "startprob_", "t": "transmat_"}
        attributes |= {letter: attribute for letter, (attribute, _) in self._letters.items()}
        given = {letter for letter, name in attributes.items() if letter not in self.init_params and name in vars(self)}
        settings = ChainSettings(k, {}, {})
        for letter, part, shape in [("s", "start", (k,)), ("t", "transitions", (k, k))]:
            if letter in given:
                settings.given[part] = self._chain_part(attributes[letter])
            if letter in self.params:
                settings.priors[part] = self._prior(attributes[letter] + "prior", shape)
        everywhere = np.ones(k * int(getattr(self, "n_mix", 1)), dtype=bool)
        hold = Hold({name: everywhere for letter, (_, name) in self._letters.items() if letter not in self.params})
        return BaumWelch(sequences, settings, partial(self._emissions_for, sequences, given), hold)

    def _prior(self, name: str, shape: tuple[int, ...], least: float = 0) -> Floats:
        """The argument of that name, broadcast to the shape."""
        value = real_array(getattr(self, name), name)
        try:
            spread = broadcast(value, shape)
        except ValueError:
            raise ValueError(f"{name} has shape {value.shape}, which does not broadcast to {shape}.") from None
        return within(spread, name, shape, least, math.inf)

    # ---- Scoring ----

    def score(self, X: Table, lengths: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None) -> float:
        """The log likelihood of all the sequences."""
        return self._total_and_count(X, lengths, sample_weight)[0]

    def score_sequences(self, X: Table, lengths: ArrayLike | None = None) -> Floats:
        """The log likelihood of each sequence."""
        return self._inference(X, lengths).log_likelihoods()

    def bic(self, X: Table, lengths: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion, with each step as an observation. Lower is better."""
        total, count = self._total_and_count(X, lengths, sample_weight)
        return -2 * total + self._n_parameters() * math.log(max(count, 1e-300))

    def aic(self, X: Table, lengths: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return -2 * self.score(X, lengths, sample_weight=sample_weight) + 2 * self._n_parameters()

    def _total_and_count(self, X: Table, lengths: ArrayLike | None, weights: ArrayLike | None) -> tuple[float, float]:
        inference = self._inference(X, lengths)
        sequences = inference.sequences.weighted(weights)
        scale = sequences.rows.weight_scale
        return sequences.total(inference.log_likelihoods()) / scale, sequences.rows.total_weight / scale

    def _n_parameters(self) -> int:
        return int(self.n_components) ** 2 - 1 + self._count_values(self._components())

    # ---- The hidden states ----

    def score_samples(self, X: Table, lengths: ArrayLike | None = None, *, out: Out = None) -> tuple[float, Array]:
        """`score` and `predict_proba`, from one pass."""
        inference = self._inference(X, lengths)
        rows = inference.sequences.rows
        logs, chances = inference.smoothed(output_for(rows, out, 8, inference.scorer.n_components))
        return float(logs.sum()), in_precision_of(rows, chances, out)

    def predict_proba(self, X: Table, lengths: ArrayLike | None = None, *, out: Out = None) -> Array:
        """Each state's probability at each step, given the whole sequence: (n_samples, n_components)."""
        return self.score_samples(X, lengths, out=out)[1]

    def decode(
        self, X: Table, lengths: ArrayLike | None = None, algorithm: str | None = None
    ) -> tuple[float, NDArray[np.int64]]:
        """The log probability of X together with some states, and those states.

        "viterbi" finds the likeliest path. "map" takes the likeliest state at each step, though that path may be
        impossible.
        """
        ALGORITHMS.check("algorithm", algorithm := algorithm or self.algorithm)
        inference = self._inference(X, lengths)
        if algorithm == "viterbi":
            logs, path = inference.viterbi()
            return float(logs.sum()), path
        logs, chances = inference.smoothed()
        path = chances.argmax(axis=1)
        known = inference._replace(scorer=with_labels(inference.scorer, path.astype(np.int32)))
        return float(known.log_likelihoods().sum()), inference.blanked(logs, path)

    def predict(self, X: Table, lengths: ArrayLike | None = None, *, out: Out = None) -> NDArray[np.int64]:
        """The states that `decode` finds."""
        return deliver_labels(self.decode(X, lengths)[1], out, self.n_components)

    def filter(
        self,
        X: Table,
        lengths: ArrayLike | None = None,
        previous: ArrayLike | None = None,
        *,
        log: bool = False,
        out: Out = None,
    ) -> Array:
        """Each state's probability at each step, given only the steps up to it: (n_samples, n_components).

        To go on with a stream, pass the last call's last row as `previous`, or one such row per sequence. With `log`,
        both `previous` and the result are log probabilities. A plain row of `out` cannot carry a chance that
        underflows, so a stream that uses `out` should use `log` too.
        """
        inference = self._inference(X, lengths)
        rows, starts, *_ = inference.sequences
        if previous is not None:
            logs = logs_of_previous(previous, log, len(starts) - 1, self.n_components)
            inference = inference._replace(initial=logsumexp(logs[:, :, None] + log_of(self.transmat_), axis=1))
        chances, finals = inference.filtered(log, output_for(rows, out, 8, self.n_components))
        if out is not None:
            return in_precision_of(rows, chances, out)
        # Logs stay in float64, as they are the exact way to resume.
        return chances if log else with_last_logs(in_precision_of(rows, chances), starts, finals)

    def forecast(self, X: Table, steps: int, lengths: ArrayLike | None = None) -> Floats:
        """Each state's probability at each of the `steps` after X: (steps, n_components).

        Given `lengths` or a list of sequences, there is a leading axis over them.
        """
        integer_from(0).check("steps", steps)
        inference = self._inference(X, lengths)
        chances, has_rows = np.exp(inference.last_logs()), inference.sequences.lengths[:, None] > 0
        ahead = trajectories(np.where(has_rows, product(chances, self.transmat_), chances), self.transmat_, steps)
        return ahead if lengths is not None or inference.sequences.are_listed else ahead[0]

    def sample_posterior(
        self, X: Table, lengths: ArrayLike | None = None, n_draws: int = 1, *, rng: Seed = None
    ) -> NDArray[np.int64]:
        """Paths of states drawn given the whole sequences: (n_draws, n_samples)."""
        integer_from(0).check("n_draws", n_draws)
        return self._inference(X, lengths).draw_paths(n_draws, self._source(rng, None))

    # ---- Draws ----

    def _source(self, rng: Seed, random_state: Seed) -> np.random.Generator:
        is_own = rng is None and random_state is None
        return generator(self.rng, self.random_state) if is_own else generator(rng, random_state)

    def sample(
        self, n_samples: int = 1, random_state: Seed = None, currstate: int | None = None, *, rng: Seed = None
    ) -> tuple[Array, NDArray[np.int64]]:
        """One sequence and its states. `currstate` is the first state, if that is not to be drawn."""
        tables, components = self._derived("sampling", lambda: (self._alias_tables(), self._components()))
        integer_from(1).check("n_samples", n_samples)
        k, source = tables.n_states, self._source(rng, random_state)
        if currstate is None:
            states = walk(tables, 1, n_samples, source)[0]
        else:
            Domain(f"a state from 0 to {k - 1}", lambda x: x in range(k)).check("currstate", currstate)
            states = np.append(int(currstate), walk(tables, 1, n_samples - 1, source, int(currstate)))
        return ungrouped(self._emit(components, np.bincount(states, minlength=k), source), states), states

    def _alias_tables(self) -> AliasTables:
        return alias_tables(self._chain_part("startprob_"), self._chain_part("transmat_"))


def _report(run: Run[Any], n_steps: float, n_iter: int, gain: float) -> None:
    change = gain * n_steps if n_iter > 1 else math.nan
    print(f"{n_iter:>10d} {run.last_bound * n_steps:>16.8f} {change:>+16.8f}", file=sys.stderr)
