"""Distributions on Dask collections, and on large input a slice at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from probkern._core.intake import checked_weights
from probkern._core.output import float_itemsize
from probkern._core.rowwise import into, refuse_out
from probkern._core.shards import is_lazy, shards_of
from probkern._core.types import Array, Out, Precision


def has_lazy(x: object, parameters: tuple[Any, ...]) -> bool:
    return is_lazy(x) or any(map(is_lazy, parameters))


def lazy_values(method: Callable[..., Any], x: Any, parameters: tuple[Any, ...], out: Out, dtype: Precision) -> Any:
    """method(x, parameters, None, dtype), block by block."""
    from probkern._core.lazy import elementwise

    refuse_out(out)
    return elementwise(partial(_values, method, dtype), (x, *parameters), f"f{float_itemsize(dtype)}")


def _values(method: Callable[..., Any], dtype: Precision, x: Any, *parameters: Any) -> Any:
    return method(x, parameters, None, dtype)


def sliced_values(method: Callable[..., Any], x: Any, parameters: tuple[Any, ...], out: Array, dtype: Precision) -> Any:
    """For an `out` that `method` cannot write straight into."""
    return into(out, lambda part, out=None: method(part, parameters, out, dtype), x)


def lazy_total(logs: Any, weights: Any) -> float:
    """The weighted sum of lazy log densities."""
    shards = shards_of(logs, weights=weights)
    assert shards is not None
    return float(shards.reduce(_total, operator.add))


def _total(logs: Array, weights: Any) -> float:
    if weights is None:
        return float(logs.sum())
    weights = checked_weights(weights, "weights", logs.shape)
    return float((weights[weights > 0] * logs[weights > 0]).sum())
