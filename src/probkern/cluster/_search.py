"""k-means++ and Lloyd's algorithm, for KMeans and for the starts of mixtures."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from probkern._core._rows import Rows
from probkern._core.types import Array, Floats
from probkern.cluster._centres import Centres
from probkern.cluster._passes import assign, locate, new_costs, total_costs


class Space(NamedTuple):
    """Finite rows, and how distances between them are measured."""

    rows: Rows
    itemsize: int
    scales: Floats | None = None  # multiply the columns

    def lower_costs(self, costs: Array, centres: Floats) -> float:
        """Lower each row's cost, its weighted squared distance to the nearest centre. Returns their total."""
        return float(total_costs(Centres(centres, self.scales, self.itemsize), self.rows, costs, True)[-1])

    def draw_by_cost(self, costs: Array, total: float, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
        return locate(costs[: self.rows.n_rows], np.sort(rng.random(count)) * total)

    def draw_by_weight(self, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
        if self.rows.weights is None:
            return rng.integers(self.rows.n_rows, size=count, dtype=np.intp)
        masses = np.ascontiguousarray(self.rows.weights, dtype=np.float64)
        return locate(masses, np.sort(rng.random(count)) * masses.sum())


def random_rows(space: Space, n_clusters: int, rng: np.random.Generator) -> Floats:
    """Different rows, drawn by weight."""
    weights = space.rows.weights
    shares = None if weights is None else np.divide(weights, weights.sum(dtype=np.float64), dtype=np.float64)
    return space.rows.take(rng.choice(space.rows.n_rows, n_clusters, replace=False, p=shares))


def kmeans_plus_plus(space: Space, n_clusters: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++: draw a few rows in proportion to their cost, and keep the one that helps most."""
    rows, itemsize, scales = space
    n_trials = 2 + int(math.log(n_clusters))
    centres = rows.take(space.draw_by_weight(1, rng)).repeat(n_clusters, axis=0)
    costs = new_costs(rows.n_rows, itemsize)
    for k in range(1, n_clusters):
        total = space.lower_costs(costs, centres[k - 1 : k])
        if total == 0:  # every row is a centre already
            break
        candidates = rows.take(space.draw_by_cost(costs, total, n_trials, rng))
        centres[k] = candidates[total_costs(Centres(candidates, scales, itemsize), rows, costs, False).argmin()]
    return centres


def importance_sample(space: Space, mean: Floats, size: int, rng: np.random.Generator) -> Rows:
    """A weighted sample on which sums over rows are unbiased, and which keeps small, distant clusters.

    Half is drawn by weight and half by squared distance from the mean: a "lightweight coreset".
    """
    rows = space.rows
    costs = new_costs(rows.n_rows, space.itemsize)
    total = space.lower_costs(costs, mean[None])
    draws = [space.draw_by_weight(size // 2, rng)]
    if total > 0:
        draws.append(space.draw_by_cost(costs, total, size // 2, rng))
    index, counts = np.unique(np.concatenate(draws), return_counts=True)
    weights = 1 if rows.weights is None else rows.weights[index].astype(np.float64) * rows.weight_scale
    chances = weights / rows.total_weight + costs[index].astype(np.float64) / (total or 1)
    return Rows(rows.take(index).astype(f"f{space.itemsize}"), rows.names, counts * weights / chances)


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
