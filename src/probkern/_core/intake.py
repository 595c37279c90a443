"""Turns what callers pass into arrays that the loops can read, or says what is wrong with it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._arrays import all_finite, frozen_copy
from probkern._core._lists import from_list, from_vectors
from probkern._core._rows import Rows, are_real_columns, plain_rows, survey_weights
from probkern._core.errors import is_in_block, row_number
from probkern._core.frames import column_names, is_frame, library_of, names_of, raw_cells
from probkern._core.types import Array, Floats, Table


def real_array(value: ArrayLike, name: str) -> Array:
    """An array of any real dtype and layout. It is copied only if it was not one already."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    if isinstance(value, float):
        return np.array(value)
    if (array := from_list(value)) is not None:
        return array
    if is_frame(value):
        cells = frame_cells(value, name)
        return from_vectors(cells).T if isinstance(cells, list) else cells
    if (library := library_of(value)) in ("pandas", "polars") and hasattr(type(value), "to_numpy"):
        series: Any = value
        held = getattr(series, "values", None) if library == "pandas" else None  # far quicker than to_numpy
        value = plain = held if type(held) is np.ndarray else series.to_numpy()
        if library == "pandas" and plain.dtype.kind == "O":
            value = series.to_numpy(na_value=np.nan)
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
        may_have = bool(value) and isinstance(value[0], np.ndarray) and set(map(type, value)) != {np.ndarray}
        return may_have and any(map(_has_masked_values, value))
    return hasattr(value, "recordmask") and bool(np.ma.is_masked(value))


def frozen_floats(value: ArrayLike, name: str) -> Floats:
    """A private, read-only float64 copy, so that nothing derived from it can go stale."""
    return frozen_copy(real_array(value, name))


def packed_floats(value: ArrayLike) -> Floats:
    """What C can read as `double*`, copied only if need be. np.ascontiguousarray alone lets unaligned arrays pass."""
    array = np.ascontiguousarray(value, np.float64)
    return array if array.flags.aligned else array.copy()


def checked_floats(value: ArrayLike, name: str, shape: tuple[int | None, ...]) -> Floats:
    """A finite float64 copy of the given shape, in which None stands for any length but 0."""
    array = np.array(real_array(value, name), dtype=np.float64, order="C")
    if array.size == 0 or not (array.shape == shape or _fits(array.shape, shape)):
        raise ValueError(f"{name} must have shape {str(shape).replace('None', 'any')}, not {array.shape}.")
    if not all_finite(array):
        at = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(f"{name}{at.tolist()} is {array[tuple(at)]}, but must be finite.")
    return array


def _fits(shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    return len(shape) == len(wanted) and all(wanted[i] in (None, n) for i, n in enumerate(shape))


def frame_cells(frame: Any, name: str) -> Array | list[Array]:
    """A data frame as a real matrix, or as real columns where they lie apart."""
    if not isinstance(cells := raw_cells(frame, name), list):
        return real_array(cells, name)
    if are_real_columns(cells):
        return cells
    return [
        column if column.dtype.kind in "fiub" else real_array(column, f"Column {names_of(frame)[j]!r} of {name}")
        for j, column in enumerate(cells)
    ]


def as_rows(X: Table, name: str = "X") -> Rows:
    """A table (n_samples, n_features)."""
    if (rows := plain_rows(X)) is not None:
        return rows
    if is_frame(X):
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
    least, greatest, _, total = survey_weights(weights)
    if weights.size and not (least >= 0 and 0 < greatest < np.inf and total > 0):
        invalid = np.argwhere(~((weights >= 0) & (weights <= np.finfo(np.float64).max)))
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
