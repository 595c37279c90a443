"""From a table of labels to the whole numbers that the kernels read."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from probkern._core._cells import labels_in_use, translate
from probkern._core._lists import from_list
from probkern._core._rows import Rows
from probkern._core.columns import factorized, named_columns, sliceable
from probkern._core.errors import row_number
from probkern._core.faults import first_fault, require_finite
from probkern._core.frames import column_names, has_only_numbers, is_frame
from probkern._core.intake import as_rows
from probkern._core.labels import MISSING, Labels, is_null, text_of
from probkern._core.shards import Shards
from probkern._core.summary import sample_rows
from probkern._core.types import Array, Floats, Table
from probkern.mixture._discrete_families import Tables

MOST_CATEGORIES = 100_000  # in a column
WIDEST_SPAN = 1024  # of whole numbers that can stand for themselves
UNKNOWN_VALUE = 0.5  # no category is coded as a fraction
UNKNOWN_REMEDY = "To treat it as a missing cell, set on_unknown='missing'."


class LabelTable:
    """X as `numbers` if it holds nothing else, and as each column's codes and distinct labels on demand."""

    def __init__(self, X: Table) -> None:
        if not (is_frame(X) or isinstance(X, np.ndarray) or hasattr(X, "toarray")):
            numbers = from_list(X)
            X = np.array(X, dtype=object) if numbers is None or not abs(numbers).max() < 2**53 else numbers
        if isinstance(X, np.ndarray) and X.ndim != 2:
            as_rows(np.broadcast_to(0, X.shape))  # to complain of the shape, not of text
        self._source = X
        self.numbers = as_rows(X) if has_only_numbers(X) or not any(map(_may_hold_text, self._columns)) else None
        self.names = self.numbers.names if self.numbers else column_names(X) if is_frame(X) else None
        self.n_features = self.numbers.n_features if self.numbers else len(self._columns)

    @cached_property
    def _columns(self) -> list[Any]:
        X = self._source
        return [column for _, column in named_columns(X)] if is_frame(X) else list(X.T) if hasattr(X, "flat") else []

    @cached_property
    def factorized(self) -> list[tuple[Array, list[Any]]]:
        columns = enumerate(self._columns)
        return [factorized(sliceable(j, column)) if len(column) else (np.empty(0, int), []) for j, column in columns]


def _may_hold_text(column: Any) -> bool:
    kind = str(getattr(column, "dtype", getattr(column, "type", ""))).lower().lstrip("<>")
    return not re.match(r"u?int\d|float|double|bool|complex|[ifc]\d", kind)


class Survey(NamedTuple):
    """The columns of a table of labels, and if they were asked for, the labels in each."""

    names: tuple[str, ...] | None
    labels: list[Any]

    @classmethod
    def of(cls, table: LabelTable | Shards, with_labels: bool) -> Survey:
        if isinstance(table, Shards):
            first = None if with_labels else {next(iter(table.filled)): ()}
            return table.reduce(lambda X: cls.of(LabelTable(X), with_labels), cls.merge, first)
        return cls(table.names, Categories.labels_in(table) if with_labels else [()] * table.n_features)

    def merge(self, other: Survey) -> Survey:
        both = zip(self.labels, other.labels, strict=True)
        return self._replace(labels=[list(dict.fromkeys([*mine, *theirs])) for mine, theirs in both])


class Categories:
    """Each column's categories. Whole numbers in a narrow range stand for themselves, so such X is not copied."""

    def __init__(self, states: Sequence[Iterable[Any]], names: Sequence[str] | None) -> None:
        self.columns = [
            Labels(f"column {j}" if names is None else names[j], tuple(np.asarray(each, dtype=object).tolist()))
            for j, each in enumerate(states)
        ]
        for labels in self.columns:
            if not labels.states:
                raise ValueError(f"X has no value in {labels.name}, so nothing can be learnt of it. Drop it.")
            if not len(labels.exact) == len(labels.states) <= MOST_CATEGORIES or any(map(is_null, labels.states)):
                raise ValueError(
                    f"{labels.name!r} may have up to {MOST_CATEGORIES} different categories, none of them null, but "
                    f"has {len(labels.states)}: {list(labels.states[:10])}. Drop it, or bin it if it is continuous."
                )
        own = [_own_values(labels.states) for labels in self.columns]
        self.are_own_values = all(values is not None for values in own)
        self.values: list[Floats] = [
            np.arange(float(len(labels.states))) if values is None else values
            for labels, values in zip(self.columns, own, strict=True)
        ]

    @classmethod
    def found_in(cls, survey: Survey, known: Categories | None = None) -> Categories:
        """The `known` categories, then the new ones in sorted order."""
        return cls._joined(known, survey.labels, survey.names)

    @classmethod
    def labels_in(cls, table: LabelTable) -> list[Any]:
        """Each column's, in any order."""
        rows = table.numbers
        if rows is not None and rows.n_rows:
            # A sample has nearly all of them, and a quick pass finds the rows that have others.
            found, block = None, sample_rows(rows)
            while np.isfinite(block).any(axis=0).all() or found is not None:
                found = cls._joined(found, [_distinct_numbers(column) for column in block.T], table.names)
                if not found.are_own_values:
                    break
                anything = np.ones((1, sum(map(len, found.values))))
                scorer = found.tables(True, False).scorer(anything, np.ones(1), True)
                if not (unknown := np.isnan(scorer.log_totals(rows, False))).any():
                    return [labels.states for labels in found.columns]
                block = sample_rows(rows, lambda _, unknown=unknown: unknown)  # type: ignore[misc]
                if np.isinf(block).any():
                    break
        return [labels_in_use(*column) for column in table.factorized]

    @classmethod
    def _joined(cls, known: Categories | None, found: list[Any], names: Sequence[str] | None) -> Categories:
        columns = []
        for j, labels in enumerate(found):
            old = known.columns[j] if known else Labels("", ())
            new = {_tidy(label) for label in labels if old.code(label) < MISSING} - {np.inf, -np.inf}
            columns.append([*old.states, *sorted(new, key=lambda label: (isinstance(label, str), label))])
            if new:
                _require_unlike(columns[-1], j if names is None else names[j])
        return cls(columns, names)

    def tables(self, marginalizes: bool, skips_unknown: bool) -> Tables:
        return Tables(self.values, partial(self._require_known, marginalizes, skips_unknown), skips_unknown)

    def _require_known(self, marginalizes: bool, skips_unknown: bool, rows: Rows) -> None:
        require_finite(rows, missing_ok=marginalizes)

        def is_unknown(block: Floats) -> Array:
            known = [np.isin(column, values) for column, values in zip(block.T, self.values, strict=True)]
            return ~(np.column_stack(known) | np.isnan(block))

        if not skips_unknown and (fault := first_fault(rows, is_unknown)):
            raise ValueError(
                f"X has {fault[1]:.15g} in {fault[0]}, which is not among its categories. {UNKNOWN_REMEDY}"
            )

    def encode(self, table: LabelTable, refuse_unknown: bool) -> Rows:
        if table.n_features != len(self.columns):
            raise ValueError(f"X has {table.n_features} features, but there are categories for {len(self.columns)}.")
        if table.numbers is not None and self.are_own_values:
            return table.numbers
        columns = []
        for labels, values, (codes, found) in zip(self.columns, self.values, table.factorized, strict=True):
            meanings = np.array([*map(labels.code, found), MISSING], dtype=np.int32)
            states = np.empty(len(codes), np.int32)
            if translate(codes, meanings, states) < MISSING and refuse_unknown:
                row = int(states.argmin())
                raise ValueError(f"In row {row_number(row)}, {labels.complaint(found[codes[row]])} {UNKNOWN_REMEDY}")
            columns.append(np.append(values, [UNKNOWN_VALUE, UNKNOWN_VALUE, np.nan])[states])
        return Rows(columns, table.names)


def _own_values(states: tuple[Any, ...]) -> Floats | None:
    if not all(isinstance(state, int | float) and abs(state) < 2**24 and state == int(state) for state in states):
        return None
    return np.array(states, np.float64) if max(states) - min(states) < max(WIDEST_SPAN, 2 * len(states)) else None


def _require_unlike(labels: list[Any], column: int | str) -> None:
    first: dict[str, Any] = {}
    for label in labels:
        if (twin := first.setdefault(text_of(label), label)) is not label:
            raise ValueError(
                f"Column {column!r} of X has the labels {[twin, label]}, which differ only in case or type. "
                "Make them the same, or pass categories= to say which categories there are."
            )


def _distinct_numbers(column: Floats) -> list[float]:
    return np.unique(column[np.isfinite(column)]).tolist()  # type: ignore[no-any-return]


def _tidy(label: Any) -> Any:
    """Without outer spaces, and an integer if it is whole."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, float):
        return int(label) if label.is_integer() else label
    return label if isinstance(label, int) else (label.decode() if isinstance(label, bytes) else str(label)).strip()
