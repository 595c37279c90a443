"""What follows from which transitions are possible, however unlikely."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from probkern._core.types import Array, Floats


class Classes(NamedTuple):
    """The communicating classes, as indices of states, in the order of their first states."""

    members: list[Array]
    is_recurrent: Array  # per state

    @property
    def recurrent(self) -> list[Array]:
        return [members for members in self.members if self.is_recurrent[members[0]]]


def _graph(edges: Array) -> Any:
    from scipy.sparse import csr_array

    return csr_array(edges > 0)  # given a dense matrix, csgraph takes entries under 1e-8 for zeros


def _distances(edges: Array, sources: Array) -> Floats:
    from scipy.sparse.csgraph import dijkstra

    return np.asarray(dijkstra(_graph(edges), indices=sources, unweighted=True, min_only=True))


def find_classes(transitions: Floats) -> Classes:
    from scipy.sparse.csgraph import connected_components

    n_classes, class_of = connected_components(_graph(transitions), connection="strong")
    leaks = ((transitions > 0) & (class_of[:, None] != class_of)).any(axis=1)
    members = sorted((np.flatnonzero(class_of == c) for c in range(n_classes)), key=lambda states: states[0])
    return Classes(members, ~np.isin(class_of, class_of[leaks]))


def period_of(transitions: Floats, members: Array) -> int:
    """The gcd of the lengths of a class's cycles, which is also that of the edges' jumps in depth. 0 without any."""
    edges = transitions[np.ix_(members, members)]
    depths = _distances(edges, np.array([0])).astype(np.int64)
    tails, heads = np.nonzero(edges)
    return int(np.gcd.reduce(depths[tails] + 1 - depths[heads]))


def can_reach(edges: Array, goals: Array) -> Array:
    """A mask of the states with a path, perhaps of no steps, to one in the mask `goals`."""
    return np.isfinite(_distances(edges.T, np.flatnonzero(goals))) if goals.any() else goals
