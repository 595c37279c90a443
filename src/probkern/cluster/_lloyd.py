"""Lloyd's algorithm."""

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
from probkern.cluster._reassign import reassign, take_gains

LEAST_TO_PRUNE = 40  # of n_features * n_clusters: below it, a distance costs no more than a bound
MOST_TURNOVER = 1e3  # of a cluster's weight, or of the moves, before sums are started afresh
LEAST_WEAR = 1e-30  # limits are float32, which rounds coarsely below this. There, all rows are tried


class Partition:
    """The sizes, weights and means of the clusters."""

    def __init__(self, space: Space, centres: Floats) -> None:
        self.space, self.centres = space, np.array(centres, np.float64, order="C")
        self.tallies = tallies = np.zeros((4, len(centres)))
        self.sizes, self.weights, self.heaviest, self.wear = tallies[0], tallies[1], tallies[2], tallies[3]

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
        self.tallies.fill(0)
        self.wear.fill(LEAST_WEAR)
        self.share_tried = 1.0
        if self.limits is not None:
            self.limits.fill(0)

    def step(self) -> tuple[bool, float]:
        rows, itemsize, scales = self.space
        assert isinstance(rows, Rows)
        scorer = Centres(self.centres, scales, itemsize)
        n_tried, gains = reassign(scorer, self.centres, rows, self.labels, self.limits, self.wear, self.share_tried)
        has_moved, squares = take_gains(gains, self.tallies, self.centres, scales)
        self.share_tried = n_tried / rows.n_rows
        if self._forgotten is not None:
            has_moved, self._forgotten = not np.array_equal(self._forgotten, self.labels), None
        return has_moved, squares

    def is_worn(self) -> bool:
        return bool(np.count_nonzero(self.weights * MOST_TURNOVER < self.heaviest))


class FreshPartition(Partition):
    """For blocks: each step sums all rows anew, and only a checksum of their labels is kept."""

    _checksums: tuple[int, ...] = ()

    def step(self) -> tuple[bool, float]:
        rows, itemsize, scales = self.space
        assert isinstance(rows, Blocks)
        arguments = Centres(self.centres, scales, itemsize), self.centres, rows.weight_scale
        gains, checksums = rows.reduce(_assign, lambda a, b: (a[0] + b[0], a[1] + b[1]), *arguments)
        has_moved, self._checksums = checksums != self._checksums, checksums
        self.tallies.fill(0)
        return has_moved, take_gains(gains, self.tallies, self.centres, scales)[1]


def _assign(rows: Rows, scorer: Centres, centres: Floats, weight_scale: float) -> tuple[Floats, tuple[int, ...]]:
    labels = np.full(rows.n_rows, -1, np.int32)
    _, gains = reassign(scorer, centres, rows, labels, None, np.zeros(len(centres)), 1.0)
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
    scales = 1.0 if space.scales is None else space.scales
    for n_iter in range(1, max_iter + 1):
        if report:
            report(n_iter, partition.centres)
        has_moved, squares = partition.step()
        refilled = np.count_nonzero(partition.sizes) < len(centres) and partition.refill()
        longest, has_settled = max(longest, squares), not refilled and (not has_moved or squares <= tol)
        tick(n_iter / max_iter, squares / (longest or 1), tol / (longest or 1))
        # A mean keeps the rounding of its longest move, so that must not dwarf the present ones, or the means.
        present = np.vdot(means := partition.centres * scales, means) if has_settled else squares
        is_blurred = present * MOST_TURNOVER**4 < longest
        if has_settled and not is_blurred:
            break
        if refilled or is_blurred or partition.is_worn():
            longest = 0.0
            partition.forget()
    return Clustering(partition.centres, n_iter)
