"""Fitting Gaussian and t mixtures: their starts and their ridge. Neither depends on the columns' units."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.blocks import AnyRows
from probkern._core.climbing import Stop
from probkern._core.faults import column_label
from probkern._core.summary import sample_groups, sample_rows
from probkern._core.types import Floats
from probkern.cluster._costs import Space
from probkern.mixture._covariance_types import COVARIANCE_TYPES, CovarianceType
from probkern.mixture._em import Weighted, mixture_step
from probkern.mixture._fit import Fit, Problem, Recipe, listed
from probkern.mixture._gaussian_family import GaussianFamily, Gaussians
from probkern.mixture._ridge import Ridge, diagonals, floors_for
from probkern.mixture._spacing import Spacing
from probkern.mixture._student_family import StudentFamily, Students

INITS = ("kmeans", "k-means++", "random", "random_from_data")
# Whether each short start uses standard deviations as its units, and whether it runs K-means.
# K-means leads most seedings to the same partition, so some go without it.
SHORT_STARTS = [(False, True), (True, True), (False, False)] * 2 + [(False, True), (True, False)]
SHARP = 1e8  # spheres this much smaller than the data give each row wholly to the nearest


class EllipticalFit[Elliptical: (Gaussians, Students)](Fit[Elliptical]):
    short_run = Stop(tol=1e-4, max_iter=20)

    def __init__(self, problem: Problem, kind: CovarianceType, reg_covar: float | str) -> None:
        super().__init__(problem)
        self.kind = kind
        if isinstance(reg_covar, str):
            self.ridge = Ridge.automatic(self.columns, self.spacing, kind.isotropic)
        else:
            self.ridge = Ridge(np.full(self.rows.n_features, float(reg_covar)))
        self.family = self.family_for(self.rows)

    @cached_property
    def spacing(self) -> Spacing:
        return Spacing.of(sample_rows(self.filled))

    def on(self, rows: Rows) -> Self:
        other = super().on(rows)
        other.spacing = self.spacing
        return other

    def gaussian_family(self, rows: AnyRows, marginalizes: bool) -> GaussianFamily:
        return GaussianFamily(rows, self.kind, self.ridge, self.columns.itemsize, marginalizes)

    def remembered(self) -> dict[str, Any]:
        return {"_ridge_floors": self.ridge.absolute}

    # ---- Starts ----

    def space(self, by_deviation: bool) -> Space:
        """Distances in standard deviations, or in local spreads.

        Standardising shrinks the very columns that hold well-separated clusters, and inflates rare flags.
        Local spreads do neither, but they favour heavy tails.
        """
        units = np.sqrt(self.columns.variances)
        if not by_deviation:
            least = units * (1e-9 if self.columns.itemsize == 4 else 1e-100)  # squared distances stay in range
            units = np.where(self.spacing.spreads > 0, np.maximum(self.spacing.spreads, least), units)
        if self.kind.isotropic:
            units = np.full_like(units, units.max())
        return Space(self.filled, self.columns.itemsize, 1 / np.where(units > 0, units, 1))

    def short_recipes(self, init: str) -> list[Recipe]:
        plain = "k-means++" if init == "kmeans" else init
        starts = SHORT_STARTS[: max(3, 96 // self.rows.n_features)]  # a step's cost grows as the square of the width
        recipes: list[Recipe] = [
            Recipe(init if with_lloyd else plain, by_deviation, 8) for by_deviation, with_lloyd in starts
        ]
        return [recipes[0]._replace(breathes=init == "kmeans" and self.n_components > 4), *recipes[1:]]

    def gaussian_start(self, recipe: Recipe, rng: np.random.Generator, matrices: str) -> Weighted[Gaussians]:
        weights, means, covariances = map(self.given.get, ("weights", "means", matrices))
        if weights is None or means is None or covariances is None:
            space = self.space(recipe.by_deviation or recipe.init == "random")
            if means is None:
                # Random responsibilities leave each mean about 1 / sqrt(n) from the overall one, as do wide spheres.
                sharpness = self.rows.n_rows**-0.25 if recipe.init == "random" else SHARP
                found = self._partition(space, self.centres(space, recipe, rng), sharpness)
            else:
                found = self._around(space, means)
            weights = found.weights if weights is None else weights
            means = found.components.means if means is None else means
            covariances = found.components.covariances if covariances is None else covariances
        return Weighted(weights, Gaussians.of(self.kind, means, covariances))

    def _around(self, space: Space, means: Floats) -> Weighted[Gaussians]:
        """Equal components as wide as the rows' distance from the nearest mean, so that rough means survive."""
        weights, (_, found, covariances, _, _) = self._partition(space, means, SHARP)
        return self.alike(means, (weights[:, None] * (diagonals(covariances) + (found - means) ** 2)).sum(axis=0))

    def alike(self, means: Floats, variances: Floats) -> Weighted[Gaussians]:
        kind = self.kind
        stack = np.array([variances if kind.diagonal else np.diag(variances)] * len(means))
        equal = np.full(len(means), 1 / len(means))
        return Weighted(equal, Gaussians.of(kind, means, kind.pool(stack, equal)))

    def _partition(self, space: Space, centres: Floats, sharpness: float) -> Weighted[Gaussians]:
        """One EM step from equal spheres of radius 1 / sharpness."""
        assert space.scales is not None
        whitener = sharpness * space.scales[None]
        spheres = Gaussians(COVARIANCE_TYPES["diag"], centres, np.zeros_like(whitener), whitener, np.zeros(1))
        family = self.gaussian_family(space.rows, False)
        return mixture_step(family, Weighted(np.ones(len(centres)), spheres))[1]

    # ---- The ridge ----

    def collapses(self, model: Weighted[Elliptical]) -> Floats:
        return np.asarray(self._ridge_shares(model).sum(axis=1).round())

    def _ridge_shares(self, model: Weighted[Elliptical]) -> Floats:
        """Constant columns aside. A caller's own ridge may be meant to show, so it counts only where it is all."""
        ridge, components = self.ridge, model.components.gaussians
        shares = ridge.shares(components.covariances, components.whiteners) * (self.columns.variances > 0)
        return shares if ridge.relative else shares * (shares > 0.999)

    def loosen(self, model: Weighted[Elliptical]) -> bool:
        """Fit an automatic ridge to the tight clusters that its sample missed. Returns whether there were any."""
        ridge = self.ridge
        shares = ridge.absolute / diagonals(model.components.gaussians.covariances)
        swamped = (shares > 1e-3) & (shares * (1 + ridge.relative) < 1 - 2 * ridge.relative)
        if not ridge.relative or not swamped.any():
            return False
        scorer = self.family.scorer(model.components, model.weights)
        floors, swamped = ridge.absolute.copy(), np.broadcast_to(swamped, model.components.gaussians.means.shape)
        tight = np.flatnonzero(swamped.any(axis=1))
        for columns, members in zip(swamped[tight], self._members(scorer, tight.tolist()), strict=True):
            if len(sample := members[:, columns]) > 1:
                spacing = Spacing.of(sample)
                own = floors_for(sample.var(axis=0), spacing, self.columns.itemsize)
                floors[columns] = np.minimum(floors[columns], np.where(spacing.spreads > 0, own, np.inf))
        if not (floors < 0.5 * ridge.absolute).any():
            return False
        self.ridge = ridge._replace(absolute=np.full_like(floors, floors.min()) if self.kind.isotropic else floors)
        self.family = self.family_for(self.rows)
        return True

    def _members(self, scorer: Scorer, components: list[int]) -> Iterator[Floats]:
        """A sample of each one's rows, without gaps."""
        for sample in sample_groups(self.rows, lambda block: scorer.labels(block, False, narrow=True), components):
            yield sample if self.fillers is None else np.where(np.isnan(sample), self.fillers, sample)

    def defects(self, model: Weighted[Elliptical]) -> Iterator[str]:
        yield from Fit.defects(self, model)
        if not self.ridge.relative:
            return
        if constant := [column_label(self.rows, int(j)) for j in np.flatnonzero(self.columns.variances == 0)]:
            yield f"X is constant in {listed(constant)}, where the variance is only reg_covar. Consider dropping it."
        shares = self._ridge_shares(model)
        held = shares.max(axis=1) if self.kind.diagonal else shares.sum(axis=1)
        collapses = {k: column_label(self.rows, int(shares[k].argmax())) for k in np.flatnonzero(held > 0.5).tolist()}
        if collapses and self.kind.tied:
            yield (
                f"The tied covariance collapsed in {collapses[0]}: within components, it is constant or follows "
                "from other columns. Drop it, lower n_components, or set reg_covar."
            )
        elif collapses:
            which = listed([f"component {k} (in {column})" for k, column in collapses.items()])
            yield (
                f"The variance collapsed for {which}: those rows are duplicates, too few, or collinear. "
                "Lower n_components, or set reg_covar to the variance of the data's rounding."
            )


class GaussianFit(EllipticalFit[Gaussians]):
    def family_for(self, rows: AnyRows) -> GaussianFamily:
        return self.gaussian_family(rows, self.has_gaps)

    def start(self, recipe: Recipe, rng: np.random.Generator) -> Weighted[Gaussians]:
        return self.gaussian_start(recipe, rng, "covariances")


class StudentFit(EllipticalFit[Students]):
    def family_for(self, rows: AnyRows) -> StudentFamily:
        return StudentFamily(self.gaussian_family(rows, self.has_gaps))

    def start(self, recipe: Recipe, rng: np.random.Generator) -> Weighted[Students]:
        if recipe.init == "random_from_data" and "means" not in self.given:
            # Outliers would inflate the moments of a partition, but neither plain rows nor local spreads.
            space, shapes = self.space(False), self.given.get("shapes")
            assert space.scales is not None
            weights, gaussians = self.alike(self.centres(space, recipe, rng), space.scales**-2.0)
            weights = self.given.get("weights", weights)
            gaussians = gaussians if shapes is None else Gaussians.of(self.kind, gaussians.means, shapes)
        else:
            weights, gaussians = self.gaussian_start(recipe, rng, "shapes")
        return Weighted(weights, Students(gaussians, self.given["df"]))

    def short_recipes(self, init: str) -> list[Recipe]:
        """k-means++ spends centres on outliers, so half of the starts take plain rows."""
        plain = Recipe("random_from_data" if init == "kmeans" else init)
        return [each for recipe in super().short_recipes(init)[:6] for each in (recipe, plain)]
