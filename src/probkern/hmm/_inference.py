"""A model that is ready to run, and its questions about sequences."""

from typing import Any, NamedTuple

import numpy as np

from probkern._core._jobs import for_each
from probkern._core._scoring import Scorer
from probkern._core.types import Array, Floats, Out
from probkern.hmm import _passes
from probkern.hmm._chain import Transitions
from probkern.hmm._paths import draw_path
from probkern.hmm._sequences import Sequences


class Inference(NamedTuple):
    scorer: Scorer
    transitions: Transitions
    initial: Floats  # logs: one row, or one per sequence
    sequences: Sequences
    is_strict: bool  # a sequence that is bad or impossible is an error, rather than NaN

    def _arguments(self) -> tuple[Any, Any, Any, Any, Any, Any]:
        return self.scorer, self.transitions, self.initial, self.sequences.rows, self.sequences.starts, self.is_strict

    def _table(self, n_rows: int | None = None) -> Floats:
        return np.empty((self.sequences.rows.n_rows if n_rows is None else n_rows, self.scorer.n_components))

    def log_likelihoods(self) -> Floats:
        return _passes.forward(*self._arguments())

    def filtered(self, as_logs: bool, out: Out = None) -> tuple[Floats, Floats]:
        """Each step's chances given the steps up to it, and the exact logs of each sequence's last."""
        out, finals = self._table() if out is None else out, self._first_logs()
        flags = np.empty(len(out), np.uint8)
        logs = _passes.forward(*self._arguments(), finals, out, flags, as_logs, True)
        return self.blanked(logs, out), finals

    def _first_logs(self) -> Floats:
        return np.broadcast_to(self.initial, (len(self.sequences.starts) - 1, self.scorer.n_components)).copy()

    def last_logs(self) -> Floats:
        finals = self._first_logs()
        finals[self._failed(_passes.forward(*self._arguments(), finals))] = np.nan
        return finals

    def smoothed(self, out: Out = None) -> tuple[Floats, Floats]:
        out = self._table() if out is None else out
        logs = _passes.smooth(*self._arguments(), out)
        return logs, self.blanked(logs, out)

    def expectations(self, shares: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """As `_passes.smooth` with counts."""
        weights = self.sequences.weights
        logs, firsts, pairs, counts = _passes.smooth(*self._arguments(), shares, weights, True)
        self._failed(logs if weights is None else np.where(weights, logs, 0))  # only for what it raises
        return logs, firsts, pairs, counts

    def viterbi(self) -> tuple[Floats, Array]:
        logs, path = _passes.viterbi(*self._arguments())
        return logs, self.blanked(logs, path)

    def draw_paths(self, n_draws: int, rng: np.random.Generator) -> Array:
        chances, starts = self._table(), self.sequences.starts
        flags, paths = np.empty(len(chances), np.uint8), np.empty((n_draws, len(chances)), np.int64)
        logs = _passes.forward(*self._arguments(), None, chances, flags)
        uniforms = rng.random(out=paths.view(np.float64))  # each is read just before its place is written

        def draw(i: int) -> None:
            draw_path(self.transitions, chances, flags, starts, uniforms[i], paths[i])

        for_each(draw, n_draws, 2.0 * chances.size)
        return self.blanked(logs, paths.T).T

    def blanked(self, logs: Floats, by_step: Array) -> Array:
        """With NaN or -1 for the sequences that have no posterior."""
        for s in self._failed(logs):
            by_step[self.sequences.starts[s] : self.sequences.starts[s + 1]] = (
                np.nan if by_step.dtype.kind == "f" else -1
            )
        return by_step

    def _failed(self, logs: Floats) -> list[int]:
        """The sequences that have no posterior. If `is_strict`, an impossible one raises.

        A log likelihood of -inf may also be a mere overflow, under which the states still have their chances.
        """
        if np.isfinite(logs).all():
            return []
        failed: list[int] = np.flatnonzero(np.isnan(logs)).tolist()
        for s in np.flatnonzero(np.isneginf(logs)).tolist():
            if (step := self._first_impossible_step(s)) is None:
                continue
            if self.is_strict:
                row = self.sequences.starts[s] + step
                raise ValueError(
                    f"Step {step} of sequence {s} (row {row} of X) has probability 0: no state that can be reached "
                    "there can emit it. Look for a zero in the parameters, or in a fit, for known states that they "
                    "rule out or a prior below 1. `score_sequences` gives an impossible sequence -inf."
                )
            failed.append(s)
        return failed

    def _first_impossible_step(self, s: int) -> int | None:
        first, stop = self.sequences.starts[s : s + 2]
        low, high = 0, int(stop - first)  # a prefix of `low` steps is possible
        if self._is_possible(s, high):
            return None
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self._is_possible(s, middle) else (low, middle)
        return low

    def _is_possible(self, s: int, n_steps: int) -> bool:
        finals, starts = self._table(1), self.sequences.starts[s] + np.array([0, n_steps])
        initial = self.initial[s % len(self.initial), None]
        _passes.forward(self.scorer, self.transitions, initial, self.sequences.rows, starts, False, finals)
        return bool(np.isfinite(finals).any())
