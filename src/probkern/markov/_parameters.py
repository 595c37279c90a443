"""Checks the states and probabilities that a caller gives."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from probkern._core.intake import checked_floats, real_array
from probkern._core.labels import Labels, in_state_order, is_null
from probkern._core.types import Array, Floats
from probkern.markov._pairs import counts_from_zero
from probkern.markov._stochastic import rescaled_copy
from probkern.stats._simplex import sum_tolerance


def is_one_label(value: object) -> bool:
    return isinstance(value, (int, str, bytes)) or not isinstance(value, Iterable)


@lru_cache(16)
def numbered(n: int) -> Labels:
    return Labels("the chain", tuple(range(n)))


def labels_of(states: Iterable[Any]) -> Labels:
    if counts_from_zero(states):
        return numbered(len(states))
    if not isinstance(states, Iterable) or isinstance(states, set | frozenset):
        raise TypeError(f"states must list the labels in order, as in range(3) or ['dry', 'wet'], not {states!r}.")
    plain = tuple(states)
    if not plain:
        raise ValueError("states is empty, but a chain needs at least one.")
    if not set(map(type, plain)) <= {str, int, bool}:
        plain = tuple(state.item() if isinstance(state, np.generic) else state for state in plain)
        for state in plain:
            if is_null(state) or not is_one_label(state):
                raise ValueError(f"states must be strings, numbers or booleans, not {state!r}.")
    if len(set(plain)) < len(plain):
        state, count = Counter(plain).most_common(1)[0]
        raise ValueError(f"states must be distinct, but {state!r} occurs {count} times.")
    return Labels("the chain", plain)


def code_of(label: object, labels: Labels, name: str) -> int:
    if not is_one_label(label):
        raise TypeError(f"Expected a state in {name}, not {label!r}.")
    if (code := labels.code(label)) < 0:
        raise ValueError(f"{name}: {labels.complaint(label)}")
    return code


def mask_of(states: Any, labels: Labels, name: str) -> Array:
    """One state or a collection of them."""
    mask = np.zeros(len(labels.states), dtype=bool)
    for state in [states] if is_one_label(states) else states:
        mask[code_of(state, labels, name)] = True
    return mask


def non_negative(value: Any, labels: Labels, name: str, ndim: int) -> Floats:
    """An array with one entry per state along each axis."""
    array = checked_floats(in_state_order(value, [labels] * ndim), name, (len(labels.states),) * ndim)
    if array.min() < 0:
        at = np.argwhere(array < 0)[0]
        raise ValueError(f"{name}{at.tolist()} is {array[tuple(at)]:g}, but must not be negative.")
    return array


def probabilities(value: Any, labels: Labels, name: str, ndim: int) -> Floats:
    """A copy whose rows sum to 1."""
    given = real_array(in_state_order(value, [labels] * ndim), name)
    array, tolerance = given.astype(np.float64, copy=False), sum_tolerance(given)
    if array.shape == (len(labels.states),) * ndim and (copy := rescaled_copy(array, tolerance)) is not None:
        return copy
    with np.errstate(over="ignore"):
        sums = non_negative(value, labels, name, ndim).sum(axis=-1, keepdims=True)
        is_transposed = ndim == 2 and np.abs(array.sum(axis=0) - 1).max() <= tolerance
    row = int(np.argmax(np.abs(sums - 1) > tolerance))
    place = f"The row of transitions from {labels.states[row]!r}" if ndim == 2 else name
    remedy = "Its columns do, so transpose it." if is_transposed else "Divide it by its sum."
    raise ValueError(f"{place} sums to {sums.flat[row]:.12g}, but must sum to 1. {remedy}")


def distribution_of(value: Any, labels: Labels, name: str) -> Floats:
    """From one state, a mapping of states to probabilities, or a vector."""
    if is_one_label(value):
        value = {value: 1.0}
    if isinstance(value, Mapping):
        codes = [code_of(state, labels, name) for state in value]
        shares = real_array(list(value.values()), name)
        value = np.zeros(len(labels.states), dtype=shares.dtype)
        np.add.at(value, codes, shares)
    return probabilities(value, labels, name, 1)


def default_states(transitions: Any) -> Iterable[Any]:
    """A frame's column names, or else the numbers from 0."""
    shape = real_array(transitions, "transitions").shape
    if len(shape) != 2 or not 0 < shape[0] == shape[1]:
        raise ValueError(f"transitions must have shape (n_states, n_states), not {shape}.")
    return getattr(transitions, "column_names", getattr(transitions, "columns", range(shape[0])))
