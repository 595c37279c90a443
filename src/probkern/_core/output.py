"""Hands results back as callers ask for them, through `out=` and `dtype=`."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from probkern._core._rows import Rows
from probkern._core.types import Array, Out


def float_itemsize(dtype: DTypeLike | None) -> int:
    """The size of the floats that a `dtype=` argument asks for."""
    if dtype is None:
        return 8
    if (wanted := np.dtype(dtype)) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {wanted}.")
    return wanted.itemsize


def _require_fit(out: Array, shape: tuple[int, ...], kind: str, of_what: str) -> None:
    if not isinstance(out, np.ndarray) or out.dtype.kind != kind:
        raise TypeError(f"out must be a NumPy array of {of_what}, not {getattr(out, 'dtype', type(out).__name__)}.")
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}.")
    if not out.flags.writeable:
        raise ValueError("out is read-only.")


def direct_output(out: Out, shape: tuple[int, ...], itemsize: int, *inputs: Array) -> Out:
    """Check `out`, and return it if a loop can write straight into it."""
    if out is None:
        return None
    _require_fit(out, shape, "f", "floats")
    fits = out.flags.carray and out.dtype.isnative and out.itemsize == itemsize
    return out if fits and not any(np.may_share_memory(out, array) for array in inputs) else None


def deliver(result: Array, out: Out) -> Any:
    """`result` as the caller wants it: in `out`, or as a scalar if it has no axes."""
    if out is None:
        return result if result.ndim else result[()]
    if not np.may_share_memory(result, out):
        with np.errstate(over="ignore", under="ignore"):
            np.copyto(out, result)
    return out


def deliver_as(result: Array, out: Out, dtype: DTypeLike | None) -> Any:
    """`deliver`, for a result that was computed without regard to `out` and `dtype`."""
    if out is None and dtype is None and type(result) is np.ndarray and result.itemsize == 8 and result.ndim:
        return result
    result = np.asarray(result)
    if out is not None:
        direct_output(out, result.shape, 0)
    elif result.itemsize != float_itemsize(dtype):
        with np.errstate(over="ignore", under="ignore"):
            result = result.astype(dtype)
    return deliver(result, out)


def output_for(rows: Rows, out: Out, itemsize: int, *trailing: int) -> Out:
    """`direct_output`, for a result with an entry per row."""
    if out is None:
        return None
    columns = rows.data if isinstance(rows.data, list) else [rows.data]
    return direct_output(out, (rows.n_rows, *trailing), itemsize, *columns)


def in_precision_of(rows: Rows, result: Array, out: Out = None) -> Array:
    """float32 input gives float32 results, even where the work had to be done in float64. `out` has its own type."""
    if out is None and result.itemsize == rows.itemsize:
        return result
    delivered: Array = deliver_as(result, out, np.float32)
    return delivered


def deliver_labels(labels: Array, out: Out, n_labels: int) -> Array:
    """Labels run from -1 to `n_labels` - 1."""
    if out is None:
        return labels
    _require_fit(out, labels.shape, "i", "signed integers")
    if n_labels > np.iinfo(out.dtype).max + 1:
        raise ValueError(f"out is {out.dtype}, which is too narrow for {n_labels} labels.")
    out[...] = labels
    return out


def read_only(array: Array) -> Array:
    """A view. The flag is set on the way out, as pickling and copying lose it."""
    view = array.view()
    view.setflags(write=False)
    return view
