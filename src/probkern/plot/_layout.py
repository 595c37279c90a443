"""Lays a directed acyclic graph out in layers, by Sugiyama's steps: layers, then their order, then positions."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, linprog

from probkern._core.types import Floats

Edge = tuple[int, int]
Neighbours = list[list[int]]

N_SWEEPS = 8
MOST_TRIES, WORK = 30, 3000  # orders are tried afresh WORK / n_vertices times
N_RELAXATIONS = 60


class Layout(NamedTuple):
    """An edge that skips layers has a waypoint in each. Waypoints are numbered after the graph's own vertices."""

    layer: list[int]
    x: Floats
    routes: list[list[int]]  # by edge, from its tail through its waypoints to its head


def layered(widths: Sequence[float], edges: Sequence[Edge], gap: float) -> Layout:
    """All edges point down, few cross, and neighbours in a layer are at least `gap` apart."""
    layer, routes = _layers(len(widths), edges), []
    for tail, head in edges:
        between = range(layer[tail] + 1, layer[head])
        routes.append([tail, *range(len(layer), len(layer) + len(between)), head])
        layer += between
    above: Neighbours = [[] for _ in layer]
    below: Neighbours = [[] for _ in layer]
    for tail, head in (link for route in routes for link in pairwise(route)):
        above[head].append(tail)
        below[tail].append(head)
    rows = [[v for v, own in enumerate(layer) if own == depth] for depth in range(max(layer) + 1)]
    room = np.pad(widths, (0, len(layer) - len(widths))) + gap
    return Layout(layer, _positions(_untangled(rows, above, below), above, below, room), routes)


def _layers(n: int, edges: Sequence[Edge]) -> list[int]:
    """Those that make the edges shortest in all. The constraints are a network's, so the optimum is whole."""
    if not edges:
        return [v // int(np.ceil(np.sqrt(n))) for v in range(n)]
    tails, heads = np.transpose(edges)
    spans = np.eye(n)[heads] - np.eye(n)[tails]
    lift = 1 / (2 * n)  # settles ties upwards, and is too weak to stretch an edge
    depths = linprog(spans.sum(axis=0) + lift, -spans, -np.ones(len(edges)), method="highs-ds").x
    return [round(depth) for depth in np.asarray(depths)]


def _untangled(rows: list[list[int]], above: Neighbours, below: Neighbours) -> list[list[int]]:
    """Sweep down and up, sorting each row by the mean rank of its neighbours in the last one."""
    rng, rank = np.random.default_rng(0), [0] * len(above)
    best, fewest = rows, np.inf

    def settle(row: list[int]) -> None:
        for i, v in enumerate(row):
            rank[v] = i

    for attempt in range(min(MOST_TRIES, 1 + WORK // len(rank))):
        trial = [rng.permutation(row).tolist() if attempt else row.copy() for row in rows]
        for row in trial:
            settle(row)
        for sweep in range(N_SWEEPS):
            side, ordered = (below, trial[::-1]) if sweep % 2 else (above, trial)
            for row in ordered:
                # A vertex without such neighbours keeps its place.
                slots = [i for i, v in enumerate(row) if side[v]]
                moved = sorted((row[i] for i in slots), key=lambda v: sum(rank[u] for u in side[v]) / len(side[v]))
                for i, v in zip(slots, moved, strict=True):
                    row[i] = v
                settle(row)
            for row in ordered:
                _swap_neighbours(row, rank, above, below)
            if (count := sum(_crossings(row, rank, below) for row in trial)) < fewest:
                best, fewest = [row.copy() for row in trial], count
            if fewest == 0:
                return best
    return best


def _swap_neighbours(row: list[int], rank: list[int], above: Neighbours, below: Neighbours) -> None:
    def crossed(left: int, right: int) -> int:
        return sum(rank[a] > rank[b] for side in (above, below) for a in side[left] for b in side[right])

    for i in range(len(row) - 1):
        left, right = row[i : i + 2]
        if 0 < crossed(left, right) >= crossed(right, left):  # a tie is swapped too, which gets off plateaus
            row[i : i + 2], rank[right], rank[left] = (right, left), i, i + 1


def _crossings(row: list[int], rank: list[int], below: Neighbours) -> int:
    heads = np.array([head for v in row for head in sorted(rank[u] for u in below[v])])
    return int(np.triu(heads[:, None] > heads).sum())


def _positions(rows: list[list[int]], above: Neighbours, below: Neighbours, room: Floats) -> Floats:
    """Edges pull like springs. With one row free, the best positions that keep its order are an isotonic fit."""
    x = np.zeros(len(room))
    for row in (rows + rows[::-1]) * N_RELAXATIONS:
        packed = room[row].cumsum() - room[row] / 2
        pulls = [above[v] + below[v] for v in row]
        weights = np.array([len(pull) + 0.05 for pull in pulls])  # a slack spring to the middle keeps the parts close
        wanted = np.array([x[pull].sum() for pull in pulls]) / weights
        x[row] = isotonic_regression(wanted - packed, weights=weights).x + packed
    return x
