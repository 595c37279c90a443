"""Turns what callers pass into arrays that the loops can read, or says what is wrong with it."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probkern._core._lists import from_list
from probkern._core._rows import Rows
from probkern._core.blocks import AnyRows
from probkern._core.errors import is_in_block, row_number
from probkern._core.shards import is_lazy
from probkern._core.types import Array, Floats, Table

CELLS_PER_SCAN = 1 << 18
SHORT_FRAME = 4096  # up to this many rows, to copy a column is quicker than to ask for a view of it
POLARS_NUMBERS = {
    "Boolean",
    "Float32",
    "Float64",
    *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
}
NAN_REMEDY = (
    "Drop or impute such rows, or set nan_policy='propagate' to pass over them. "
    "Mixtures and HMMs also take 'marginalize', for missing cells."
)


def real_array(value: ArrayLike, name: str) -> Array:
    """An array of any real dtype and layout. It is copied only if it was not one already."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    if type(value) is float:
        return np.array(value)
    if (array := from_list(value)) is not None:
        return array
    if is_frame(value):
        cells = frame_cells(value, name)
        return np.array(cells).T if isinstance(cells, list) else cells
    if _library_of(value) in ("pandas", "polars") and hasattr(type(value), "to_numpy"):
        value = value.to_numpy()  # type: ignore[union-attr]
    elif hasattr(value, "toarray"):
        raise TypeError(f"{name} is sparse, but dense data is required. Convert it with .toarray().")
    elif _has_masked_values(value):
        raise ValueError(f"{name} has masked values. Fill them with .filled(), or drop them.")
    array = np.asarray(value)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, but {name} is {array.dtype}.")
    if array.dtype.kind != "O":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}.")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold real numbers: {error}") from None


def _has_masked_values(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], np.ndarray) and any(map(_has_masked_values, value))
    return hasattr(value, "recordmask") and bool(np.ma.is_masked(value))


def frozen_floats(value: ArrayLike, name: str) -> Floats:
    """A private, read-only float64 copy, so that nothing derived from it can go stale."""
    array = np.array(real_array(value, name), dtype=np.float64, order="C")
    array.flags.writeable = False
    return array


def packed_floats(value: ArrayLike) -> Floats:
    """What C can read as `double*`, copied only if need be. np.ascontiguousarray alone lets unaligned arrays pass."""
    array = np.ascontiguousarray(value, np.float64)
    return array if array.flags.aligned else array.copy()


def checked_floats(value: ArrayLike, name: str, shape: tuple[int | None, ...]) -> Floats:
    """A finite float64 copy of the given shape, in which None stands for any length but 0."""
    array = np.array(real_array(value, name), dtype=np.float64, order="C")
    if array.size == 0 or array.ndim != len(shape) or any(shape[i] not in (None, n) for i, n in enumerate(array.shape)):
        raise ValueError(f"{name} must have shape {str(shape).replace('None', 'any')}, not {array.shape}.")
    if not np.isfinite(array).all():
        at = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(f"{name}{at.tolist()} is {array[tuple(at)]}, but must be finite.")
    return array


def is_frame(value: object) -> bool:
    return hasattr(type(value), "columns")


def _library_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def frame_cells(frame: Any, name: str) -> Array | list[Array]:
    """A data frame as a matrix, or as its columns where they lie apart. Nulls are NaN.

    narwhals takes up to 30 microseconds a column, so plain numbers are fetched without it.
    """
    if not has_only_numbers(frame):
        return _converted_columns(frame, name)
    return _pandas_cells(frame) if _library_of(frame) == "pandas" else _polars_cells(frame)


def _pandas_cells(frame: Any) -> Array | list[Array]:
    """From its blocks, as pandas has no public way to tell whether `to_numpy` would copy."""
    blocks = frame._mgr.blocks
    if len(blocks) == 1 and blocks[0].mgr_locs.indexer == slice(0, len(blocks[0].values), 1):
        return cast(Array, blocks[0].values.T)
    columns = {j: column for block in blocks for j, column in zip(block.mgr_locs, block.values, strict=True)}
    return [columns[j] for j in range(len(columns))]


def _polars_cells(frame: Any) -> Array | list[Array]:
    if frame.height <= SHORT_FRAME and frame.width > 4 and len(set(map(type, frame.dtypes))) == 1:
        return real_array(frame.to_numpy(), "X")
    return [real_array(column.to_numpy(), "X") for column in frame.get_columns()]


def has_only_numbers(X: Table) -> bool:
    """Where that is quick to tell. False means only that it may hold something else."""
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "fiub"
    if _library_of(X) == "polars" and hasattr(type(X), "get_columns"):
        return bool(X.width) and all(kind.__name__ in POLARS_NUMBERS for kind in set(map(type, X.dtypes)))
    blocks = X._mgr.blocks if _library_of(X) == "pandas" and is_frame(X) else ()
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
        columns.append(real_array(series.to_numpy(), f"Column {series.name!r} of {name}"))
    return columns


def column_names(frame: Any) -> tuple[str, ...] | None:
    """None unless all are strings."""
    names = frame.column_names if hasattr(type(frame), "column_names") else frame.columns
    if not isinstance(names, list):
        names = names.tolist() if hasattr(names, "tolist") else list(names)
    if not all(issubclass(kind, str) for kind in set(map(type, names))):
        return None
    if len(set(names)) < len(names):
        raise ValueError(f"The column name {Counter(names).most_common(1)[0][0]!r} is not unique. Rename one.")
    return tuple(names)


def as_rows(X: Table, name: str = "X") -> Rows:
    """A table (n_samples, n_features)."""
    if type(X) is not np.ndarray and is_frame(X):
        return Rows(frame_cells(X, name), column_names(X))
    matrix = real_array(X, name)
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must have shape (n_samples, n_features), not {matrix.shape}. Reshape your data with "
            f"{name}.reshape(-1, 1) if it has one feature, or {name}.reshape(1, -1) if it is one sample."
        )
    if matrix.shape[1] == 0:
        raise ValueError(f"{name} has 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required.")
    return Rows(matrix)


def checked_weights(value: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
    """One weight per observation, or one for all."""
    weights = real_array(value, name)
    if weights.ndim == 0:
        weights = np.broadcast_to(weights, shape)
    if weights.shape != shape:
        raise ValueError(f"{name} has shape {weights.shape}, but the observations need one each: {shape}.")
    if weights.size and not (weights.min() >= 0 and 0 < weights.max() < np.inf):
        invalid = np.argwhere(~((weights >= 0) & (weights < np.inf)))
        if len(invalid):
            at, value = [*map(row_number, invalid[0, :1]), *invalid[0, 1:].tolist()], weights[tuple(invalid[0])]
            raise ValueError(f"{name}{at} is {value}, but weights must be finite and not negative.")
        if not is_in_block():
            raise ValueError(f"{name} is zero for every observation. At least one weight must be positive.")
    return weights


def borders_of(lengths: ArrayLike, n_steps: int, name: str, steps: str) -> Array:
    """Where each sequence starts among the `steps` of the argument `name`, and where the last one ends."""
    sizes = real_array(lengths, "lengths")
    if sizes.ndim != 1:
        raise ValueError(f"lengths must hold one number per sequence, not have shape {sizes.shape}.")
    is_plain = sizes.dtype.kind == "i" and sizes.min(initial=0) >= 0
    if not is_plain and len(faults := np.flatnonzero(~((sizes >= 0) & (sizes == np.floor(sizes))))):
        raise ValueError(f"lengths[{faults[0]}] is {sizes[faults[0]]}, but must be a whole number of at least 0.")
    if (total := sizes.sum(dtype=np.float64)) != n_steps:
        raise ValueError(f"lengths must sum to the {n_steps} {steps} in {name}, but they sum to {total:.0f}.")
    borders = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(dtype=np.int64, out=borders[1:])
    return borders


def with_sample_weight(rows: Rows, weights: ArrayLike | None, name: str = "sample_weight") -> Rows:
    return rows if weights is None else rows.with_weights(checked_weights(weights, name, (rows.n_rows,)))


def column_label(rows: AnyRows, column: int) -> str:
    return f"column {rows.names[column]!r}" if rows.names else f"column {column}"


def _scan(rows: Rows) -> Iterator[tuple[slice, Floats]]:
    step = max(1, CELLS_PER_SCAN // rows.n_features)
    for start in range(0, rows.n_rows, step):
        part = slice(start, start + step)
        yield part, rows.take(part)


def finite_rows(rows: Rows) -> NDArray[np.bool_]:
    finite = np.empty(rows.n_rows, dtype=bool)
    for part, block in _scan(rows):
        finite[part] = np.isfinite(block).all(axis=1)
    return finite


def largest_cell(rows: Rows) -> float:
    """Of those that are finite."""
    return max((block.max(where=np.isfinite(block), initial=-np.inf) for _, block in _scan(rows)), default=-np.inf)


def first_fault(
    rows: AnyRows, is_faulty: Callable[[Floats], Array], weighted_only: bool = False
) -> tuple[str, float] | None:
    """The place and value of the first such cell. The loops notice faults for free, so this runs once they have."""
    return next(filter(None, rows.map(_first_fault, is_faulty, weighted_only)), None)


def _first_fault(rows: Rows, is_faulty: Callable[[Floats], Array], weighted_only: bool) -> tuple[str, float] | None:
    for part, block in _scan(rows):
        faulty = is_faulty(block)
        if weighted_only and rows.weights is not None:
            faulty[rows.weights[part] == 0] = False
        if faulty.any():
            row, column = np.argwhere(faulty)[0]
            return f"row {row_number(part.start + row)}, {column_label(rows, column)}", block[row, column]
    return None


def require_finite(
    rows: AnyRows, name: str = "X", remedy: str = NAN_REMEDY, *, weighted_only: bool = False, missing_ok: bool = False
) -> None:
    """Name the first infinity, or NaN unless `missing_ok`."""
    if fault := first_fault(rows, np.isinf if missing_ok else lambda block: ~np.isfinite(block), weighted_only):
        place, value = fault
        raise ValueError(f"{name} contains {'NaN' if np.isnan(value) else 'infinity'} in {place}. {remedy}")


def require_cells(rows: Rows, is_valid: Callable[[Floats], Array], missing_ok: bool, expected: str) -> None:
    """Name the first cell of X that is not finite, or is not what is `expected`."""
    require_finite(rows, missing_ok=missing_ok)
    if fault := first_fault(rows, lambda block: ~(is_valid(block) | np.isnan(block))):
        raise ValueError(f"X has {fault[1]:.15g} in {fault[0]}, but each cell must be {expected}")
