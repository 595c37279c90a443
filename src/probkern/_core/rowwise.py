"""Methods that answer row by row: lazily for a Dask collection, and a slice at a time into a large `out`."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, cast

import numpy as np

from probkern._core.errors import counting_from
from probkern._core.frames import has_only_numbers, is_frame
from probkern._core.intake import frame_cells
from probkern._core.shards import ROWS_PER_SLICE, has_rows, is_lazy, sliced
from probkern._core.types import Array

LEAST_ROWS_PER_SLICE = 1024
ABSENT = object()


def rowwise[Method: Callable[..., Any]](method: Method) -> Method:
    """For a method whose first argument and whose result have an entry per row.

    An owner that can change has `_snapshot()`, so that a lazy result is that of the model at the time of the call.
    """
    name = method.__code__.co_varnames[1]

    @wraps(method)
    def call(self: Any, first: Any = ABSENT, /, *args: Any, **kwargs: Any) -> Any:
        if not (args or kwargs) and (type(first) is np.ndarray or not (first is ABSENT or is_lazy(first))):
            return method(self, first)
        args = args if first is ABSENT else (first, *args)
        if not args and name in kwargs:
            args = (kwargs.pop(name),)
        if args and is_lazy(args[0]):
            owner = self._snapshot() if hasattr(self, "_snapshot") else self
            return lazily(partial(_apply, owner, method.__name__, args[1:]), args[0], **kwargs)
        if args and (out := kwargs.pop("out", None)) is not None:
            return into(out, lambda X, **more: method(self, X, *args[1:], **kwargs, **more), args[0])
        return method(self, *args, **kwargs)

    return cast(Method, call)


def _apply(owner: Any, method: str, args: tuple[Any, ...], X: Any, **kwargs: Any) -> Any:
    return getattr(owner, method)(X, *args, **kwargs)


def lazily(function: Callable[..., Any], X: Any, out: object = None, **kwargs: Any) -> Any:
    """A call on no rows gives the result's type and shape, and raises at once what it can."""
    from probkern._core.lazy import by_blocks, without_rows

    refuse_out(out)
    function, empty = partial(function, **kwargs), without_rows(X)
    try:
        nothing = function(empty)
    except ValueError as error:
        error.add_note("Dask input is checked on a block of 0 rows. Only univariate families take parameters per row.")
        raise
    if not isinstance(nothing, dict) and (nothing := np.asarray(nothing)).shape[:1] != (0,):
        raise ValueError("A Dask array must have its rows along the first axis, and the parameters none of their own.")
    return by_blocks(function, X, nothing)


def refuse_out(out: object) -> None:
    if out is not None:
        raise TypeError("Dask input gives a lazy result, so it takes no out=. Use dask.array.store(result, out).")


def into(out: Array, function: Callable[..., Any], X: Any) -> Any:
    """function(X, out=out), by slices if it is large, so that what it holds on the side stays small."""
    if not _can_slice(out, function, X):
        return function(X, out=out)
    step = max(LEAST_ROWS_PER_SLICE, ROWS_PER_SLICE * len(out) // out.size)
    starts = range(0, max(1, len(out) - 1), step)  # no slice is one row, which SciPy's conventions would squeeze
    for start, stop in zip(starts, [*starts[1:], len(out)], strict=True):
        with counting_from(start):
            function(sliced(X, start, stop), out=out[start:stop])
    return out


def _can_slice(out: Array, function: Callable[..., Any], X: Any) -> bool:
    if not isinstance(out, np.ndarray) or out.size <= ROWS_PER_SLICE:
        return False
    if not has_rows(X) or len(X) != len(out) or any(np.may_share_memory(a, out) for a in _arrays_of(X)):
        return False
    try:
        return bool(np.shape(function(sliced(X, 0, 0))) == (0, *out.shape[1:]))
    except ValueError:  # the parameters have an entry per row too, or the whole call will name the fault
        return False


def _arrays_of(X: Any) -> list[Array]:
    """Those that it lets us read in place."""
    if is_frame(X):
        cells = frame_cells(X, "X") if has_only_numbers(X) else []
        return cells if isinstance(cells, list) else [cells]
    return [] if isinstance(X, list | tuple) else [np.asarray(X)]
