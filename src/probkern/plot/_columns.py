"""Finds the columns that a caller asks for, by index or by name."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from probkern._core.columns import named_columns
from probkern._core.frames import is_frame
from probkern._core.intake import real_array
from probkern._core.types import Array, Table


def position(column: int | str, names: Sequence[str] | None, n_columns: int) -> int:
    if isinstance(column, str) and names and column in names:
        return list(names).index(column)
    if isinstance(column, Integral) and -n_columns <= int(column) < n_columns:
        return int(column) % n_columns
    known = f" or one of {list(names)}" if names else ", as the columns have no names"
    raise ValueError(f"There is no column {column!r}. Give an index below {n_columns}{known}.")


def numbers(column: Any, name: str) -> Array:
    """A vector, with nulls as NaN. An array is not copied."""
    return real_array(column.to_frame(), name)[:, 0] if hasattr(column, "to_frame") else real_array(column, name)


class Columns:
    """The caller's table, lined up with the `n_columns` of a model. A vector stands for whichever is asked for."""

    def __init__(self, model: object, n_columns: int, table: Table | None) -> None:
        fitted = getattr(model, "feature_names_in_", None)
        self.n_columns, self.names = n_columns, None if fitted is None else list(fitted)
        self._columns: list[Any] = []
        self._vector: Any = None
        if is_frame(table) or isinstance(table, Mapping):
            self._take_named(dict(named_columns(table)))
        elif table is not None:
            is_series = hasattr(table, "to_frame") or np.ma.isMaskedArray(table)
            array = table if is_series else np.asarray(table)
            if len(array.shape) not in (1, 2):
                raise ValueError(f"The data must be a vector or a table, not of shape {array.shape}.")
            self._columns, self._vector = (list(array.T), None) if len(array.shape) == 2 else ([], array)
        if table is not None and self._vector is None and len(self._columns) != n_columns:
            raise ValueError(f"The data have {len(self._columns)} columns, but the model has {n_columns}.")

    def _take_named(self, columns: dict[Any, Any]) -> None:
        if self.names is None:
            self._columns = list(columns.values())
            self.names = list(columns) if all(isinstance(name, str) for name in columns) else None
        elif absent := [name for name in self.names if name not in columns]:
            raise ValueError(f"The data lack the column {absent[0]!r}, which the model was fitted on.")
        else:
            self._columns = [columns[name] for name in self.names]

    def find(self, column: int | str) -> int:
        return position(column, self.names, self.n_columns)

    def label(self, j: int) -> str:
        own = getattr(self._vector, "name", None)
        return self.names[j] if self.names else str(own) if own else "x" if self.n_columns == 1 else f"column {j}"

    def __getitem__(self, j: int) -> Any:
        return self._columns[j] if self._vector is None else self._vector

    def all_numbers(self) -> list[Array]:
        if self._vector is not None:
            raise ValueError(f"The data are a vector, but the model has {self.n_columns} columns.")
        return [numbers(column, self.label(j)) for j, column in enumerate(self._columns)]
