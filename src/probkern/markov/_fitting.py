"""A chain's parameters from the counts in its sequences."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._arrays import all_finite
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
    added_first = (
        added.sum() / added.size if initial_prior is None else _pseudocounts(initial_prior, labels, "initial_prior", 1)
    )
    shape = (len(sequences.borders) - 1,)
    weights = np.ones(shape) if weights is None else checked_weights(weights, "weights", shape)
    table = count_pairs(sequences.codes, sequences.borders, packed_floats(weights), n_states)
    counts, first_counts = table[1:-1, 1:].copy(), table[-1, 1:]
    if not (added.any() or counts.max() > 0):
        raise ValueError(
            "sequences holds no transition between two known labels. "
            "Pass one sequence as a flat list, or several as the rows of an array, or add a prior."
        )
    initial = _shares((first_counts + added_first)[None], never_left="uniform")[0]
    return Estimate(initial, _shares(counts + added, never_left), counts)


def _pseudocounts(value: Any, labels: Labels, name: str, ndim: int) -> Floats:
    if np.ndim(value) > 0:
        return non_negative(value, labels, name, ndim)
    NON_NEGATIVE.check(name, value)
    return np.array(value, dtype=np.float64)


@np.errstate(over="ignore")
def _shares(counts: Floats, never_left: str) -> Floats:
    """In place."""
    totals = counts.sum(axis=1)
    if not all_finite(totals):
        raise ValueError("The counts overflow. Divide weights and prior by a common factor.")
    if len(empty := (totals == 0).nonzero()[0]):
        counts[empty, empty if never_left == "stay" else slice(None)] = 1
        totals[empty] = 1 if never_left == "stay" else counts.shape[1]
    counts /= totals[:, None]
    return counts
