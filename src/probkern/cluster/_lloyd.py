"""Lloyd's algorithm."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from probkern._core._rows import Rows
from probkern._core.blocks import Blocks
from probkern._core.progress import tick
from probkern._core.types import Array, Floats
from probkern.cluster._centres import Centres
from probkern.cluster._costs import Space
from probkern.cluster._reassign import reassign

LEAST_TO_PRUNE = 40  # of n_features * n_clusters: below it, a distance costs no more than a bound
MOST_TURNOVER = 1e3  # of a cluster's weight, or of the moves, before sums are started afresh
# Limits are float32, which rounds coarsely below this range and overflows above it. There, all rows are tried.
LEAST_WEAR, MOST_WEAR = 1e-30, 1e38


class Partition:
    """The sizes, weights and means of the clusters."""

    def __init__(self, space: Space, centres: Floats) -> None:
        self.space, self.centres = space, np.array(centres, order="C")
        self.sizes, self.weights = np.zeros((2, len(centres)))

    @staticmethod
    def of(space: Space, centres: Floats) -> Partition:
        return (KeptPartition if isinstance(space.rows, Rows) else FreshPartition)(space, centres)

    def step(self) -> tuple[bool, float]:
        """Returns whether any row moved, and the sum of the centres' squared moves."""
        raise NotImplementedError

    def forget(self) -> None:
        """Have the next step sum all rows anew."""

    def is_worn(self) -> bool:
        """Whether taking rows away has cancelled most of a cluster's weight."""
        return False

    def _gain(self, gains: Floats) -> Floats:
        """Take in the sums of `reassign`. Returns each centre's squared move."""
        self.sizes += gains[:, 0]
        self.weights += gains[:, 1]
        moves = gains[:, 3:] / np.where((self.sizes > 0) & (self.weights > 0), self.weights, np.inf)[:, None]
        self.centres += moves
        squares: Floats = ((moves if self.space.scales is None else moves * self.space.scales) ** 2).sum(axis=1)
        return squares

    def refill(self) -> bool:
        """Move each empty cluster onto the costliest row. Returns whether any row had a cost."""
        if not (used := self.sizes > 0).any():
            raise ValueError("The squared distances from X to all first centres overflow. Pass an init nearer to X.")
        costs = self.space.costs(self.centres[used])
        refilled = costs.total > 0
        for k in np.flatnonzero(~used):
            if costs.total == 0:
                break
            _, self.centres[k] = costs.costliest()
            costs.add(self.centres[k : k + 1])
        return refilled


class KeptPartition(Partition):
    """Keeps a label and a limit per row, and updates the means from the rows that moved."""

    def __init__(self, space: Space, centres: Floats) -> None:
        super().__init__(space, centres)
        n_rows = space.rows.n_rows
        self.labels = np.empty(n_rows, np.int32)
        self.limits = np.empty(n_rows, np.float32) if centres.size >= LEAST_TO_PRUNE and len(centres) > 1 else None
        self._forgotten: Array | None = None
        self._reset()

    def forget(self) -> None:
        self._forgotten = self.labels.copy()
        self._reset()

    def _reset(self) -> None:
        self.labels.fill(-1)
        self.sizes[:] = self.weights[:] = 0
        self.share_tried = 1.0
        self.heaviest, self.wear = np.zeros(len(self.centres)), np.full(len(self.centres), LEAST_WEAR)
        if self.limits is not None:
            self.limits.fill(0)

    def step(self) -> tuple[bool, float]:
        rows, itemsize, scales = self.space
        assert isinstance(rows, Rows)
        scorer = Centres(self.centres, scales, itemsize)
        wear = np.where(self.wear < MOST_WEAR, self.wear, np.inf).astype(np.float32)
        n_tried, gains = reassign(scorer, self.centres, rows, self.labels, self.limits, wear, self.share_tried)
        squares = self._gain(gains)
        if self.limits is not None:
            lengths = np.sqrt(squares)
            second, longest = np.partition(lengths, -2)[-2:]
            self.wear += lengths + np.where(lengths == longest, second, longest)
            self.share_tried = n_tried / rows.n_rows
        np.maximum(self.heaviest, self.weights, out=self.heaviest)
        moves, self._forgotten = gains[:, 2] if self._forgotten is None else self._forgotten != self.labels, None
        return bool(moves.any()), float(squares.sum())

    def is_worn(self) -> bool:
        return bool((self.weights * MOST_TURNOVER < self.heaviest).any())


class FreshPartition(Partition):
    """For blocks: each step sums all rows anew, and only a checksum of their labels is kept."""

    _checksums: tuple[int, ...] = ()

    def step(self) -> tuple[bool, float]:
        rows, itemsize, scales = self.space
        assert isinstance(rows, Blocks)
        arguments = Centres(self.centres, scales, itemsize), self.centres, rows.weight_scale
        gains, checksums = rows.reduce(_assign, lambda a, b: (a[0] + b[0], a[1] + b[1]), *arguments)
        has_moved, self._checksums = checksums != self._checksums, checksums
        self.sizes[:] = self.weights[:] = 0
        return has_moved, float(self._gain(gains).sum())


def _assign(rows: Rows, scorer: Centres, centres: Floats, weight_scale: float) -> tuple[Floats, tuple[int, ...]]:
    labels = np.full(rows.n_rows, -1, np.int32)
    _, gains = reassign(scorer, centres, rows, labels, None, np.zeros(len(centres), np.float32), 1.0)
    gains[:, [1, *range(3, gains.shape[1])]] *= weight_scale / rows.weight_scale
    return gains, (zlib.crc32(labels.data),)


class Clustering(NamedTuple):
    centres: Floats
    n_iter: int


def lloyd(
    space: Space, centres: Floats, max_iter: int, tol: float, report: Callable[[int, Floats], None] | None = None
) -> Clustering:
    """Iterate until no label changes, or the centres' squared moves add up to at most `tol`."""
    partition, longest = Partition.of(space, centres), 0.0
    scales = np.ones(1) if space.scales is None else space.scales
    for n_iter in range(1, max_iter + 1):
        if report:
            report(n_iter, partition.centres)
        has_moved, squares = partition.step()
        refilled = not partition.sizes.all() and partition.refill()
        longest, has_settled = max(longest, squares), not refilled and (not has_moved or squares <= tol)
        tick(n_iter / max_iter, squares / (longest or 1), tol / (longest or 1))
        # A mean keeps the rounding of its longest move, so that must not dwarf the present ones, or the means.
        present = ((partition.centres * scales) ** 2).sum() if has_settled else squares
        is_blurred = present * MOST_TURNOVER**4 < longest
        if has_settled and not is_blurred:
            break
        if refilled or is_blurred or partition.is_worn():
            longest = 0.0
            partition.forget()
    return Clustering(partition.centres, n_iter)
