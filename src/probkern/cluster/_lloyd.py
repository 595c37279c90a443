"""Lloyd's algorithm."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from probkern._core.types import Array, Floats
from probkern.cluster._centres import Centres
from probkern.cluster._passes import assign, new_costs
from probkern.cluster._seeding import Space


class Clustering(NamedTuple):
    centres: Floats
    n_iter: int


def lloyd(
    space: Space, centres: Floats, max_iter: int, tol: float, report: Callable[[int, float], None] | None = None
) -> Clustering:
    """Iterate until no label changes, or the centres' squared moves add up to at most `tol`."""
    rows, itemsize, scales = space
    labels = np.full(rows.n_rows, -1, dtype=np.int32)
    for n_iter in range(1, max_iter + 1):
        inertia, n_changed, n_empty, means = assign(Centres(centres, scales, itemsize), centres, rows, labels)
        if report:
            report(n_iter, inertia / rows.weight_scale)
        refilled = n_empty and _refill(space, means, labels)
        moves = (means - centres if scales is None else (means - centres) * scales).ravel()
        centres = means
        if not refilled and (n_changed == 0 or moves.dot(moves) <= tol):
            break
    return Clustering(centres, n_iter)


def _refill(space: Space, centres: Floats, labels: Array) -> bool:
    """Move each empty cluster onto the costliest row. Returns whether any row had a cost."""
    used = np.zeros(len(centres), dtype=bool)
    used[labels] = True
    costs = new_costs(space.rows.n_rows, space.itemsize)
    total = space.lower_costs(costs, centres[used])
    refilled = total > 0
    for k in np.flatnonzero(~used):
        if total == 0:
            break
        centres[k] = space.rows.take(costs[: len(labels)].argmax(0, keepdims=True))[0]
        total = space.lower_costs(costs, centres[k : k + 1])
    return refilled
