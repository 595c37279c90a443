"""From what a caller wrote to the state that it means. A label is never an index."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from probkern._core._cells import take_objects, unfilled
from probkern._core.types import Array, State

MISSING, UNKNOWN, AMBIGUOUS = -1, -2, -3
READ_AS_NULL = {
    "",
    "#N/A",
    "#NA",
    "<NA>",
    "N/A",
    "NA",
    "NULL",
    "NaN",
    "None",
    "n/a",
    "nan",
    "null",
}  # by pandas.read_csv


def text_of(label: object) -> str:
    return (label.decode(errors="replace") if isinstance(label, bytes) else str(label)).strip().casefold()


def value_of(label: object) -> float | None:
    """The number that a CSV reader could have made of it."""
    text = text_of(label)
    try:
        value = float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return None
    return None if "_" in text or math.isnan(value) else value


def is_null(label: object) -> bool:
    return (
        label is None
        or (isinstance(label, float | np.floating) and label != label)
        or type(label).__name__ in ("NAType", "NaTType")
    )


class Labels:
    """The states of one variable."""

    def __init__(self, name: str, states: tuple[State, ...]) -> None:
        self.name, self.states = name, states
        self.exact: dict[Any, int] = dict(zip(states, range(len(states)), strict=True))
        self.null_like = sorted(map(self.exact.__getitem__, READ_AS_NULL.intersection(states)))

    @cached_property
    def _inexact(self) -> list[tuple[Callable[[object], Hashable], dict[Hashable, list[int]]]]:
        indexes = []
        for key in (text_of, value_of):
            index: dict[Hashable, list[int]] = {}
            for code, state in enumerate(self.states):
                index.setdefault(key(state), []).append(code)
            index.pop(None, None)
            indexes.append((key, index))
        return indexes  # type: ignore[return-value]

    def code(self, label: Any) -> int:
        """The state's index, or MISSING, UNKNOWN or AMBIGUOUS."""
        if type(label) is not str and is_null(label):
            return MISSING
        if label in self.exact:
            return self.exact[label]
        if codes := self._alike(label):
            return codes[0] if len(codes) == 1 else AMBIGUOUS
        return UNKNOWN if text_of(label) else MISSING

    def _alike(self, label: object) -> list[int]:
        """An inexact label matches by its text, or else by its value."""
        for key, index in self._inexact:
            if index and (codes := index.get(key(label))):
                return codes
        return []

    def required_code(self, label: Any) -> int:
        if (code := self.code(label)) < 0:
            raise ValueError(self.complaint(label))
        return code

    def positions_in(self, index: Iterable[Any]) -> Array:
        """Where each state is in a pandas index."""
        codes = [self.required_code(label) for label in index]
        if sorted(codes) != list(range(len(self.states))):
            raise ValueError(f"Expected each state of {self.name!r} once, but the labels are {list(index)}.")
        return np.argsort(codes)

    def complaint(self, label: object) -> str:
        if self.code(label) == AMBIGUOUS:
            candidates = [self.states[code] for code in self._alike(label)]
            return f"{label!r} is ambiguous for {self.name!r}: it could be {candidates}."
        shown = ", ".join(map(repr, self.states[:30])) + ", ..." * (len(self.states) > 30)
        return f"{label!r} is not a state of {self.name!r}, whose states are {shown}."

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Text is held as objects, which rows then share."""
        kinds = set(map(type, self.states))
        return np.array(self.states).dtype if len(kinds) == 1 and str not in kinds else np.dtype(object)

    @cached_property
    def _array(self) -> Array:
        return np.array(self.states)

    @cached_property
    def are_their_codes(self) -> bool:
        return self.states == tuple(range(len(self.states))) and self.dtype.kind == "i"

    def decode(self, codes: Array, out: Array | None = None) -> Array:
        """The labels of int32 codes, with None for -1."""
        if out is None:
            out = unfilled(len(codes), self.dtype if codes.min(initial=0) >= 0 else np.dtype(object))
        if out.dtype == object:
            take_objects((*self.states, None), codes, out)
        else:
            self._array.take(codes, out=out, mode="clip")
        return out


def in_state_order(table: Any, axes: Sequence[Labels]) -> Any:
    """A pandas Series or frame goes by its labels, where it has any of its own."""
    indexes = getattr(table, "axes", ())
    if len(indexes) == len(axes):
        for axis, (index, labels) in enumerate(zip(indexes, axes, strict=True)):
            if type(index).__name__ != "RangeIndex" or set(index) == set(labels.states):
                table = table.take(labels.positions_in(index), axis=axis)
    return table
