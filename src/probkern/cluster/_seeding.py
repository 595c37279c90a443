"""First centres and samples, for KMeans and for the starts of mixtures."""

import math
from functools import partial

import numpy as np

from probkern._core._rows import Rows
from probkern._core.blocks import AnyRows, numbered
from probkern._core.intake import packed_floats
from probkern._core.types import Array, Floats
from probkern.cluster._costs import Space
from probkern.cluster._passes import locate


def _positions(total: float, count: int, rng: np.random.Generator) -> Floats:
    positions = rng.random(count) * total
    positions.sort()
    return positions


def _draw_by_weight(rows: AnyRows, count: int, rng: np.random.Generator) -> Array:
    if not rows.is_weighted:
        return rng.integers(rows.n_rows, size=count, dtype=np.intp)
    return numbered(rows.at(partial(_locate_weight, rows.weight_scale), _positions(rows.total_weight, count, rng)))


def _locate_weight(scale: float, rows: Rows, positions: Floats) -> Array:
    masses = np.ones(rows.n_rows) if rows.weights is None else packed_floats(rows.weights)
    return locate(masses, positions / scale)


def random_rows(space: Space, n_clusters: int, rng: np.random.Generator) -> Floats:
    """Different rows, drawn by weight."""
    rows = space.rows
    if not rows.is_weighted:
        return rows.take(rng.choice(rows.n_rows, n_clusters, replace=False))
    # Draws with replacement, less their repeats. Where a few rows hold nearly all the weight, k-means++ adds the rest.
    drawn = rng.permutation(_draw_by_weight(rows, 64 * n_clusters, rng))
    first = rows.take(np.array(list(dict.fromkeys(drawn.tolist()))[:n_clusters]))
    return first if len(first) == n_clusters else kmeans_plus_plus(space, n_clusters, rng, first)


def kmeans_plus_plus(space: Space, n_clusters: int, rng: np.random.Generator, first: Floats | None = None) -> Floats:
    """Greedy k-means++: draw a few rows in proportion to their cost, and keep the one that helps most."""
    rows, n_trials = space.rows, 2 + int(math.log(n_clusters))
    first = rows.take(_draw_by_weight(rows, 1, rng)) if first is None else first
    centres = np.concatenate([first, first[:1].repeat(n_clusters - len(first), axis=0)])
    for k in range(len(first), n_clusters):
        if k == len(first):
            costs = space.costs(first)
        else:
            costs.add(centres[k - 1 : k])
        if costs.total == 0:  # every row is a centre already
            break
        candidates = rows.take(costs.locate(_positions(costs.total, n_trials, rng)))
        centres[k] = candidates[costs.totals_with(candidates).argmin()]
    return centres


def importance_sample(space: Space, mean: Floats, size: int, rng: np.random.Generator) -> tuple[Array, Floats]:
    """The rows and weights of a sample on which sums over rows are unbiased, and which keeps small, distant clusters.

    Half is drawn by weight and half by squared distance from the mean: a "lightweight coreset".
    """
    rows, costs = space.rows, space.costs(mean[None])
    draws = [_draw_by_weight(rows, size // 2, rng)]
    if costs.total > 0:
        draws.append(costs.locate(_positions(costs.total, size // 2, rng)))
    index, counts = np.unique(np.concatenate(draws), return_counts=True)
    weights = np.asarray(rows.subset(index).weights, np.float64) * rows.weight_scale if rows.is_weighted else 1
    chances = weights / rows.total_weight + costs.of_rows(index) / (costs.total or 1)
    return index, counts * weights / chances


def trial_rows(rows: AnyRows, space: Space, mean: Floats, size: int, rng: np.random.Generator) -> Rows:
    """Rows in memory to try starts on: an `importance_sample` of about `size`, or all if they are not many more."""
    if rows.n_rows <= 2 * size:
        sample = rows.packed() if isinstance(rows, Rows) else rows.subset(np.arange(rows.n_rows))
    else:
        index, weights = importance_sample(space, mean, size, rng)
        sample = rows.subset(index).with_weights(weights)
    sample.keep_tiles(space.itemsize)
    return sample
