"""logsumexp and the softmaxes: from any axes of any array to the middle axis of three."""

import math
import operator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from probkern._core.intake import real_array
from probkern._core.output import deliver, direct_output
from probkern._core.types import Array
from probkern.special._exp_sums import log_sums, normalize

type Axes = int | tuple[int, ...] | None


class Layout(NamedTuple):
    """An order of the axes that follows memory and makes the summed ones adjacent."""

    order: tuple[int, ...] | None  # None if they are in it already
    inverse: tuple[int, ...]
    block: tuple[int, int, int]  # (outer, summed, inner)
    ordered_sums: tuple[int, ...]  # the shape of the sums in that order, with keepdims
    kept: tuple[int, ...]  # their shape in the caller's order, without


@lru_cache(256)
def _layout(shape: tuple[int, ...], strides: tuple[int, ...], axis: Axes) -> Layout:
    axes = range(len(shape))
    summed = axes if axis is None or not shape else normalize_axis_tuple(axis, len(shape), "axis")
    by_stride = sorted((i for i in axes if shape[i] != 1), key=lambda i: -abs(strides[i]) or -math.inf)
    last_summed = max((at for at, i in enumerate(by_stride) if i in summed), default=len(shape))
    groups = (
        [i for i in by_stride[:last_summed] if i not in summed],
        [i for i in by_stride if i in summed],
        [i for i in by_stride[last_summed:] if i not in summed],
    )
    moved = iter(groups[0] + groups[1] + groups[2])
    order = tuple(i if shape[i] == 1 else next(moved) for i in axes)
    outer, length, inner = (math.prod(shape[i] for i in group) for group in groups)
    return Layout(
        None if order == tuple(axes) else order,
        tuple(order.index(i) for i in axes),
        (outer, length, inner),
        tuple(1 if i in summed else shape[i] for i in order),
        tuple(shape[i] for i in axes if i not in summed),
    )


def _hashable(axis: Any) -> Axes:
    return axis if axis is None or type(axis) is int else tuple(map(operator.index, np.atleast_1d(axis)))


def logsumexp(
    a: ArrayLike,
    axis: Axes = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    *,
    out: Array | None = None,
) -> Any:
    """log(sum(b * exp(a))) over `axis`, with no overflow and no loss of the small terms.

    `b` broadcasts against `a`, and a term whose `b` is zero drops out. A negative sum gives NaN,
    unless `return_sign` asks for the pair (log|sum|, sign). The result is float32 if all input is.
    """
    x, weights = real_array(a, "a"), None
    single = x.dtype.char == "f"
    if b is not None:
        weights = real_array(b, "b")
        # Python numbers take on the precision of the array beside them.
        precisions = {held.dtype.char for given, held in ((a, x), (b, weights)) if type(given) not in (int, float)}
        single = precisions == {"f"}
        x, weights = np.broadcast_arrays(x, weights)
    if x.ndim == 0:
        x, weights = x[None], None if weights is None else weights[None]
    itemsize = 4 if single else 8
    order, inverse, block, ordered_shape, shape = _layout(x.shape, x.strides, _hashable(axis))
    if keepdims:
        shape = tuple(ordered_shape[i] for i in inverse)
    if block[1] == 1 and weights is None and out is None and not return_sign:  # each sum is its one term
        return deliver(x.reshape(shape).astype(np.float32 if single else np.float64), None)
    inputs = (x,) if weights is None else (x, weights)
    target = direct_output(out, shape, itemsize, *inputs)
    if order is None:
        logs, signs = log_sums(x, weights, block, shape, itemsize, return_sign, target)
    else:
        x, weights = x.transpose(order), None if weights is None else weights.transpose(order)
        logs, signs = log_sums(x, weights, block, ordered_shape, itemsize, return_sign, None)
        logs = logs.transpose(inverse).reshape(shape)
        signs = None if signs is None else signs.transpose(inverse).reshape(shape)
    return deliver(logs, out) if signs is None else (deliver(logs, out), deliver(signs, None))


def softmax(x: ArrayLike, axis: Axes = None, *, out: Array | None = None) -> Any:
    """exp(x) / sum(exp(x)) over `axis`. `out` may be `x` itself."""
    return _normalized(x, axis, out, log=False)


def log_softmax(x: ArrayLike, axis: Axes = None, *, out: Array | None = None) -> Any:
    """x - logsumexp(x) over `axis`, accurate even for the largest term. `out` may be `x` itself."""
    return _normalized(x, axis, out, log=True)


def _normalized(values: ArrayLike, axis: Axes, out: Array | None, log: bool) -> Any:
    x = real_array(values, "x")
    itemsize = 4 if x.dtype.char == "f" else 8
    order, inverse, block, _, _ = _layout(x.shape, x.strides, _hashable(axis))
    if block[1] == 1 and out is None and x.size > 8192:  # each term is its whole sum, unless it is not finite
        with np.errstate(invalid="ignore"):
            zeros = np.subtract(x, x, dtype=f"f{itemsize}")
        return zeros if log else np.add(zeros, 1, out=zeros)
    # Each value is read for the last time before its result is written, so in place is safe.
    target = direct_output(out, x.shape, itemsize, *(() if out is x else (x,)))
    if order is None:
        return deliver(normalize(x, block, itemsize, log, target), out)
    return deliver(normalize(x.transpose(order), block, itemsize, log, None).transpose(inverse), out)
