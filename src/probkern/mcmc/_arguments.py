"""Checks on the arguments that all samplers take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.arguments import integer_between
from probkern._core.intake import real_array
from probkern._core.types import Floats

CHAINS, THIN, WARM_UP = integer_between(1, 10**5), integer_between(1, 10**8), integer_between(0, 10**8)


def checked_names(names: Sequence[str] | None, dim: int) -> list[str]:
    if names is None:
        return [f"x[{i}]" for i in range(dim)]
    listed = [names] if isinstance(names, str) else list(map(str, names))
    if not len(listed) == len(set(listed)) == dim:
        raise ValueError(f"names must have a different name for each of the {dim} coordinates, not {listed[:10]}.")
    return listed


def checked_init(init: ArrayLike, n_chains: int) -> Floats:
    starts = np.atleast_2d(real_array(init, "init"))
    if starts.ndim > 2 or len(starts) not in (1, n_chains) or starts.size == 0:
        raise ValueError(
            f"init must be one point, or one for each of the {n_chains} chains, not shape {np.shape(init)}."
        )
    return np.array(np.broadcast_to(starts, (n_chains, starts.shape[1])), np.float64, order="C")


def checked_bounds(bounds: Any, dim: int) -> Floats:
    """(dim, 2). None stands for no limit, at either end or for a whole pair."""
    result = np.full((dim, 2), [-np.inf, np.inf])
    if bounds is None:
        return result
    pairs: list[Any] = [(None, None) if pair is None else pair for pair in bounds] if np.iterable(bounds) else []
    if len(pairs) != dim or not all(np.shape(pair) == (2,) for pair in pairs):
        raise ValueError(f"bounds must have a (low, high) pair for each of the {dim} coordinates, not {bounds!r:.100}.")
    for j, (low, high) in enumerate(pairs):
        result[j] = -np.inf if low is None else low, np.inf if high is None else high
        if not np.nextafter(result[j, 0], np.inf) < result[j, 1]:
            raise ValueError(f"bounds leaves no room in coordinate {j}: from {result[j, 0]:g} to {result[j, 1]:g}.")
    return result
