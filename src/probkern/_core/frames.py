"""The cells and column names of a data frame of numbers."""

import sys
from collections import Counter
from typing import Any, cast

import numpy as np

from probkern._core.shards import is_lazy
from probkern._core.types import Array, Table

# Polars takes as long to start a copy of a frame as to give views of so many columns, or to copy so many rows of one.
# One row it copies at once.
LEAST_TO_COPY, SHORT_FRAME = 64, 64
POLARS_NUMBERS = {"Boolean", "Float32", "Float64"} | {f"{u}Int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)}
NARROW_INTEGERS = {"Int8", "Int16", "UInt8", "UInt16"}  # of which one null would make the whole copy float32


def is_frame(value: object) -> bool:
    return hasattr(type(value), "columns")


def library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def raw_cells(frame: Any, name: str) -> Array | list[Array]:
    """A data frame as a matrix, or as its columns where they lie apart. Nulls are NaN or None.

    narwhals takes up to 30 microseconds a column, so plain numbers are fetched without it.
    """
    if library_of(frame) == "polars" and (kinds := _polars_kinds(frame)):
        is_short = frame.height <= (SHORT_FRAME if frame.width >= LEAST_TO_COPY else 1)
        if is_short and len(kinds) == 1 and kinds.isdisjoint(NARROW_INTEGERS):
            return cast(Array, frame.to_numpy())
        # From its inner handles, as the public way wraps each in a Series, which takes four times as long.
        return [column.to_numpy(False, True) for column in frame._df.get_columns()]  # not writable; a copy will do
    return _pandas_cells(frame) if has_only_numbers(frame) else _converted_columns(frame, name)


def _pandas_cells(frame: Any) -> Array | list[Array]:
    """From its blocks, as pandas has no public way to tell whether `to_numpy` would copy."""
    blocks = frame._mgr.blocks
    if len(blocks) == 1 and blocks[0].mgr_locs.indexer == slice(0, len(blocks[0].values), 1):
        return cast(Array, blocks[0].values.T)
    columns = {j: column for block in blocks for j, column in zip(block.mgr_locs, block.values, strict=True)}
    return [columns[j] for j in range(len(columns))]


def _polars_kinds(frame: Any) -> set[str]:
    """The types of its columns, or none unless all are plain numbers."""
    kinds = {kind.__name__ for kind in set(map(type, frame.dtypes))} if hasattr(type(frame), "get_columns") else set()
    return kinds if kinds <= POLARS_NUMBERS else set()


def has_only_numbers(X: Table) -> bool:
    """Where that is quick to tell. False means only that it may hold something else."""
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "fiub"
    if library_of(X) == "polars":
        return bool(_polars_kinds(X))
    blocks = X._mgr.blocks if library_of(X) == "pandas" and is_frame(X) else ()
    return bool(blocks) and all(type(block.values) is np.ndarray and block.dtype.kind in "fiub" for block in blocks)


def _converted_columns(native: Any, name: str) -> list[Array]:
    import narwhals as nw

    if is_lazy(native):
        raise TypeError(f"{name} is a Dask frame, which this call cannot take in blocks. Call .compute() on it.")
    if (arrow := sys.modules.get("pyarrow")) and isinstance(native, arrow.RecordBatch):
        native = arrow.Table.from_batches([native])
    frame = nw.from_native(native, eager_only=True)
    if not frame.columns:
        raise ValueError(f"{name} has no columns.")
    columns = []
    for series in frame.iter_columns():
        dtype = series.dtype
        if dtype == nw.Decimal or (dtype == nw.Boolean and series.null_count()):
            series = series.cast(nw.Float64)
        elif not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object, nw.Unknown)):
            raise ValueError(f"Column {series.name!r} of {name} is {dtype}, not numeric. Drop or encode it.")
        columns.append(series.to_numpy())
    return columns


def names_of(frame: Any) -> list[Any]:
    names = frame.column_names if hasattr(type(frame), "column_names") else frame.columns
    return list(names.tolist() if hasattr(names, "tolist") else names)


def column_names(frame: Any) -> tuple[str, ...] | None:
    """None unless all are strings."""
    if library_of(frame) == "polars":  # which allows no others, and no repeats
        return tuple(frame.columns)
    names = names_of(frame)
    if (kinds := set(map(type, names))) != {str} and not all(issubclass(kind, str) for kind in kinds):
        return None
    if len(set(names)) < len(names):
        raise ValueError(f"The column name {Counter(names).most_common(1)[0][0]!r} is not unique. Rename one.")
    return tuple(names)
