"""Distributions on Dask collections, and on large input a slice at a time."""

import operator
from collections.abc import Callable
from functools import partial, wraps
from inspect import signature
from typing import Any, cast

import numpy as np

from probkern._core.intake import checked_weights
from probkern._core.output import float_itemsize
from probkern._core.rowwise import into, refuse_out
from probkern._core.shards import shards_of
from probkern._core.types import Array, Out, Precision
from probkern.stats._operands import has_lazy


def lazy_values(method: Callable[..., Any], x: Any, parameters: tuple[Any, ...], out: Out, dtype: Precision) -> Any:
    """method(x, parameters, None, dtype), block by block."""
    from probkern._core.lazy import elementwise

    refuse_out(out)
    return elementwise(partial(_values, method, dtype), (x, *parameters), f"f{float_itemsize(dtype)}")


def _values(method: Callable[..., Any], dtype: Precision, x: Any, *parameters: Any) -> Any:
    return method(x, parameters, None, dtype)


def blockwise[Method: Callable[..., Any]](method: Method) -> Method:
    """For a method of a frozen univariate distribution, whose arguments broadcast with the parameters."""

    @wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        operands = (*args, *kwargs.values(), *self._parameters) if args or kwargs else self._parameters
        if not has_lazy(None, operands) or not self._family._broadcasts:
            return method(self, *args, **kwargs)
        from probkern._core.lazy import elementwise

        arguments = list(signature(method).bind(self, *args, **kwargs).arguments.values())[1:]
        # Each block is frozen anew, as this object would take all of its parameters along.
        given = dict(zip(signature(self.dist._parse).parameters, self.args, strict=False)) | self.kwds
        given = {name: value for name, value in given.items() if value is not None}
        on_block = partial(_frozen_values, self.dist, tuple(given), method.__name__)
        return elementwise(on_block, (*given.values(), *arguments), np.float64)

    return cast(Method, call)


def _frozen_values(family: Any, names: tuple[str, ...], method: str, *operands: Any) -> Any:
    return getattr(family._at((), dict(zip(names, operands, strict=False))), method)(*operands[len(names) :])


def sliced_values(method: Callable[..., Any], x: Any, parameters: tuple[Any, ...], out: Array, dtype: Precision) -> Any:
    """For an `out` that `method` cannot write straight into."""
    return into(out, lambda part, out=None: method(part, parameters, out, dtype), x)


def lazy_total(logs: Any, weights: Any) -> float:
    """The weighted sum of lazy log densities."""
    shards = shards_of(logs, weights=weights)
    assert shards is not None
    total, n_weighted = shards.reduce(_total, operator.add)
    if weights is not None and shards.starts[-1]:
        checked_weights(n_weighted, "weights", ())  # a block may have no weight, but not every block
    return float(total)


def _total(logs: Array, weights: Any) -> Array:
    """And 1 if it has any weight."""
    if weights is None:
        return np.array([logs.sum(), 1])
    weights = checked_weights(weights, "weights", logs.shape)
    return np.array([(weights[weights > 0] * logs[weights > 0]).sum(), weights.any()])
