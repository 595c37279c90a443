"""The public class."""

import math
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import BOOLEAN, integer_from, one_of
from probkern._core.output import read_only
from probkern._core.randomness import generator
from probkern._core.types import Array, Floats, Seed, State
from probkern.markov import _hitting, _long_run
from probkern.markov._alias import AliasTables
from probkern.markov._drawing import alias_tables, walk
from probkern.markov._fitting import estimate
from probkern.markov._graph import period_of
from probkern.markov._long_run import Classes
from probkern.markov._parameters import (
    code_of,
    default_states,
    distribution_of,
    labels_of,
    mask_of,
    numbered,
    probabilities,
)
from probkern.markov._powers import advance, trajectories
from probkern.markov._reduction import exit_times
from probkern.markov._scoring import Steps, log_probabilities
from probkern.markov._sequences import read_sequences
from probkern.markov._stochastic import plain_transitions

COUNT, NEVER_LEFT = integer_from(0), one_of("uniform", "stay")
DENSE_STEPS = 4  # where one step in so many is asked for, all are taken in turn


class MarkovChain:
    """A Markov chain in discrete time. It cannot be changed once it is made.

    `transitions[i, j]` is the chance that `states[j]` follows `states[i]`. The states default to a frame's
    column names, or else to 0, 1, .... `initial` is a state, a mapping from states to probabilities, or a
    vector, and defaults to uniform. A method's `start` takes the same forms, and defaults to `initial`.

    Arguments name states by label, and the axes of results follow `states`.
    """

    def __init__(self, transitions: ArrayLike, initial: Any = None, states: Iterable[State] | None = None) -> None:
        if states is None and (plain := plain_transitions(transitions)) is not None:
            self._labels, self._transitions = numbered(len(plain)), plain
        else:
            self._labels = labels_of(default_states(transitions) if states is None else states)
            self._transitions = probabilities(transitions, self._labels, "transitions", 2)
        n = len(self._transitions)
        self._initial = _uniform(n) if initial is None else distribution_of(initial, self._labels, "initial")
        self._counts: Floats | None = None

    @classmethod
    def fit(
        cls,
        sequences: Any,
        lengths: ArrayLike | None = None,
        *,
        states: Iterable[State] | None = None,
        weights: ArrayLike | None = None,
        prior: ArrayLike = 0.0,
        initial_prior: ArrayLike | None = None,
        never_left: str = "uniform",
        split: bool = False,
        on_unknown: str = "raise",
    ) -> Self:
        """A new chain, from the transitions between neighbouring labels of which neither is missing.

        `sequences` is one sequence, which `lengths` may cut up, or a list or matrix of them, with one of
        `weights` each. A list of strings is one sequence, unless `split` makes each a sequence of characters.
        `states` defaults to the labels that occur, sorted; `on_unknown="missing"` skips any others.

        `prior`, a number or a matrix, is added to the counts of transitions, and `initial_prior`, by default
        the mean of `prior`, to those of first labels. A row without counts is "uniform", or with
        `never_left="stay"`, absorbing.
        """
        NEVER_LEFT.check("never_left", never_left)
        read = read_sequences(sequences, lengths, None if states is None else labels_of(states), split, on_unknown)
        fitted = estimate(read, weights, prior, initial_prior, never_left)
        chain = cls.__new__(cls)  # shares of counts need no checks
        chain._labels, (chain._initial, chain._transitions, chain._counts) = read.labels, fitted
        return chain

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self.states[:8])) + ", ..." * (self.n_states > 8)
        return f"<MarkovChain on {self.n_states} state{'s' * (self.n_states > 1)}: {shown}>"

    @property
    def states(self) -> tuple[State, ...]:
        return self._labels.states

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def transitions(self) -> Floats:
        return read_only(self._transitions)

    @property
    def initial(self) -> Floats:
        return read_only(self._initial)

    @property
    def counts(self) -> Floats | None:
        """The weighted transitions that `fit` saw, without the prior. None if the chain was not fitted."""
        return None if self._counts is None else read_only(self._counts)

    def logpmf(
        self,
        sequences: Any,
        lengths: ArrayLike | None = None,
        *,
        given_first: bool = False,
        split: bool = False,
        on_unknown: str = "raise",
    ) -> Any:
        """The log probability of one sequence, or an array of one for each. Missing labels are summed out.

        `given_first` conditions on each sequence's first known label. The other arguments are those of `fit`.
        """
        BOOLEAN.check("given_first", given_first)
        read = read_sequences(sequences, lengths, self._labels, split, on_unknown)
        logs = log_probabilities(read, self._steps, given_first)
        return logs[0] if read.is_single else logs

    def rvs(self, length: int, size: int | None = None, *, start: Any = None, rng: Seed = None) -> Array:
        """Labels of shape (length,), or (size, length). The first of each path is drawn from `start`."""
        COUNT.check("length", length)
        COUNT.check("size", n_paths := 1 if size is None else size)
        tables = self._tables if start is None else alias_tables(self._start(start), self._transitions)
        paths = walk(tables, int(n_paths), int(length), generator(rng))
        labels = paths.ravel() if self._labels.are_their_codes else self._labels.decode(paths.ravel().astype(np.int32))
        return labels if size is None else labels.reshape(paths.shape)

    def n_step_transitions(self, n: int) -> Floats:
        """The n-th power of `transitions`, for any size of n."""
        COUNT.check("n", n)
        return advance(None, self._transitions, [int(n)])

    def distribution(self, n: int | Iterable[int], start: Any = None) -> Floats:
        """The probability of each state after n steps, of shape (*np.shape(n), n_states)."""
        if type(n) is int:
            COUNT.check("n", n)
            return advance(self._start(start)[None].copy(), self._transitions, [n]).ravel()
        steps = np.array(n, dtype=object)
        for count in steps.flat:
            COUNT.check("n", count)
        first, counts = self._start(start)[None], list(map(int, steps.flat))
        if (most := max(counts, default=0)) < DENSE_STEPS * len(counts):
            rows = trajectories(first, self._transitions, most + 1)[0, counts]
        else:
            rows = advance(first.repeat(len(counts), 0), self._transitions, counts)
        return rows.reshape(*steps.shape, self.n_states)

    def stationary_distribution(self) -> Floats:
        """The stationary distribution. Raises if there is more than one."""
        if len(classes := self._classes.recurrent) > 1:
            raise ValueError(
                f"The chain has {len(classes)} recurrent classes, so its stationary distribution is not unique. Use "
                "stationary_distributions() for that of each class, or long_run_distribution(start) for one start."
            )
        return _long_run.stationary_within(self._transitions, classes[0])

    def stationary_distributions(self) -> Floats:
        """One row for each of `recurrent_classes()`. Every stationary distribution is a mixture of them."""
        return np.array([_long_run.stationary_within(self._transitions, each) for each in self._classes.recurrent])

    def long_run_distribution(self, start: Any = None) -> Floats:
        """The expected share of time in each state, in the long run."""
        return _long_run.limit_from(self._start(start), self._transitions)

    def communicating_classes(self) -> list[tuple[State, ...]]:
        """The sets of states that lead to each other, in the order of their first states."""
        return [self._named(members) for members in self._classes.members]

    def recurrent_classes(self) -> list[tuple[State, ...]]:
        """The communicating classes that cannot be left."""
        return [self._named(members) for members in self._classes.recurrent]

    def transient_states(self) -> tuple[State, ...]:
        """The states that the chain can leave for good."""
        return self._named((~self._classes.is_recurrent).nonzero()[0])

    def is_irreducible(self) -> bool:
        """Whether every state can reach every other."""
        return len(self._classes.members) == 1

    def period(self, state: State | None = None) -> int:
        """The gcd of the times at which a return to `state` is possible, or 0 if none is.

        Without a state, the period with which `n_step_transitions` ends up cycling: the lcm over the recurrent states.
        """
        if state is None:
            return math.lcm(*(period_of(self._transitions, members) for members in self._classes.recurrent))
        code = code_of(state, self._labels, "state")
        return period_of(self._transitions, next(members for members in self._classes.members if code in members))

    def hitting_probabilities(self, targets: State | Iterable[State]) -> Floats:
        """From each state, the chance of ever being in one of `targets`."""
        return _hitting.hitting_probabilities(self._transitions, mask_of(targets, self._labels, "targets"))

    def hitting_times(self, targets: State | Iterable[State]) -> Floats:
        """From each state, the expected steps to one of `targets`: 0 there, and infinite unless a hit is certain."""
        return _hitting.hitting_times(self._transitions, mask_of(targets, self._labels, "targets"))

    def absorption_probabilities(self) -> Floats:
        """From each state (rows), the chance of ending in each of `recurrent_classes()` (columns)."""
        return _long_run.absorption_probabilities(self._transitions, self._classes)

    def absorption_times(self) -> Floats:
        """From each state, the expected steps until the chain is in a recurrent class."""
        return exit_times(self._transitions, ~self._classes.is_recurrent)

    @cached_property
    def _classes(self) -> Classes:
        return Classes.of(self._transitions)

    @cached_property
    def _steps(self) -> Steps:
        return Steps.of(self._initial, self._transitions)

    @cached_property
    def _tables(self) -> AliasTables:
        return alias_tables(self._initial, self._transitions)

    def _start(self, start: Any) -> Floats:
        return self._initial if start is None else distribution_of(start, self._labels, "start")

    def _named(self, codes: Array) -> tuple[State, ...]:
        return tuple(map(self.states.__getitem__, codes.tolist()))


@lru_cache(16)
def _uniform(n: int) -> Floats:
    return read_only(np.full(n, 1 / n))
