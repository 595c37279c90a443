"""Random draws for any univariate family: shapes, checks, blocks, and location and scale."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from probkern._core.output import deliver, direct_output, float_itemsize
from probkern._core.randomness import draw_in_blocks
from probkern._core.types import Array, Floats, Out, Precision
from probkern.stats._formulas import Formula

if TYPE_CHECKING:
    from probkern.stats._frozen import Frozen

Fill = Callable[..., Any]  # (rng, out, *shapes)
FEWEST_TO_TRY = 300


def shape_of_draws(size: Any, parameters: tuple[int, ...]) -> tuple[int, ...]:
    """`size`, which the parameters' shape must broadcast to."""
    if size is None:
        return parameters
    shape = tuple(size) if np.iterable(size) else (size,)
    if not all(isinstance(n, int | np.integer) and n >= 0 for n in shape):
        raise ValueError(f"size must be a non-negative integer or a tuple of them, not {size!r}.")
    padded = (1,) * (len(parameters) - len(shape)) + shape
    if not all(n in (1, wanted) for n, wanted in zip(reversed(parameters), reversed(padded), strict=False)):
        raise ValueError(f"size is {size}, but the parameters have shape {parameters}, which does not broadcast to it.")
    return shape


def draw(frozen: Frozen, size: Any, rng: np.random.Generator, out: Out, dtype: Precision) -> Any:
    family, (*shapes, loc, scale) = frozen._family, frozen._parameters
    # A scale of zero is allowed here, as in SciPy: every draw is then loc.
    ends = family._low(0.0, (*shapes, loc, scale + (scale == 0)), None, None)
    if ends.size and math.isnan(ends.min()):
        raise ValueError(f"Domain error in arguments: to draw from {frozen!r}, it needs {family._needs} throughout.")
    shape = shape_of_draws(getattr(out, "shape", None) if size is None else size, ends.shape)

    counts = family._is_discrete and dtype is None and out is None and not np.any(np.mod(loc, 1.0))
    result = direct_output(out, shape, 8, *(p for p in frozen._parameters if isinstance(p, np.ndarray)))
    if result is None:
        result = np.empty(shape, np.int64 if counts else f"f{float_itemsize(dtype)}")
    flat = result.reshape(-1)
    spread = np.broadcast_shapes(shape, ends.shape) if ends.ndim else shape
    parameters = [family._flattened(p, spread) for p in frozen._parameters]

    def fill(source: np.random.Generator, block: slice) -> None:
        *shapes, loc, scale = (p if isinstance(p, int | float | np.longdouble) else p[block] for p in parameters)
        target = flat[block]
        values = target if target.dtype == np.float64 else np.empty(len(target))
        with np.errstate(over="ignore", under="ignore", divide="ignore"):
            family._draw(source, values, *shapes)
            if counts:  # a loc too large for a float to count from is added to the integers
                if values.max() >= 2.0**62 or not np.max(np.abs(loc * 1.0)) + values.max() < 2.0**63:
                    raise ValueError(f"Draws from {frozen!r} are too large for int64. Pass dtype=np.float64.")
                np.add(values, np.asarray(loc, dtype=np.int64), out=target, dtype=np.int64, casting="unsafe")
                return
            _shift(values, loc, scale)
            if values is not target:
                target[:] = values

    draw_in_blocks(fill, flat.size, rng)
    return int(result) if counts and not shape else deliver(result, out)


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
    failed = np.flatnonzero(np.isnan(attempt(out, (*shapes, 0.0, rng.random(len(out))), out)))
    again, shapes = np.empty(len(failed)), tuple(shape[failed] if np.ndim(shape) else shape for shape in shapes)
    if 2 * len(failed) > len(out):
        rest(rng, again, *shapes)
    elif len(failed):
        draw_by_rejection(attempt, first, rest, rng, again, *shapes)
    out[failed] = again


def draw_uniforms(rng: np.random.Generator, out: Floats) -> None:
    rng.random(out=out)


def _shift(values: Array, loc: Any, scale: Any) -> None:
    if isinstance(scale, np.ndarray) or scale != 1:
        values *= scale
    if isinstance(loc, np.ndarray) or loc != 0:
        values += loc
