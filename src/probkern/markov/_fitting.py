"""A chain's parameters from the counts in its sequences."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import NON_NEGATIVE
from probkern._core.intake import checked_weights
from probkern._core.labels import Labels
from probkern._core.types import Floats
from probkern.markov._pairs import count_pairs
from probkern.markov._parameters import non_negative
from probkern.markov._sequences import Sequences
from probkern.markov._stochastic import posterior_means


def estimate(
    sequences: Sequences, weights: ArrayLike | None, prior: ArrayLike, initial_prior: ArrayLike | None, never_left: str
) -> tuple[Floats, Floats, Floats]:
    """The initial and the transition probabilities, as posterior means under Dirichlet priors, and the counts."""
    labels, n_states = sequences.labels, len(sequences.labels.states)
    added = _pseudocounts(prior, labels, "prior", 2)
    if initial_prior is None:
        added_first: Floats | float = added if isinstance(added, float) else added.mean()
    else:
        added_first = _pseudocounts(initial_prior, labels, "initial_prior", 1)
    if weights is not None:
        weights = checked_weights(weights, "weights", (len(sequences.borders) - 1,)).astype(np.float64)
    table = count_pairs(sequences.codes, sequences.cuts, weights, n_states)
    counts = table[1:-1, 1:]
    initial, n_firsts = posterior_means(table[-1, 1:], added_first, False)
    transitions, most_counts = posterior_means(counts, added, never_left == "stay")
    if most_counts == 0:
        raise ValueError(
            "sequences holds no transition between two known labels. "
            "Pass one sequence as a flat list, or several as the rows of an array, or add a prior."
        )
    if math.inf in (n_firsts, most_counts):
        raise ValueError("The counts overflow. Divide weights and prior by a common factor.")
    return initial, transitions, counts


def _pseudocounts(value: Any, labels: Labels, name: str, ndim: int) -> Floats | float:
    if type(value) is float and value == 0:
        return value
    if np.ndim(value) > 0:
        return non_negative(value, labels, name, ndim)
    NON_NEGATIVE.check(name, value)
    return float(value)
