"""Whether rows that lack different cells share one plan.

A shared plan sums over every variable that any row lacks. So a few scattered nulls can make it as costly as
observing nothing, where a plan for each set of gaps would be tiny.
"""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from probkern.bayesnet._circuit import PLANS_KEPT, Circuit, Pattern, Scope
from probkern.bayesnet._frames import Slab
from probkern.bayesnet._model import Model

# In multiplications.
CHEAP_ROW = 100_000
PLANNING_PER_VARIABLE = 300_000
BYTES_PER_MULTIPLICATION = 24  # a bound, with the way back down


class Grouper:
    def __init__(self, model: Model, max_memory: float) -> None:
        self._planning = PLANNING_PER_VARIABLE * len(model.nodes)
        self._most_work = max_memory / BYTES_PER_MULTIPLICATION
        self._work = lru_cache(PLANS_KEPT)(partial(_work_per_row, model))

    def split(self, slab: Slab, targets: tuple[int, ...]) -> Iterator[Slab]:
        """The slab itself, or its rows grouped by their gaps where that is quicker or alone fits in memory."""
        rows, pattern, codes = slab
        observed, n_rows = pattern.complete | pattern.partial, codes.shape[1]
        shared = self._work(targets, pattern) if pattern.partial else 0
        if shared > min(CHEAP_ROW, self._most_work) and shared > 4 * self._work(targets, Pattern(observed)):
            gaps, group, sizes = np.unique(codes < 0, axis=1, return_inverse=True, return_counts=True)
            if shared > self._most_work or shared * n_rows > self._planning * len(sizes):
                numbers = np.r_[rows]
                members = np.split(group.ravel().argsort(kind="stable"), sizes.cumsum()[:-1])
                for seen, chosen in zip(~gaps.T, members, strict=True):
                    variables = Scope(np.array(sorted(observed))[seen].tolist())
                    yield Slab(numbers[chosen], Pattern(variables), codes[np.ix_(seen, chosen)])
                return
        yield slab


def _work_per_row(model: Model, targets: tuple[int, ...], pattern: Pattern) -> int:
    return Circuit(model, pattern, targets, whole=True).cost_of_rows(1)
