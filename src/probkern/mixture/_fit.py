"""What all runs of EM on one table share: where they start, and how their results are judged."""

import copy
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from probkern._core._rows import Rows
from probkern._core.blocks import AnyRows
from probkern._core.climbing import Run, Stop, race
from probkern._core.faults import column_label, first_fault
from probkern._core.summary import Columns, mean_and_covariance, sample_groups, sample_rows
from probkern._core.types import Array, Floats
from probkern.cluster._breathing import searched_start
from probkern.cluster._costs import Space
from probkern.cluster._lloyd import lloyd
from probkern.cluster._seeding import kmeans_plus_plus, random_rows, trial_rows
from probkern.mixture._em import Family, Hold, Weighted, labelled_total, mixture_step


class Problem(NamedTuple):
    rows: AnyRows
    n_components: int
    given: Mapping[str, Floats]  # the parameters that the caller starts from
    hold: Hold
    marginalizes: bool


class Recipe(NamedTuple):
    """How to choose a start's centres."""

    init: str
    by_deviation: bool = False  # or else distances are in local spreads
    max_lloyd: int = 300
    breathes: bool = False


class Fit[Components]:
    short_run: ClassVar[Stop]
    family: Family[Components]

    def __init__(self, problem: Problem) -> None:
        self.rows, self.n_components, self.given, self.hold, marginalizes = problem
        self.rows.keep_tiles(self.rows.itemsize)
        self.has_gaps = marginalizes and not np.isfinite(mean_and_covariance(self.rows, diagonal=True)[0]).all()
        self.fillers = _typical_cells(self.rows) if self.has_gaps else None

    # ---- For each family to fill in ----

    def family_for(self, rows: AnyRows) -> Family[Components]:
        raise NotImplementedError

    def start(self, recipe: Recipe, rng: np.random.Generator) -> Weighted[Components]:
        raise NotImplementedError

    def short_recipes(self, init: str) -> list[Recipe]:
        raise NotImplementedError

    def space(self, by_deviation: bool) -> Space:
        deviations = np.sqrt(self.columns.variances)
        return Space(self.filled, self.columns.itemsize, 1 / np.where(deviations > 0, deviations, 1))

    def collapses(self, model: Weighted[Components]) -> Floats:
        """For each component, the number of directions in which it has no variance."""
        return np.zeros(1)

    def loosen(self, model: Weighted[Components]) -> bool:
        """Relax a regularisation that turned out too strong. Returns whether there was one."""
        return False

    def defects(self, model: Weighted[Components]) -> Iterator[str]:
        """What the caller should know is degenerate."""
        if empty := [f"component {k}" for k in np.flatnonzero(model.weights == 0)]:
            yield f"No rows belong to {listed(empty)}. Lower n_components, or start nearer to the data."

    def remembered(self) -> dict[str, Any]:
        """Attributes that `partial_fit` will need."""
        return {}

    # ---- The table ----

    @property
    def filled(self) -> AnyRows:
        """The rows without gaps, for scales and starts."""
        return self.rows if self.fillers is None else self.rows.filled(self.fillers)

    @cached_property
    def columns(self) -> Columns:
        return Columns.of(self.filled)

    @cached_property
    def anchors(self) -> dict[int, Floats]:
        """For each label in use, a row near the middle of those that have it."""
        anchors, labels = {}, self.rows.labels_in_use
        for k, sample in zip(labels, sample_groups(self.filled, _labels_of, labels), strict=True):
            if len(sample):
                offsets = (sample - np.median(sample, axis=0)) * np.asarray(self.space(True).scales)
                anchors[k] = sample[(offsets**2).sum(axis=1).argmin()]
        return anchors

    def on(self, rows: Rows) -> Self:
        """The same settings and scales, for a sample of the rows."""
        other = copy.copy(self)
        other.columns, other.anchors = self.columns, self.anchors
        other.rows, other.family = rows, self.family_for(rows)
        return other

    # ---- Runs ----

    def centres(self, space: Space, recipe: Recipe, rng: np.random.Generator) -> Floats:
        k = self.n_components
        if self.anchors:
            centres = kmeans_plus_plus(space, k, rng, np.array(list(self.anchors.values())))
            return centres[np.argsort([*self.anchors, *(i for i in range(k) if i not in self.anchors)])]
        if k == 1:
            return self.columns.means[None]
        if recipe.breathes:
            return searched_start(space, self.columns, k, rng)
        centres = (kmeans_plus_plus if recipe.init in ("kmeans", "k-means++") else random_rows)(space, k, rng)
        return lloyd(space, centres, recipe.max_lloyd, 1e-4).centres if recipe.init == "kmeans" else centres

    def step(self, model: Weighted[Components]) -> tuple[float, Weighted[Components]]:
        return mixture_step(self.family, model, self.hold)

    def log_likelihood(self, model: Weighted[Components]) -> float:
        scorer = self.family.scorer(model.components, model.weights)
        return self.rows.sum(labelled_total, scorer) / self.rows.total_weight

    def best_short_start(self, init: str, stop: Stop, rng: np.random.Generator) -> Run[Weighted[Components]]:
        """Race several starts, on a sample if the rows are many, and return the winner to go on with."""
        size = max(4096, 8 * self.n_components * self.rows.n_features)
        sample = trial_rows(self.rows, self.space(True), self.columns.means, size, rng)
        trial = self.on(sample)
        final = Stop(max(stop.tol, self.short_run.tol), min(stop.max_iter, self.short_run.max_iter), True)
        starts = [partial(trial.start, recipe, rng) for recipe in self.short_recipes(init)]
        best = race(starts, trial.step, lambda model: trial.collapses(model).sum(), final)
        return best if sample.n_rows == self.rows.n_rows else Run(best.model)


def _labels_of(rows: Rows) -> Array:
    return np.full(rows.n_rows, -1) if rows.labels is None else rows.labels


def _typical_cells(rows: AnyRows) -> Floats:
    """For each column, one of its own values near the middle."""
    sample = np.sort(sample_rows(rows), axis=0)
    typical: Floats = sample[np.isfinite(sample).sum(axis=0) // 2, np.arange(rows.n_features)]
    for j in np.flatnonzero(~np.isfinite(typical)).tolist():
        only_here = np.arange(rows.n_features) == j
        found = first_fault(rows, lambda block, wanted=only_here: ~np.isnan(block) & wanted, True)  # type: ignore[misc]
        if found is None:
            raise ValueError(f"X has no value in {column_label(rows, j)}, so nothing can be learnt of it. Drop it.")
        typical[j] = found[1]
    return typical


def listed(items: list[str]) -> str:
    return ", ".join(items[:5]) + (f" and {len(items) - 5} more" if len(items) > 5 else "")
