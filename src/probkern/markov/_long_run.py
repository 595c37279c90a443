"""Where a chain ends up, and how it shares its time there."""

from __future__ import annotations

import numpy as np

from probkern._core.types import Floats
from probkern.markov._graph import Classes, find_classes
from probkern.markov._hitting import totals_within
from probkern.markov._reduction import stationary


def stationary_distributions(transitions: Floats, classes: Classes) -> Floats:
    """(n_recurrent_classes, n_states): the one that lives on each class."""
    distributions = np.zeros((len(classes.recurrent), len(transitions)))
    for row, members in zip(distributions, classes.recurrent, strict=True):
        row[members] = stationary(transitions[np.ix_(members, members)])
    return distributions


def absorption_probabilities(transitions: Floats, classes: Classes) -> Floats:
    """(n_states, n_recurrent_classes): the chance of ending in each class."""
    transient = ~classes.is_recurrent
    probabilities = np.zeros((len(transitions), len(classes.recurrent)))
    for column, members in zip(probabilities.T, classes.recurrent, strict=True):
        column[members] = 1
        column[transient] = transitions[np.ix_(transient, members)].sum(axis=1)
    totals = totals_within(transitions, transient, probabilities[transient])
    probabilities[transient] = totals / totals.sum(axis=1, keepdims=True)  # a certain end is then exactly 1
    return probabilities


def limit_from(initial: Floats, transitions: Floats) -> Floats:
    """The long-run share of time in each state. It exists for periodic and reducible chains too."""
    classes = find_classes(transitions)
    shares = np.einsum("s,sc->c", initial, absorption_probabilities(transitions, classes))
    limit: Floats = np.einsum("c,cs->s", shares, stationary_distributions(transitions, classes))
    return limit
