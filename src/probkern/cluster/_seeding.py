"""First centres and samples, for KMeans and for the starts of mixtures."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from probkern._core._rows import Rows
from probkern._core.intake import packed_floats
from probkern._core.types import Array, Floats
from probkern.cluster._centres import Centres
from probkern.cluster._passes import locate, new_costs, total_costs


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
        masses = packed_floats(self.rows.weights)
        return locate(masses, np.sort(rng.random(count)) * masses.sum())


def random_rows(space: Space, n_clusters: int, rng: np.random.Generator) -> Floats:
    """Different rows, drawn by weight."""
    weights = space.rows.weights
    shares = None if weights is None else np.divide(weights, weights.sum(dtype=np.float64), dtype=np.float64)
    return space.rows.take(rng.choice(space.rows.n_rows, n_clusters, replace=False, p=shares))


def kmeans_plus_plus(space: Space, n_clusters: int, rng: np.random.Generator, first: Floats | None = None) -> Floats:
    """Greedy k-means++: draw a few rows in proportion to their cost, and keep the one that helps most."""
    rows, itemsize, scales = space
    n_trials = 2 + int(math.log(n_clusters))
    first = rows.take(space.draw_by_weight(1, rng)) if first is None else first
    centres = np.concatenate([first, first[:1].repeat(n_clusters - len(first), axis=0)])
    costs = new_costs(rows.n_rows, itemsize)
    for k in range(len(first), n_clusters):
        total = space.lower_costs(costs, first if k == len(first) else centres[k - 1 : k])
        if total == 0:  # every row is a centre already
            break
        candidates = rows.take(space.draw_by_cost(costs, total, n_trials, rng))
        centres[k] = candidates[total_costs(Centres(candidates, scales, itemsize), rows, costs, False).argmin()]
    return centres


def importance_sample(space: Space, mean: Floats, size: int, rng: np.random.Generator) -> tuple[Array, Floats]:
    """The rows and weights of a sample on which sums over rows are unbiased, and which keeps small, distant clusters.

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
    return index, counts * weights / chances
