"""EM for a hidden chain, whatever its states emit: the step, and where it starts."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from probkern._core.climbing import Run, Stop, race
from probkern._core.types import Floats
from probkern.hmm._chain import Transitions
from probkern.hmm._emitting import accumulate
from probkern.hmm._inference import Inference
from probkern.hmm._sequences import Sequences
from probkern.mixture._em import FREE, Family, Hold, with_labels
from probkern.mixture._updates import log_of, posterior_mode

SHORT_RUN = Stop(tol=1e-6, max_iter=40)
N_STARTS = 12
SAMPLE_SIZE, SAMPLE_PER_STATE = 16_384, 256


class Hidden[Components](NamedTuple):
    start: Floats
    transitions: Floats
    components: Components
    occupancy: Floats | None = None  # each state's share of the steps, once EM has run


class Emissions[Components]:
    """What the states emit, set up for some sequences."""

    family: Family[Components]
    is_given: bool  # so that a start leaves nothing to chance

    def neutral(self) -> Components:
        """Alike for all states, and ruling out no row."""
        raise NotImplementedError

    def imposed(self, components: Components) -> Components:
        """With the parameters that the caller set."""
        raise NotImplementedError

    def clustered(self, attempt: int, rng: np.random.Generator) -> Components | None:
        """A start from clusters of rows, whatever their order."""
        return None

    def scattered(self, rng: np.random.Generator) -> Components | None:
        """A start at random, where the rows have no clusters to give one."""
        return None

    def softened(self, components: Components) -> Components:
        """Those of a sample, made fit for the rows that it lacks."""
        return components

    def count_collapses(self, model: Hidden[Components]) -> float:
        return 0

    def loosen(self, model: Hidden[Components]) -> bool:
        """Relax a regularisation that turned out too strong. Returns whether there was one."""
        return False

    def defects(self, model: Hidden[Components]) -> Iterator[str]:
        yield from ()


class ChainSettings(NamedTuple):
    """For each of "start" and "transitions"."""

    n_states: int
    given: dict[str, Floats]
    priors: dict[str, Floats]  # Dirichlet concentrations, or no entry for a frozen one


class BaumWelch[Components]:
    def __init__(
        self,
        sequences: Sequences,
        settings: ChainSettings,
        emissions_for: Callable[[Sequences], Emissions[Components]],
        hold: Hold,
    ) -> None:
        self.sequences, self.settings, self.emissions_for, self.hold = sequences, settings, emissions_for, hold
        self.emissions = emissions_for(sequences)
        self.shares = np.empty((sequences.rows.n_rows, settings.n_states))

    # ---- Steps ----

    def step(self, model: Hidden[Components]) -> tuple[float, Hidden[Components]]:
        """The mean log likelihood per step, and the model one iteration on."""
        scorer, inference = self._inference(model)
        logs, firsts, pairs, counts = inference.expectations(self.shares)
        occupancy, components = self.emissions.family.refit(model.components, scorer, self._collect, self.hold)
        start = self._updated("start", model.start, firsts)
        transitions = self._updated("transitions", model.transitions, pairs * model.transitions + counts)
        return self._mean(logs), Hidden(start, transitions, components, occupancy / occupancy.sum())

    def log_likelihood(self, model: Hidden[Components]) -> float:
        return self._mean(self._inference(model)[1].log_likelihoods())

    def _inference(self, model: Hidden[Components]) -> tuple[Any, Inference]:
        scorer = self.emissions.family.scorer(model.components, np.ones(self.settings.n_states))
        known = with_labels(scorer, self.sequences.states)
        return scorer, Inference(known, Transitions(model.transitions), log_of(model.start)[None], self.sequences, True)

    def _collect(self, accumulator: Any) -> Floats:
        return accumulate(accumulator, self.sequences.rows, self.shares)

    def _mean(self, logs: Floats) -> float:
        return self.sequences.total(logs) / self.sequences.rows.total_weight

    def _updated(self, name: str, old: Floats, counts: Floats) -> Floats:
        prior = self.settings.priors.get(name)
        return old if prior is None else posterior_mode(old, counts, prior, self.sequences.rows.weight_scale)

    # ---- Starts ----

    def start(self, attempt: int, rng: np.random.Generator) -> Hidden[Components]:
        """By turns from clusters of rows, and from stretches of time, which also tell apart states that overlap."""
        k, dwell = self.settings.n_states, 2.0
        components = self.emissions.clustered(attempt // 2, rng) if attempt % 2 == 0 else None
        if components is None and attempt % 6 in (2, 4) and (scattered := self.emissions.scattered(rng)) is not None:
            # From a chain that tends to stay, EM seldom finds one that keeps moving, such as a cycle.
            moves = rng.dirichlet(np.ones(k), k)
            return self._imposed(moves if attempt % 6 == 4 else (moves + np.roll(np.eye(k), 1, axis=1)) / 2, scattered)
        if components is None and self.emissions.is_given:
            components = self.emissions.neutral()
        elif components is None:
            dwell = self._share_by_slices() if attempt == 1 else self._share_by_stretches(rng)
            neutral, family = self.emissions.neutral(), self.emissions.family
            components = family.refit(neutral, family.scorer(neutral, np.ones(k)), self._collect, FREE)[1]
        if "transitions" in self.settings.given:
            return self._imposed(self.settings.given["transitions"], components)
        moves = rng.dirichlet(np.full(k, 20.0), k) / dwell
        return self._imposed(moves + (1 - 1 / dwell) * np.eye(k), components)

    def _imposed(self, transitions: Floats, components: Components) -> Hidden[Components]:
        k = self.settings.n_states
        chain = {"start": np.full(k, 1 / k), "transitions": transitions} | self.settings.given
        return Hidden(chain["start"], chain["transitions"], self.emissions.imposed(components))

    def _share_by_slices(self) -> float:
        """The states take turns over each sequence, as in a left-to-right chain. Returns how long they last."""
        k, lengths, steps = self.settings.n_states, self.sequences.lengths, np.arange(len(self.shares))
        self.shares[:] = 0
        self.shares[steps, (steps - self.sequences.starts[:-1].repeat(lengths)) * k // lengths.repeat(lengths)] = 1
        self._finish_shares()
        return max(2, lengths.mean() / k / 4)

    def _share_by_stretches(self, rng: np.random.Generator) -> float:
        """Each state gets one stretch, of a length between a few steps and a fair share of them all."""
        n, k = self.shares.shape
        weights = self.sequences.rows.weights
        usable = np.arange(n) if weights is None else np.flatnonzero(weights)
        length = round(np.exp(rng.uniform(0, np.log(max(1, len(usable) / k / 2)))))
        self.shares[:] = 0
        for state, first in enumerate(rng.integers(len(usable) - length + 1, size=k)):
            self.shares[usable[first : first + length], state] = 1
        self._finish_shares()
        return max(2, length / 2)

    def _finish_shares(self) -> None:
        """Known states overrule the guesses, and each state gets one row's worth of all rows."""
        rows, known = self.sequences.rows, self.sequences.states
        if known is not None:
            self.shares[:, np.unique(known[known >= 0])] = self.shares[known >= 0] = 0
            self.shares[known >= 0, known[known >= 0]] = 1
        self.shares += 1 / len(self.shares)
        if rows.weights is not None:
            self.shares *= (rows.weights * rows.weight_scale)[:, None]

    def runs(self, n_init: int | str, stop: Stop, rng: np.random.Generator) -> Iterator[Run[Hidden[Components]]]:
        known, k = self.sequences.states, self.settings.n_states
        if self.emissions.is_given or k == 1 or (known is not None and known.min() >= 0):
            yield Run(self.start(0, rng))
        elif not isinstance(n_init, str):
            yield from (Run(self.start(attempt, rng)) for attempt in range(n_init))
        else:
            yield self._best_on_sample(stop, rng) or self._best_short_run(stop, rng)

    def _best_on_sample(self, stop: Stop, rng: np.random.Generator) -> Run[Hidden[Components]] | None:
        may_cut = all(given.all() for given in self.settings.given.values())
        sample = self.sequences.sample(max(SAMPLE_SIZE, SAMPLE_PER_STATE * self.settings.n_states), may_cut, rng)
        if sample is self.sequences:
            return None
        try:
            best = BaumWelch(sample, self.settings, self.emissions_for, self.hold)._best_short_run(stop, rng)
        except ValueError:  # it may lack a column's few values, and its row numbers are not the caller's
            return None
        return Run(self._softened(best.model))

    def _best_short_run(self, stop: Stop, rng: np.random.Generator) -> Run[Hidden[Components]]:
        errors = []

        def step(model: Hidden[Components]) -> tuple[float, Hidden[Components]]:
            """A start that breaks down, as under a prior that lets a variance vanish, only loses the race."""
            try:
                return self.step(model)
            except ValueError as error:
                errors.append(error)
                return -np.inf, model

        final = Stop(max(stop.tol, SHORT_RUN.tol), min(stop.max_iter, SHORT_RUN.max_iter), True)
        starts = [partial(self.start, attempt, rng) for attempt in range(N_STARTS)]
        best = race(starts, step, self.emissions.count_collapses, final)
        if errors and best.last_bound == -np.inf:
            raise errors[0]
        return best

    def _softened(self, model: Hidden[Components]) -> Hidden[Components]:
        """What a sample never showed may still happen."""
        chain = {}
        for name, fitted, share in [("start", model.start, 0.5), ("transitions", model.transitions, 1e-4)]:
            given = self.settings.given.get(name)
            plain = np.full_like(fitted, 1 / len(fitted)) if given is None else given
            chain[name] = (1 - share) * fitted + share * plain if name in self.settings.priors else fitted
        return Hidden(chain["start"], chain["transitions"], self.emissions.softened(model.components))
