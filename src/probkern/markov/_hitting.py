"""Whether and when a chain first enters a set of states. Certainty and impossibility come from the graph."""

import numpy as np

from probkern._core.types import Array, Floats
from probkern.markov._graph import can_reach
from probkern.markov._reduction import exit_chances, exit_times


def _prospects(transitions: Floats, targets: Array) -> tuple[Array, Array]:
    """Masks of the states from which a hit is possible, and from which a miss is."""
    may_hit = can_reach(transitions, targets, targets)
    return may_hit, can_reach(transitions, ~may_hit, targets)


def hitting_probabilities(transitions: Floats, targets: Array) -> Floats:
    may_hit, may_miss = _prospects(transitions, targets)
    # The ways out of the undecided states are to where a hit is certain, 0, and to where it is impossible, 1.
    ends = may_miss.astype(np.intp)
    ends[may_hit & may_miss] = -1
    return exit_chances(transitions, ends, 2)[:, 0].copy()


def hitting_times(transitions: Floats, targets: Array) -> Floats:
    may_miss = _prospects(transitions, targets)[1]
    times = exit_times(transitions, ~(may_miss | targets))
    times[may_miss] = np.inf
    return times
