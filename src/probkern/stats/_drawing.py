"""Random draws for any univariate family: shapes, checks, blocks, and location and scale."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from probkern._core._arrays import common_shape
from probkern._core.output import deliver, direct_output, float_itemsize
from probkern._core.randomness import draw_in_blocks
from probkern._core.types import Array, Floats, Out, Precision
from probkern.stats._formulas import Formula
from probkern.stats._uniforms import draw_uniforms

if TYPE_CHECKING:
    from probkern.stats._frozen import Frozen

Fill = Callable[..., Any]  # (rng, out, *shapes)
FEWEST_TO_TRY = 300
NUMBERS = (float, int, np.longdouble)  # the last is what .item() gives for its own kind


def shape_of_draws(size: Any, parameters: tuple[int, ...]) -> tuple[int, ...]:
    """`size`, which the parameters' shape must broadcast to."""
    if size is None:
        return parameters
    if type(size) is int and size >= 0 and parameters in ((), (size,)):
        return (size,)
    shape = tuple(size) if np.iterable(size) else (size,)
    if not all(isinstance(n, int | np.integer) and n >= 0 for n in shape):
        raise ValueError(f"size must be a non-negative integer or a tuple of them, not {size!r}.")
    padded = (1,) * (len(parameters) - len(shape)) + shape
    if not all(n in (1, wanted) for n, wanted in zip(reversed(parameters), reversed(padded), strict=False)):
        raise ValueError(f"size is {size}, but the parameters have shape {parameters}, which does not broadcast to it.")
    return shape


def draw(frozen: Frozen, size: Any, rng: np.random.Generator, out: Out, dtype: Precision) -> Any:
    family, parameters = frozen._family, frozen._parameters
    loc, scale = parameters[-2:]
    # A scale of zero is allowed here, as in SciPy: every draw is then loc.
    ends = family._low(0.0, (*parameters[:-1], scale + (scale == 0)), None, None)
    if ends.size and math.isnan(least(ends)):
        raise ValueError(f"Domain error in arguments: to draw from {frozen!r}, it needs {family._needs} throughout.")
    shape = shape_of_draws(getattr(out, "shape", None) if size is None else size, ends.shape)

    counts = (
        family._is_discrete and dtype is None and out is None and (type(loc) is int or not np.any(np.mod(loc, 1.0)))
    )
    result = (
        None if out is None else direct_output(out, shape, 8, *(p for p in parameters if isinstance(p, np.ndarray)))
    )
    if result is None:
        result = np.empty(shape, np.int64 if counts else np.float64 if float_itemsize(dtype) == 8 else np.float32)
    flat, spread = result.reshape(-1), common_shape(shape, ends.shape)
    flattened = [p if isinstance(p, NUMBERS) else family._flattened(p, spread) for p in parameters]
    draw_in_blocks(partial(_fill, frozen, flattened, flat), flat.size, rng)
    return int(result) if counts and not shape else deliver(result, out)


@np.errstate(over="ignore", under="ignore", divide="ignore")
def _fill(frozen: Frozen, parameters: list[Any], flat: Array, rng: np.random.Generator, block: slice) -> None:
    *shapes, loc, scale = [p if isinstance(p, NUMBERS) else p[block] for p in parameters]
    target = flat[block]
    values, are_counts = target if target.dtype.char == "d" else np.empty(len(target)), target.dtype.kind == "i"
    frozen._family._draw(rng, values, *shapes)
    if not are_counts:
        _shift(values, loc, scale)
    elif (top := values.max()) >= 2.0**62 or not greatest(abs(loc * 1.0)) + top < 2.0**63:
        raise ValueError(f"Draws from {frozen!r} are too large for int64. Pass dtype=np.float64.")
    if values is not target:
        target[:] = values
    if are_counts:  # a loc too large for a float to count from is added to the integers
        _shift(target, int(loc) if isinstance(loc, NUMBERS) else loc.astype(np.int64), 1)


def least(values: Any) -> Any:
    """np.min, which is slow on a number."""
    return values.min() if type(values) is np.ndarray else values


def greatest(values: Any) -> Any:
    return values.max() if type(values) is np.ndarray else values


def draw_by_rejection(
    attempt: Formula, first: Fill, rest: Fill, rng: np.random.Generator, out: Floats, *shapes: Any
) -> None:
    """Try a sampler of ckernels/distributions/draws.h on all at once, and again on those that fail.

    `first` draws the number that it starts from. `rest` is any exact sampler, for when few are left or most fail.
    """
    if len(out) < FEWEST_TO_TRY:
        rest(rng, out, *shapes)
        return
    first(rng, out)
    # The formula takes its second random number in the place of the scale.
    failed = np.flatnonzero(np.isnan(attempt(out, (*shapes, 0.0, draw_uniforms(rng, np.empty(len(out)))), out)))
    again, shapes = np.empty(len(failed)), tuple(shape[failed] if np.ndim(shape) else shape for shape in shapes)
    if 2 * len(failed) > len(out):
        rest(rng, again, *shapes)
    elif len(failed):
        draw_by_rejection(attempt, first, rest, rng, again, *shapes)
    out[failed] = again


def _shift(values: Array, loc: Any, scale: Any) -> None:
    if isinstance(scale, np.ndarray) or scale != 1:
        values *= scale
    if isinstance(loc, np.ndarray) or loc != 0:
        values += loc
