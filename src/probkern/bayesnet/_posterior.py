"""The answer to a query."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from probkern._core.labels import Labels
from probkern._core.types import Floats, State

ROWS_SHOWN = 64


class Posterior:
    """A joint distribution. `values` has an axis for each of `variables`, and `posterior[state, ...]` is one entry.

    `effective_samples` is None unless it is an estimate.
    """

    def __init__(self, labels: Sequence[Labels], values: Floats, effective_samples: float | None = None) -> None:
        self._labels, self._values, self.effective_samples = labels, values, effective_samples

    @property
    def values(self) -> Floats:
        return self._values

    @property
    def variables(self) -> list[str]:
        return [labels.name for labels in self._labels]

    @property
    def states(self) -> dict[str, list[State]]:
        return {labels.name: list(labels.states) for labels in self._labels}

    def __getitem__(self, states: Any) -> float:
        given = states if isinstance(states, tuple) else (states,)
        if len(given) != len(self._labels):
            raise ValueError(f"Give one state for each of {self.variables}.")
        return float(
            self.values[tuple(labels.required_code(state) for labels, state in zip(self._labels, given, strict=True))]
        )

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        settings = itertools.islice(itertools.product(*(labels.states for labels in self._labels)), ROWS_SHOWN)
        rows = [[*self.variables, "probability"]]
        rows += [[*map(str, setting), f"{p:.6g}"] for setting, p in zip(settings, self.values.flat, strict=False)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        if self.values.size > ROWS_SHOWN:
            lines.append(f"... and {self.values.size - ROWS_SHOWN} more rows")
        if self.effective_samples is not None:
            lines.append(f"(estimated from {self.effective_samples:.0f} effective samples)")
        return "\n".join(lines)
