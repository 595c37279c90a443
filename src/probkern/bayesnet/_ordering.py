"""The search for a cheap order in which to eliminate variables."""

import heapq
import math
import random
from collections.abc import Iterable, Sequence

MOST_TRIES = 20
ENTRIES_PER_TRY = 300  # per variable: a try then costs about as much as a hundred rows of inference
HOPELESS = 1e13  # entries: no luck in later tries brings this down to what fits
MOST_NEIGHBOURS = 40  # beyond this no table fits in memory, so there is no need for a finer score


def elimination_order(scopes: Iterable[Iterable[int]], sizes: Sequence[int], stages: Sequence[set[int]]) -> list[int]:
    """An order of the variables in `stages`, one stage after another, whose tables are small in sum.

    The best of several greedy passes, and of more where the tables are large. It is repeatable.
    """
    neighbours: dict[int, set[int]] = {}
    for scope in map(set, scopes):
        for variable in scope:
            neighbours.setdefault(variable, set()).update(scope - {variable})
    noise = random.Random(0)
    best_cost, best = math.inf, []
    for attempt in range(MOST_TRIES):
        cost, order = _Greedy(neighbours, sizes, attempt % 3, 0 if attempt < 3 else 0.4, noise).run(stages, best_cost)
        if cost < best_cost or attempt == 0:
            best_cost, best = cost, order
        is_cheap = best_cost < (attempt + 1) * ENTRIES_PER_TRY * len(neighbours)
        if best_cost < 30 * len(best) + 500 or (attempt >= 2 and (is_cheap or best_cost > HOPELESS)):
            break
    return best


class _Greedy:
    """One pass that always takes the variable with the least weighted fill, fill, or table: rule 0, 1 or 2."""

    def __init__(
        self, neighbours: dict[int, set[int]], sizes: Sequence[int], rule: int, jitter: float, noise: random.Random
    ) -> None:
        self.neighbours = {variable: set(near) for variable, near in neighbours.items()}
        self.sizes, self.rule, self.jitter, self.noise = sizes, rule, jitter, noise

    def table_size(self, variable: int) -> float:
        return self.sizes[variable] * math.prod(map(self.sizes.__getitem__, self.neighbours[variable]))

    def score(self, variable: int) -> tuple[float, float]:
        near, sizes = self.neighbours[variable], self.sizes
        if len(near) > MOST_NEIGHBOURS:
            return math.inf, len(near)
        size = main = self.table_size(variable)
        if self.rule == 0:  # each neighbour is missing from its own neighbours, and so is taken off
            main = sum(sizes[u] * (sum(map(sizes.__getitem__, near - self.neighbours[u])) - sizes[u]) for u in near)
        elif self.rule == 1:
            main = sum(len(near - self.neighbours[u]) - 1 for u in near)
        return main * (1 + self.jitter * self.noise.random()), size

    def run(self, stages: Sequence[set[int]], limit: float) -> tuple[float, list[int]]:
        """The summed table sizes and the order, or infinity once they pass `limit`."""
        cost, order = 0.0, list[int]()
        for stage in stages:
            scores = {variable: self.score(variable) for variable in sorted(stage & self.neighbours.keys())}
            heap = sorted((score, variable) for variable, score in scores.items())
            while heap:
                score, variable = heapq.heappop(heap)
                if scores.get(variable) != score:
                    continue
                if len(self.neighbours[variable]) > MOST_NEIGHBOURS:  # hopeless: any order will show that
                    return math.inf, order + [v for rest in stages for v in sorted(rest & self.neighbours.keys())]
                cost += self.table_size(variable)
                if cost > limit:
                    return math.inf, order
                del scores[variable]
                order.append(variable)
                for other in self.eliminate(variable) & scores.keys():
                    scores[other] = self.score(other)
                    heapq.heappush(heap, (scores[other], other))
        return cost, order

    def eliminate(self, variable: int) -> set[int]:
        """Join its neighbours to each other. Returns the variables whose scores that changes."""
        near = self.neighbours.pop(variable)
        changed = set(near)
        for u in near:
            own = self.neighbours[u]
            own.discard(variable)
            for v in near - own - {u}:
                if self.rule != 2 and u < v:
                    changed |= own & self.neighbours[v]
                own.add(v)
        return changed
