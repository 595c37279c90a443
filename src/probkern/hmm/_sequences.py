"""Sequences of rows, laid end to end."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._rows import Rows
from probkern._core.frames import is_frame
from probkern._core.intake import as_rows, borders_of, checked_weights, real_array
from probkern._core.types import Array, Floats, Table

PIECE = 512  # steps of a long sequence that a sample takes at once


class Sequences(NamedTuple):
    rows: Rows  # each with the weight of its sequence
    starts: Array  # and the end of the last
    weights: Floats | None = None  # by sequence, on the rows' scale
    states: Array | None = None  # by row, -1 where unknown
    are_listed: bool = False  # the caller gave them one by one

    @property
    def lengths(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def weighted(self, weights: ArrayLike | None) -> Sequences:
        if weights is None:
            return self
        each = checked_weights(weights, "sample_weight", (len(self.starts) - 1,)).astype(np.float64)
        rows = self.rows.with_weights(each.repeat(self.lengths))
        return self._replace(rows=rows, weights=each * rows.weight_scale)

    def only(self, is_valid: Array) -> Sequences:
        """These, with no weight on a sequence that has a row that is not valid."""
        bad = self.which(np.flatnonzero(~is_valid))
        if len(bad) == 0:
            return self
        weights = np.ones(len(self.starts) - 1) if self.weights is None else self.weights / self.rows.weight_scale
        weights[bad] = 0
        if not weights.any():
            raise ValueError("Each sequence has NaN or infinity. For missing cells, set nan_policy='marginalize'.")
        return self.weighted(weights)

    def which(self, rows: Array) -> Array:
        """The sequences that these rows are in."""
        return np.searchsorted(self.starts, rows, "right") - 1

    def total(self, values: Floats) -> float:
        """The weighted sum of a value per sequence, on the rows' scale."""
        return float((values if self.weights is None else np.where(self.weights > 0, values, 0) * self.weights).sum())

    def part(self, firsts: Array, stops: Array) -> Sequences:
        """A copy of these stretches, each of which lies within one sequence."""
        starts = np.append(0, np.cumsum(stops - firsts))
        index = np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(stops - firsts)
        rows, states = Rows(self.rows.take(index), self.rows.names), self.states
        part = Sequences(rows, starts, None, None if states is None else states[index])
        return part if self.weights is None else part.weighted(self.weights[self.which(firsts)])

    def sample(self, size: int, may_cut: bool, rng: np.random.Generator) -> Sequences:
        """About `size` steps from all over, in whole sequences or, if allowed, in pieces of long ones."""
        if self.rows.n_rows <= 2 * size:
            return self
        firsts = self.starts[:-1]
        firsts = np.union1d(firsts, np.arange(0, self.rows.n_rows, PIECE)) if may_cut else firsts
        if may_cut and len(firsts) < 2 * len(self.starts):  # they are short, so cutting gains nothing
            firsts = self.starts[:-1]
        stops = np.append(firsts[1:], self.rows.n_rows)
        usable = np.flatnonzero(stops > firsts)
        usable = usable if self.weights is None else usable[self.weights[self.which(firsts[usable])] > 0]
        stride = max(1, int((stops - firsts)[usable].sum()) // size)
        marks = np.arange(0, len(usable), stride)
        # One at random from each stride, as kinds of sequence often take turns.
        chosen = usable[rng.integers(marks, np.minimum(marks + stride, len(usable)))]
        chosen = self._with_each_known_state(chosen, usable, firsts)
        return self if len(chosen) == len(self.starts) - 1 and not may_cut else self.part(firsts[chosen], stops[chosen])

    def _with_each_known_state(self, chosen: Array, usable: Array, firsts: Array) -> Array:
        """A sample that lacks a known state would give its number to another, which EM never undoes."""
        if self.states is None:
            return chosen
        steps = np.flatnonzero(self.states >= 0)
        states, pieces = self.states[steps], np.searchsorted(firsts, steps, "right") - 1
        is_usable = np.isin(pieces, usable)
        for state in np.setdiff1d(states[is_usable], states[np.isin(pieces, chosen)]):
            chosen = np.union1d(chosen, np.bincount(pieces[is_usable & (states == state)]).argmax())
        return chosen


def as_sequences(X: Table, lengths: ArrayLike | None, has_one_feature: bool = False) -> Sequences:
    """From a table and the lengths of its sequences, or from a list of sequences. A vector is one feature."""
    if isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 1 and len(X) and np.ndim(X[0]):
        rows, own = _joined(list(X)), np.array([len(each) for each in X])
    elif isinstance(X, np.ndarray) and X.ndim == 3:
        rows, own = as_rows(X.reshape(-1, X.shape[2])), np.full(len(X), X.shape[1])
    elif _is_list_of_sequences(X, has_one_feature):
        rows, own = _joined(X), np.array([len(each) for each in X])
    else:
        rows, own = as_rows(X if is_frame(X) else _with_columns(X)), None
    if own is not None and lengths is not None and not np.array_equal(lengths, own):
        raise ValueError("X is a list of sequences already, and lengths differs from theirs. Leave it out.")
    if own is not None:
        return Sequences(rows, np.append(0, own.cumsum()), are_listed=True)
    if lengths is None:
        return Sequences(rows, np.array([0, rows.n_rows]))
    return Sequences(rows, borders_of(lengths, rows.n_rows, "X", "rows"))


def _with_columns(X: Any) -> Array:
    array = real_array(X, "X")
    return array[:, None] if array.ndim == 1 else array


def _is_list_of_sequences(X: Any, has_one_feature: bool) -> bool:
    """Lists of equal length are the rows of one table, unless a row has only one value."""
    if not isinstance(X, list | tuple) or not X or not hasattr(X[0], "__len__") or isinstance(X[0], str):
        return False
    if is_frame(X[0]) or np.ndim(X[0]) > 1:
        return True
    try:
        sizes = set(map(len, X))
    except TypeError:
        return False
    return len(sizes) > 1 or (has_one_feature and sizes != {1})


def _joined(sequences: list[Any] | tuple[Any, ...]) -> Rows:
    names = next((as_rows(each).names for each in sequences if is_frame(each)), None)
    parts = []
    for i, each in enumerate(sequences):
        if is_frame(each) and tuple(map(str, getattr(each, "column_names", each.columns))) != names and names:
            raise ValueError(f"Sequence {i} of X does not have the columns of the first, {list(names)}, in that order.")
        if len(each):
            parts.append(_with_columns(each))
            if parts[-1].shape[1:] != parts[0].shape[1:]:
                raise ValueError(f"Sequence {i} of X has shape {parts[-1].shape}, but an earlier one {parts[0].shape}.")
    return Rows(as_rows(np.concatenate(parts) if parts else _with_columns(sequences[0])).data, names)
