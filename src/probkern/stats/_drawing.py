"""The shape of random draws, and where counts start."""

from typing import Any

import numpy as np

from probkern._core.types import Array

TOO_LARGE = "The draws are too large for int64. Pass dtype=np.float64."


def shape_of_draws(size: Any, parameters: tuple[int, ...]) -> tuple[int, ...]:
    """`size`, which the parameters' shape must broadcast to."""
    if size is None:
        return parameters
    if type(size) is int and size >= 0 and parameters in ((), (size,)):
        return (size,)
    if type(size) is tuple and not parameters and all(type(n) is int and n >= 0 for n in size):
        return size
    if type(size) is np.int64:
        return shape_of_draws(int(size), parameters)
    shape = tuple(size) if np.iterable(size) else (size,)
    if not all(isinstance(n, int | np.integer) and n >= 0 for n in shape):
        raise ValueError(f"size must be a non-negative integer or a tuple of them, not {size!r}.")
    padded = (1,) * (len(parameters) - len(shape)) + shape
    if not all(n in (1, wanted) for n, wanted in zip(reversed(parameters), reversed(padded), strict=False)):
        raise ValueError(f"size is {size}, but the parameters have shape {parameters}, which does not broadcast to it.")
    return shape


def shape_of_vectors(size: Any, stack: tuple[int, ...]) -> tuple[int, ...]:
    """SciPy's default size for a vector is 1, which for a stack means one of each."""
    return stack if stack and np.ndim(size) == 0 and size == 1 else shape_of_draws(size, stack)


def trimmed(parameter: Any, n_axes: int) -> Array:
    """Without the leading axes, of length 1, that it may have beyond the draws'."""
    array = np.asarray(parameter)
    return array.reshape(array.shape[max(0, array.ndim - n_axes) :])


def is_whole(loc: Any) -> bool:
    if type(loc) is int:
        return True
    with np.errstate(invalid="ignore"):
        return not np.any(np.mod(loc, 1.0))


def shifted_counts(counts: Array, loc: Any) -> Any:
    """In place and in integers, as a whole `loc` may be too large for a float to count from."""
    if counts.size and (loc if type(loc) is int else np.any(loc)):
        if not np.max(abs(loc * 1.0)) + counts.max() < 2.0**63:
            raise ValueError(TOO_LARGE)
        counts += trimmed(loc, counts.ndim).astype(np.int64)
    return counts if counts.ndim else int(counts)
