"""Whether and when a chain first enters a set of states. Certainty and impossibility come from the graph."""

from __future__ import annotations

import numpy as np

from probkern._core.types import Array, Floats
from probkern.markov._graph import can_reach
from probkern.markov._reduction import expected_totals


def totals_within(transitions: Floats, inside: Array, rewards: Floats) -> Floats:
    """From each state of the mask `inside`, the expected sum of its rows of `rewards` until the chain leaves."""
    rows = transitions[inside]
    return expected_totals(rows[:, inside], rows[:, ~inside].sum(axis=1), rewards)


def _prospects(transitions: Floats, targets: Array) -> tuple[Array, Array]:
    """Masks of the states from which a hit is possible, and certain."""
    edges = (transitions > 0) & ~targets[:, None]  # what follows a hit does not matter
    possible = can_reach(edges, targets)
    return possible, ~can_reach(edges, ~possible)


def hitting_probabilities(transitions: Floats, targets: Array) -> Floats:
    possible, certain = _prospects(transitions, targets)
    undecided = possible & ~certain
    wins = transitions[np.ix_(undecided, certain)].sum(axis=1)
    probabilities: Floats = certain.astype(np.float64)
    probabilities[undecided] = np.minimum(totals_within(transitions, undecided, wins)[:, 0], 1)
    return probabilities


def hitting_times(transitions: Floats, targets: Array) -> Floats:
    on_the_way = _prospects(transitions, targets)[1] & ~targets
    times = np.where(targets, 0.0, np.inf)
    times[on_the_way] = totals_within(transitions, on_the_way, np.ones(on_the_way.sum()))[:, 0]
    return times
