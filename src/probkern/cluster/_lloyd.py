"""Lloyd's algorithm."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from probkern._core.progress import tick
from probkern._core.types import Array, Floats
from probkern.cluster._centres import Centres
from probkern.cluster._passes import new_costs
from probkern.cluster._reassign import reassign
from probkern.cluster._seeding import Space

LEAST_TO_PRUNE = 40  # of n_features * n_clusters: below it, a distance costs no more than a bound
MOST_TURNOVER = 1e3  # of a cluster's weight, or of the moves, before sums are started afresh
# Limits are float32, which rounds coarsely below this range and overflows above it. There, all rows are tried.
LEAST_WEAR, MOST_WEAR = 1e-30, 1e38


class Partition:
    """The rows' labels, and the means of the clusters. A step updates those from the rows that moved."""

    def __init__(self, space: Space, centres: Floats) -> None:
        n_rows, k = space.rows.n_rows, len(centres)
        self.space, self.centres = space, np.array(centres, order="C")
        self.labels = np.empty(n_rows, np.int32)
        self.limits = np.empty(n_rows, np.float32) if centres.size >= LEAST_TO_PRUNE and k > 1 else None
        self.sizes, self.weights = np.zeros((2, k))
        self.forget()

    def forget(self) -> None:
        """Have the next step sum all rows anew."""
        self.labels.fill(-1)
        self.sizes[:] = self.weights[:] = 0
        self.share_tried = 1.0
        self.heaviest, self.wear = np.zeros(len(self.centres)), np.full(len(self.centres), LEAST_WEAR)
        if self.limits is not None:
            self.limits.fill(0)

    def step(self) -> tuple[int, float]:
        """Returns how many rows moved, and the sum of the centres' squared moves."""
        rows, itemsize, scales = self.space
        scorer = Centres(self.centres, scales, itemsize)
        wear = np.where(self.wear < MOST_WEAR, self.wear, np.inf).astype(np.float32)
        n_tried, gains = reassign(scorer, self.centres, rows, self.labels, self.limits, wear, self.share_tried)
        self.sizes += gains[:, 0]
        self.weights += gains[:, 1]
        moves = gains[:, 3:] / np.where((self.sizes > 0) & (self.weights > 0), self.weights, np.inf)[:, None]
        self.centres += moves
        squares = ((moves if scales is None else moves * scales) ** 2).sum(axis=1)
        if self.limits is not None:
            lengths = np.sqrt(squares)
            second, longest = np.partition(lengths, -2)[-2:]
            self.wear += lengths + np.where(lengths == longest, second, longest)
            self.share_tried = n_tried / rows.n_rows
        np.maximum(self.heaviest, self.weights, out=self.heaviest)
        return int(gains[:, 2].sum()), float(squares.sum())

    def is_worn(self) -> bool:
        """Whether taking rows away has cancelled most of a cluster's weight."""
        return bool((self.weights * MOST_TURNOVER < self.heaviest).any())

    def refill(self) -> bool:
        """Move each empty cluster onto the costliest row. Returns whether any row had a cost."""
        used, costs = self.sizes > 0, new_costs(len(self.labels), self.space.itemsize)
        if not used.any():
            raise ValueError("The squared distances from X to all first centres overflow. Pass an init nearer to X.")
        total = self.space.lower_costs(costs, self.centres[used])
        refilled = total > 0
        for k in np.flatnonzero(~used):
            if total == 0:
                break
            self.centres[k] = self.space.rows.take(costs[: len(self.labels)].argmax(0, keepdims=True))[0]
            total = self.space.lower_costs(costs, self.centres[k : k + 1])
        return refilled


class Clustering(NamedTuple):
    centres: Floats
    n_iter: int


def lloyd(
    space: Space, centres: Floats, max_iter: int, tol: float, report: Callable[[int, Floats], None] | None = None
) -> Clustering:
    """Iterate until no label changes, or the centres' squared moves add up to at most `tol`."""
    partition, longest = Partition(space, centres), 0.0
    scales = np.ones(1) if space.scales is None else space.scales
    before: Array | None = None
    for n_iter in range(1, max_iter + 1):
        if report:
            report(n_iter, partition.centres)
        n_moved, squares = partition.step()
        if before is not None:
            n_moved, before = int((before != partition.labels).sum()), None
        tick(n_iter / max_iter, n_moved / space.rows.n_rows, 1 / space.rows.n_rows)
        refilled = not partition.sizes.all() and partition.refill()
        longest, has_settled = max(longest, squares), not refilled and (n_moved == 0 or squares <= tol)
        # A mean keeps the rounding of its longest move, so that must not dwarf the present ones, or the means.
        present = ((partition.centres * scales) ** 2).sum() if has_settled else squares
        is_blurred = present * MOST_TURNOVER**4 < longest
        if has_settled and not is_blurred:
            break
        if refilled or is_blurred or partition.is_worn():
            before, longest = partition.labels.copy(), 0.0
            partition.forget()
    return Clustering(partition.centres, n_iter)
