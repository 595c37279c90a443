"""Where a chain ends up, and how it shares its time there."""

from typing import NamedTuple

import numpy as np

from probkern._core.types import Array, Floats
from probkern.markov._graph import find_classes
from probkern.markov._reduction import exit_chances, stationary


class Classes(NamedTuple):
    """The communicating classes, as indices of states, in the order of their first states."""

    members: list[Array]
    recurrent: list[Array]
    is_recurrent: Array  # per state
    ends: Array  # per state, its place in `recurrent`, or -1

    @classmethod
    def of(cls, transitions: Floats) -> Classes:
        return cls._make(find_classes(transitions))


def stationary_within(transitions: Floats, members: Array) -> Floats:
    """The distribution over all states that lives on this recurrent class."""
    shares = stationary(transitions, members)
    if len(members) == len(transitions):
        return shares
    distribution = np.zeros(len(transitions))
    distribution[members] = shares
    return distribution


def absorption_probabilities(transitions: Floats, classes: Classes) -> Floats:
    """(n_states, n_recurrent_classes): the chance of ending in each class."""
    return exit_chances(transitions, classes.ends, len(classes.recurrent))


def limit_from(initial: Floats, transitions: Floats) -> Floats:
    """The long-run share of time in each state. It exists for periodic and reducible chains too."""
    classes = Classes.of(transitions)
    shares = np.einsum("s,sc->c", initial, absorption_probabilities(transitions, classes))
    limit: Floats = shares[classes.ends] * classes.is_recurrent
    for members in classes.recurrent:
        if len(members) > 1:
            limit[members] *= stationary(transitions, members)
    return limit
