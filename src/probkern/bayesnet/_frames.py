"""Evidence from a frame or a dict of columns, a slab of rows at a time."""

import difflib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from probkern._core._cells import translate
from probkern._core.arguments import ON_UNKNOWN, one_of
from probkern._core.columns import factorized, named_columns, sliceable
from probkern._core.errors import row_number
from probkern._core.labels import AMBIGUOUS, MISSING, UNKNOWN, text_of
from probkern._core.types import Array, Table
from probkern.bayesnet._circuit import Pattern, Scope
from probkern.bayesnet._model import Model

CELLS_PER_SLAB, LEAST_ROWS_PER_SLAB = 1 << 21, 1 << 13
NULLS = one_of("auto", "missing", "state")
NEAR_MISS = 0.75  # the similarity from which an unknown column is taken for a misspelt variable


class Slab(NamedTuple):
    rows: slice | Array
    pattern: Pattern
    codes: Array  # (n_observed, n_rows), in the order of the variables' numbers


class Evidence:
    """The columns that belong to variables, less those of the `excluded`. Columns in `others` are expected."""

    def __init__(
        self,
        model: Model,
        rows: Table,
        excluded: Iterable[int],
        on_unknown: str,
        nulls: str,
        others: Iterable[str] = (),
    ) -> None:
        ON_UNKNOWN.check("on_unknown", on_unknown)
        NULLS.check("nulls", nulls)
        self.model, self.on_unknown, self.nulls = model, on_unknown, nulls
        given = [(name, column) for name, column in named_columns(rows, as_labels=True) if name not in others]
        matched = _match(model, [name for name, _ in given], excluded := set(excluded))
        columns = {v: sliceable(*given[i], "For one row, use query.") for v, i in sorted(matched.items())}
        lengths = {model.names[v]: len(column) for v, column in columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"The columns differ in length: {lengths}.")
        self.n_rows: int = next(iter(lengths.values()))
        self.columns = {v: column for v, column in columns.items() if v not in excluded}
        self._step = max(LEAST_ROWS_PER_SLAB, CELLS_PER_SLAB // max(1, len(self.columns)))
        self._kept: list[Slab] = []

    def __iter__(self) -> Iterator[Slab]:
        return iter(self._kept) if self._kept else self._slabs()

    def _slabs(self) -> Iterator[Slab]:
        """A column that had a null counts as partial from then on, so that the plans needed stay few."""
        step = self._step
        partial: set[int] = set()
        with_nulls: set[int] = set()
        never_seen = {
            (v, code) for v in self.columns for code in self.model.labels[v].null_like if self.nulls == "auto"
        }
        for start in range(0, self.n_rows, step):
            rows = slice(start, min(start + step, self.n_rows))
            codes = np.empty((len(self.columns), rows.stop - start), dtype=np.int32)
            by_variable = dict(zip(self.columns, codes, strict=True))
            for v, out in by_variable.items():
                has_nulls, has_gaps = self._encode(v, start, out)
                if has_gaps:
                    partial.add(v)
                if has_nulls:
                    with_nulls.add(v)
            never_seen = {(v, code) for v, code in never_seen if code not in by_variable[v]}
            if rows.stop == self.n_rows and (doubtful := [pair for pair in never_seen if pair[0] in with_nulls]):
                raise self._doubt(*min(doubtful))
            yield Slab(rows, Pattern(Scope(self.columns.keys() - partial), Scope(partial)), codes)

    def ever_observed(self) -> set[int]:
        """A single slab is kept for the passes to come."""
        if not 0 < self.n_rows <= self._step:
            return set(filter(self._is_ever_observed, self.columns))
        self._kept = list(self._slabs())
        return {v for v, most in zip(self.columns, self._kept[0].codes.max(axis=1).tolist(), strict=True) if most >= 0}

    def _is_ever_observed(self, v: int) -> bool:
        start = 0
        while start < self.n_rows:
            codes = np.empty(min(8 * start + 16, CELLS_PER_SLAB, self.n_rows - start), dtype=np.int32)
            self._encode(v, start, codes)
            if codes.max() >= 0:
                return True
            start += len(codes)
        return False

    def _encode(self, v: int, start: int, out: Array) -> tuple[bool, bool]:
        """Fill `out` with the states' codes. Returns whether there are nulls, and whether any cell is missing."""
        labels, part = self.model.labels[v], self.columns[v]
        part = part if len(out) == self.n_rows else part[start : start + len(out)]
        codes, found = factorized(part)
        if found and type(found[-1]) is not str and _is_float32(part):
            found = [None if label is None else float(str(np.float32(label))) for label in found]  # as it was written
        meanings = np.array([*map(labels.code, found), MISSING], dtype=np.int32)
        if self.nulls == "state" and len(labels.null_like) == 1:
            meanings[meanings == MISSING] = labels.null_like[0]
        least = translate(codes, meanings, out)
        if least == AMBIGUOUS or (least == UNKNOWN and self.on_unknown == "raise"):
            row = int(out.argmin())
            advice = " To treat it as unobserved, pass on_unknown='missing'." * (least == UNKNOWN)
            raise ValueError(f"In row {row_number(start + row)}, {labels.complaint(found[codes[row]])}{advice}")
        has_nulls = least == MISSING or (least == UNKNOWN and MISSING in out)
        if has_nulls and self.nulls == "state" and labels.null_like:
            states = [labels.states[code] for code in labels.null_like]
            raise ValueError(
                f"A null in column {labels.name!r} could be any of {states}. "
                "Read the file so that they stay text, as with pandas's keep_default_na=False."
            )
        if least == UNKNOWN:
            np.maximum(out, MISSING, out=out)
        return has_nulls, least < 0

    def _doubt(self, v: int, code: int) -> ValueError:
        name, state = self.model.names[v], self.model.labels[v].states[code]
        return ValueError(
            f"Column {name!r} has nulls but never the state {state!r}, which CSV readers such as pandas's turn into a "
            f"null. Pass nulls='state' if they mean {state!r}, or nulls='missing' if they are unobserved."
        )


def _is_float32(column: Any) -> bool:
    return str(getattr(column, "dtype", getattr(column, "type", None))).lower() in ("float32", "float")


def _match(model: Model, names: list[Any], excluded: set[int]) -> dict[int, int]:
    """{variable: position}. A name matches exactly, or else whatever its case and outer spaces."""
    matched: dict[int, int] = {}
    loose: dict[str, list[int]] = {}
    exact = set(names)
    for v, name in () if exact <= model.index.keys() else enumerate(model.names):
        if name not in exact:
            loose.setdefault(text_of(name), []).append(v)
    strangers = []
    for position, name in enumerate(names):
        candidates = [model.index[name]] if name in model.index else loose.get(text_of(name), [])
        if len(candidates) > 1 or (candidates and candidates[0] in matched):
            raise ValueError(
                f"Column {name!r} is ambiguous: it and the variable {model.names[candidates[0]]!r} do not pair off."
            )
        if candidates:
            matched[candidates[0]] = position
        else:
            strangers.append(name)
    absent = {text: model.names[vs[0]] for text, vs in loose.items() if vs[0] not in matched and vs[0] not in excluded}
    for name in strangers:
        written = text_of(name)
        meant = [text for text in absent if len(written) <= len(text) + 2]  # more, as in smoker_id, is another name
        if close := difflib.get_close_matches(written, meant, 1, NEAR_MISS):
            raise ValueError(
                f"Column {name!r} is not a variable, but is close to {absent[close[0]]!r}. Rename or drop it."
            )
    if not matched:
        raise ValueError(f"None of the columns {names[:8]} is a variable of the network, such as {model.names[:8]}.")
    return matched
