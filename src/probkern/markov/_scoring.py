"""Log probabilities of sequences, with missing labels summed out."""

from typing import NamedTuple

import numpy as np

from probkern._core.types import Array, Floats
from probkern.markov._pairs import sum_pairs
from probkern.markov._powers import advance
from probkern.markov._sequences import Sequences
from probkern.special import log_softmax, logsumexp

LOG_SAFE = -650.0  # a probability above e^-650 has lost nothing to underflow


class Steps(NamedTuple):
    rows: Floats  # the transitions, and the start as one more state to come from
    table: Floats  # of their logs, as `sum_pairs` reads it

    @classmethod
    def of(cls, initial: Floats, transitions: Floats) -> Steps:
        rows = np.vstack([transitions, initial])
        return cls(rows, np.pad(_log(rows), ((1, 0), (1, 0))))


def log_probabilities(sequences: Sequences, steps: Steps, given_first: bool) -> Floats:
    rows, table = steps
    if given_first:
        table = np.vstack([table[:-1], np.zeros(len(rows))])
    sums = sum_pairs(sequences.codes, sequences.cuts, table)
    if sequences.has_gaps:
        owners, origins, ends, n_missing = _gaps(sequences, given_first)
        np.add.at(sums, owners, _log_crossings(rows, origins, ends, n_missing))
    return sums


def _log(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def _gaps(sequences: Sequences, given_first: bool) -> tuple[Array, Array, Array, Array]:
    """For each gap that ends in a label: its sequence, the codes before and after it, and its length."""
    codes, borders, start_code = sequences.codes, sequences.borders, len(sequences.labels.states)
    is_missing = np.concatenate([[False], codes < 0])
    edges = np.flatnonzero(is_missing[1:] != is_missing[:-1])
    stops = edges[1::2]
    owners = np.searchsorted(borders, stops, side="right") - 1
    starts = np.maximum(edges[::2][: len(stops)], borders[owners])
    is_leading = starts == borders[owners]
    origins = np.where(is_leading, start_code, codes[starts - 1])
    kept = (starts < stops) & ~(is_leading & given_first)
    return owners[kept], origins[kept], codes[stops[kept]], (stops - starts)[kept]


def _log_crossings(rows: Floats, origins: Array, ends: Array, n_missing: Array) -> Floats:
    kinds, kind_of = np.unique(n_missing * len(rows) + origins, return_inverse=True)
    steps, sources = np.divmod(kinds, len(rows))
    logs = _log(advance(rows[sources], rows[:-1], steps.tolist()))

    # A zero is a true one if even the least likely path of that length could not have underflowed.
    doubtful = (logs[kind_of, ends] < LOG_SAFE) & ((n_missing + 1) * np.log(rows[rows > 0].min()) < LOG_SAFE)
    if len(again := np.unique(kind_of[doubtful])):
        logs[again] = advance(_log(rows[sources[again]]), _log(rows[:-1]), steps[again].tolist(), _log_product)
    return logs[kind_of, ends]


def _log_product(rows: Floats, matrix: Floats) -> Floats:
    result = np.empty_like(rows)
    for row, out in zip(rows, result, strict=True):
        possible = row > -np.inf
        out[:] = log_softmax(logsumexp(row[possible, None] + matrix[possible], axis=0))
    return result
