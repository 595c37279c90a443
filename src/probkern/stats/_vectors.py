"""What the multivariate families share."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._dispatch import exp_in_place
from probkern._core.intake import checked_weights
from probkern._core.randomness import Seeded
from probkern._core.types import Array
from probkern.stats._formulas import Formula

POINTS_PER_BLOCK = 1 << 17

_sum = Formula("z").total


class VectorFamily(Seeded):
    name: ClassVar[str]
    __call__: Callable[..., Any]  # freezes

    def loglik(self, x: ArrayLike, *args: Any, weights: ArrayLike | None = None, **kwds: Any) -> float:
        """The weighted sum of the log densities."""
        return float(self(*args, **kwds).loglik(x, weights=weights))

    def __repr__(self) -> str:
        return f"probkern.stats.{self.name}"

    def __reduce__(self) -> str:
        return self.name  # of the one instance, in its module


def exponentiated(logs: Array) -> Array:
    """In place, if it is contiguous."""
    result = np.asarray(logs, order="C")
    if result.size:
        exp_in_place(result.reshape(-1))
    return result


def log_likelihood_by_blocks(
    log_density: Callable[[Any], Any], points: Array, weights: ArrayLike | None, stacked: bool
) -> float:
    """The weighted sum over points (..., d). A stack of parameters is as large as the points, so it is not cut."""
    held = None if weights is None else checked_weights(weights, "weights", points.shape[:-1])
    whole = stacked or points.ndim < 2
    total = 0.0
    for block in [...] if whole else [slice(i, i + POINTS_PER_BLOCK) for i in range(0, len(points), POINTS_PER_BLOCK)]:
        total += _sum(log_density(points[block]), (0.0, 1.0), None if held is None else held[block])
    return float(total)


def sums_of_others(values: Array) -> Array:
    """Along the first axis. Subtracting each from the total would lose the others beside a dominant one."""
    sums = np.zeros(values.shape)
    np.add.accumulate(values[:-1], out=sums[1:])
    sums[:-1] += np.add.accumulate(values[:0:-1])[::-1]
    return sums
