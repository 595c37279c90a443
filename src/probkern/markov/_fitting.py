"""A chain's parameters from the counts in its sequences."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import NON_NEGATIVE
from probkern._core.intake import checked_weights, packed_floats
from probkern._core.labels import Labels
from probkern._core.types import Floats
from probkern.markov._pairs import count_pairs
from probkern.markov._parameters import non_negative
from probkern.markov._sequences import Sequences


class Estimate(NamedTuple):
    initial: Floats
    transitions: Floats
    counts: Floats


def estimate(
    sequences: Sequences, weights: ArrayLike | None, prior: ArrayLike, initial_prior: ArrayLike | None, never_left: str
) -> Estimate:
    """Posterior means under Dirichlet priors, which are the maximum-likelihood shares where those are 0."""
    labels, n_states = sequences.labels, len(sequences.labels.states)
    added = _pseudocounts(prior, labels, "prior", 2)
    added_first = added.mean() if initial_prior is None else _pseudocounts(initial_prior, labels, "initial_prior", 1)
    weights = checked_weights(1.0 if weights is None else weights, "weights", (len(sequences.borders) - 1,))
    table = count_pairs(sequences.codes, sequences.borders, packed_floats(weights), n_states)
    counts, first_counts = table[1:-1, 1:].copy(), table[-1, 1:]
    if not (counts.any() or added.any()):
        raise ValueError(
            "sequences holds no transition between two known labels. "
            "Pass one sequence as a flat list, or several as the rows of an array, or add a prior."
        )
    fallback = np.eye(n_states) if never_left == "stay" else 1.0
    return Estimate(_shares(first_counts + added_first, 1.0), _shares(counts + added, fallback), counts)


def _pseudocounts(value: Any, labels: Labels, name: str, ndim: int) -> Floats:
    if np.ndim(value) > 0:
        return non_negative(value, labels, name, ndim)
    NON_NEGATIVE.check(name, value)
    return np.array(value, dtype=np.float64)


def _shares(counts: Floats, fallback: Floats | float) -> Floats:
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, fallback)
    with np.errstate(over="ignore"):
        totals: Floats = counts.sum(axis=-1, keepdims=True)
    if np.isinf(totals).any():
        raise ValueError("The counts overflow. Divide weights and prior by a common factor.")
    return counts / totals
