"""Columns of labels, read through each library's own codes."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from probkern._core._cells import factorize
from probkern._core.frames import is_frame, library_of
from probkern._core.types import Array, Table

FEW_LABELS = 4096  # fewer become Python objects sooner than Polars plans a query
FEW_TEXTS = 128  # or than pandas factorizes them
FEW_ROWS = 16  # Polars gives so many as tuples sooner than it gives a Series for each column


def named_columns(rows: Table, as_labels: bool = False) -> list[tuple[Any, Any]]:
    """Columns that are only wanted `as_labels` may come as tuples."""
    frame: Any = rows
    if library_of(rows) == "pandas" and is_frame(rows):  # without a Series for each, which takes ten times as long
        wrap = sys.modules["pandas"].arrays.NumpyExtensionArray
        arrays = [wrap(each) if type(each) is np.ndarray else each for each in frame._iter_column_arrays()]
        return list(zip(_listed(frame.columns), arrays, strict=True))
    if isinstance(rows, Mapping) or (is_frame(rows) and hasattr(type(rows), "iloc")):
        return list(frame.items())
    if hasattr(type(rows), "column_names"):
        return list(zip(frame.column_names, frame.columns, strict=True))
    if hasattr(type(rows), "get_columns"):
        is_short = as_labels and 0 < frame.height <= FEW_ROWS
        is_little_text = is_short and {type(kind).__name__ for kind in frame.dtypes} == {"String"}
        columns = zip(*frame.rows(), strict=True) if is_little_text else frame.get_columns()
        return list(zip(frame.columns, columns, strict=True))
    raise TypeError(f"rows must be a pandas, Polars or Arrow frame, or a dict of columns, not {type(rows).__name__}.")


def _is_arrow_text(values: Any) -> bool:
    return getattr(values.dtype, "storage", None) == "pyarrow" and values.dtype.type is str


def _listed(values: Any) -> list[Any]:
    """The items of a pandas array or index."""
    if _is_arrow_text(values):
        return list(getattr(values, "array", values).__arrow_array__().to_pylist())
    return list(values.tolist())


def sliceable(name: object, column: Any, remedy: str = "") -> Any:
    if type(column) in (list, tuple):
        return column
    if (library := library_of(column)) in ("polars", "pyarrow", "pandas"):
        return getattr(column, "array", column) if library == "pandas" else column  # its own array slices by position
    if np.ma.is_masked(column):
        column = np.where(column.mask, None, column.data.astype(object))
    if not isinstance(column, list | tuple | range) and np.ndim(column) != 1:
        raise ValueError(f"Column {name!r} must be a sequence with one value per row. {remedy}".rstrip())
    return column


def factorized(part: Any) -> tuple[Array, list[Any]]:
    """Integer codes, and the label of each. A code out of range is a null."""
    if type(part) in (list, tuple):
        return factorize(np.fromiter(part, object, len(part)))
    library = library_of(part)
    if library == "pandas" and len(part) < FEW_TEXTS and _is_arrow_text(part):
        part = _listed(part)
    elif library == "pandas":
        codes, labels = (part.codes, part.categories) if hasattr(part, "codes") else part.factorize()
        return codes, _listed(labels)
    if library == "pyarrow":
        if any(
            getattr(chunk, "dictionary", None) and chunk.dictionary.null_count for chunk in getattr(part, "chunks", ())
        ):
            part = part.cast(part.type.value_type)  # Arrow cannot merge dictionaries that hold a null
        encoded = (part.combine_chunks() if hasattr(part, "combine_chunks") else part).dictionary_encode()
        return encoded.indices.cast("int32").fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
    if library == "polars" and len(part) < FEW_LABELS and not part.dtype.is_temporal():
        part = part.to_list()
    elif library == "polars" and part.dtype != (polars := sys.modules["polars"]).Object:
        if part.dtype == polars.Enum:
            return part.to_physical().cast(polars.Int32).fill_null(-1).to_numpy(), part.dtype.categories.to_list()
        labels = part.drop_nulls().unique()
        codes = part.to_physical().replace_strict(
            labels.to_physical(), range(len(labels)), default=-1, return_dtype=polars.Int32
        )
        return codes.to_numpy(), labels.to_list()
    if isinstance(part, np.ndarray) and part.dtype.kind in "iub" and part.min() >= 0 and part.max() < 1024:
        return part.astype(np.int16), list(map(bool if part.dtype.kind == "b" else int, range(int(part.max()) + 1)))
    return factorize(part if isinstance(part, np.ndarray) else np.fromiter(part, object, len(part)))
