"""Fitting mixtures over bits, counts and categories: their starts, and merged rows."""

import copy
from collections.abc import Callable

import numpy as np

from probkern._core._rows import Rows
from probkern._core.blocks import AnyRows, joined
from probkern._core.climbing import Stop
from probkern._core.types import Floats
from probkern.cluster._costs import Space
from probkern.cluster._seeding import trial_rows
from probkern.mixture._discrete_families import RatioFamily
from probkern.mixture._distinct import distinct_rows
from probkern.mixture._em import Weighted
from probkern.mixture._fit import Fit, Problem, Recipe

MOST_MERGED_CELLS = 1 << 20


def _merged(problem: Problem) -> Problem:
    """With equal rows as one, if that leaves at most a quarter of them."""
    rows = problem.rows
    most = min(rows.n_rows // 4, MOST_MERGED_CELLS // rows.n_features)

    def merge(a: Rows | None, b: Rows | None) -> Rows | None:
        return None if a is None or b is None else distinct_rows(joined([a, b]), most)

    found = distinct_rows(rows, most) if isinstance(rows, Rows) else rows.reduce(distinct_rows, merge, most)
    return problem if found is None or found.n_rows < problem.n_components else problem._replace(rows=found)


class DiscreteFit(Fit[Floats]):
    """Such likelihoods have many flat local optima, so the short starts are more and longer than for Gaussians."""

    short_run = Stop(tol=1e-5, max_iter=50)
    family: RatioFamily

    def __init__(
        self,
        problem: Problem,
        new_family: Callable[[AnyRows, bool], RatioFamily],
        around: Callable[[Floats, DiscreteFit], Floats],
    ) -> None:
        self.new_family, self.around = new_family, around
        try:
            super().__init__(_merged(problem))
            self.family = self.family_for(self.rows)
        except ValueError:
            new_family(problem.rows, problem.marginalizes)  # to name the bad cell by the caller's row
            raise

    def family_for(self, rows: AnyRows) -> RatioFamily:
        return self.new_family(rows, self.has_gaps)

    def short_recipes(self, init: str) -> list[Recipe]:
        return [Recipe(each, True, 20) for each in [init, "k-means++", "random_from_data"] * 8]

    def start(self, recipe: Recipe, rng: np.random.Generator) -> Weighted[Floats]:
        k, components = self.n_components, self.given.get(self.family.parameter)
        if components is None:
            components = self.around(self.centres(self.space(True), recipe, rng), self)
        return Weighted(self.given.get("weights", np.full(k, 1 / k)), components)


class PoissonFit(DiscreteFit):
    def centres(self, space: Space, recipe: Recipe, rng: np.random.Generator) -> Floats:
        """Among the square roots of counts, clusters are equally wide whatever their rates."""
        if self.n_components == 1:
            return super().centres(space, recipe, rng)
        sample = trial_rows(self.filled, space, self.columns.means, 4096 + 16 * self.n_components, rng)
        roots = copy.copy(self)
        roots.anchors = {k: np.sqrt(row) for k, row in self.anchors.items()}
        space = Space(Rows(np.sqrt(sample.take(slice(None))), None, sample.weights), 8)
        return DiscreteFit.centres(roots, space, recipe, rng) ** 2
