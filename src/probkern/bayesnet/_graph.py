"""Questions about a directed acyclic graph, given as each vertex's parents."""

import graphlib
from collections.abc import Hashable, Iterable, Mapping, Sequence


def topological_order[V: Hashable](parents: Mapping[V, Sequence[V]]) -> list[V]:
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        raise ValueError(
            f"A network can have no cycle, but this has {' -> '.join(map(repr, error.args[1]))}."
        ) from None


def children_of[V: Hashable](parents: Mapping[V, Sequence[V]]) -> dict[V, list[V]]:
    children: dict[V, list[V]] = {vertex: [] for vertex in parents}
    for vertex, its_parents in parents.items():
        for parent in its_parents:
            children[parent].append(vertex)
    return children


def reachable[V: Hashable](steps: Mapping[V, Sequence[V]], starts: Iterable[V]) -> set[V]:
    """The starts, and all that their parents (or children) lead to."""
    pending = list(seen := set(starts))
    while pending:
        for vertex in steps[pending.pop()]:
            if vertex not in seen:
                seen.add(vertex)
                pending.append(vertex)
    return seen


def d_connected[V: Hashable](
    parents: Mapping[V, Sequence[V]], children: Mapping[V, Sequence[V]], starts: set[V], given: set[V]
) -> set[V]:
    """The vertices that an active path joins to the starts, by Shachter's Bayes ball, in linear time."""
    pending = [(vertex, True) for vertex in starts]  # and whether the ball came from a child
    seen = set(pending)
    while pending:
        vertex, from_child = pending.pop()
        # An unobserved vertex passes the ball on, and an observed one only bounces it back to its parents.
        upwards = parents[vertex] if from_child != (vertex in given) else ()
        downwards = () if vertex in given else children[vertex]
        for move in [(parent, True) for parent in upwards] + [(child, False) for child in downwards]:
            if move not in seen:
                seen.add(move)
                pending.append(move)
    return {vertex for vertex, _ in seen} - given
