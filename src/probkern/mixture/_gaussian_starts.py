"""Where EM starts, and the search among short starts. Neither depends on the columns' units."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from probkern._core.climbing import Run, Stop
from probkern._core.types import Floats
from probkern.cluster._search import Space, importance_sample, kmeans_plus_plus, lloyd, random_rows
from probkern.mixture._covariance_types import COVARIANCE_TYPES
from probkern.mixture._em import Weighted
from probkern.mixture._gaussian_family import Gaussians
from probkern.mixture._gaussian_fit import Fit, Model
from probkern.mixture._ridge import diagonals

INITS = ("kmeans", "k-means++", "random", "random_from_data")
SHORT_RUN = Stop(tol=1e-4, max_iter=20, on_fall=True)
# Whether each short start uses standard deviations as its units, and whether it runs K-means.
# K-means leads most seedings to the same partition, so some go without it.
SHORT_STARTS = [(False, True), (True, True), (False, False)] * 2 + [(False, True), (True, False)]
SHARP = 1e8  # spheres this much smaller than the data give each row wholly to the nearest


class Given(NamedTuple):
    """The parts of the start that the caller fixed."""

    weights: Floats | None = None
    means: Floats | None = None
    covariances: Floats | None = None


def space_of(fit: Fit, by_deviation: bool) -> Space:
    """Distances in standard deviations, or in local spreads.

    Standardising shrinks the very columns that hold well-separated clusters, and inflates rare flags.
    Local spreads do neither, but they favour heavy tails.
    """
    deviations = np.sqrt(fit.columns.variances)
    least = deviations * (1e-9 if fit.columns.itemsize == 4 else 1e-100)  # squared distances stay in range
    units = (
        deviations
        if by_deviation
        else np.where(fit.spacing.spreads > 0, np.maximum(fit.spacing.spreads, least), deviations)
    )
    if fit.family.kind.isotropic:
        units = np.full_like(units, units.max())
    return Space(fit.rows, fit.columns.itemsize, 1 / np.where(units > 0, units, 1))


def start(
    fit: Fit, init: str, given: Given, rng: np.random.Generator, by_deviation: bool = False, max_lloyd: int = 300
) -> Model:
    weights, means, covariances = given
    if weights is None or means is None or covariances is None:
        space = space_of(fit, by_deviation or init == "random")
        found = _seeded(fit, space, init, rng, max_lloyd) if means is None else _around(fit, space, means)
        weights = found.weights if weights is None else weights
        means = found.components.means if means is None else means
        covariances = found.components.covariances if covariances is None else covariances
    return Weighted(weights, Gaussians.of(fit.family.kind, means, covariances))


def _seeded(fit: Fit, space: Space, init: str, rng: np.random.Generator, max_lloyd: int) -> Model:
    if fit.n_components == 1:
        return _partition(fit, space, fit.columns.means[None], SHARP)
    centres = (kmeans_plus_plus if init in ("kmeans", "k-means++") else random_rows)(space, fit.n_components, rng)
    if init == "random":
        # Random responsibilities leave each mean about 1 / sqrt(n) from the overall one, as do such wide spheres.
        return _partition(fit, space, centres, fit.rows.n_rows**-0.25)
    return _partition(
        fit, space, lloyd(space, centres, max_lloyd, 1e-4).centres if init == "kmeans" else centres, SHARP
    )


def _around(fit: Fit, space: Space, means: Floats) -> Model:
    """Equal components that are as wide as the rows' distance from the nearest mean, so that rough means survive."""
    weights, (kind, found, covariances, _, _) = _partition(fit, space, means, SHARP)
    variances = (weights[:, None] * (diagonals(covariances) + (found - means) ** 2)).sum(axis=0)
    stack = np.array([variances if kind.diagonal else np.diag(variances)] * len(means))
    equal = np.full(len(means), 1 / len(means))
    return Weighted(equal, Gaussians.of(kind, means, kind.pool(stack, equal)))


def _partition(fit: Fit, space: Space, centres: Floats, sharpness: float) -> Model:
    """One EM step from equal spheres of radius 1 / sharpness."""
    assert space.scales is not None
    whitener = sharpness * space.scales[None]
    spheres = Gaussians(COVARIANCE_TYPES["diag"], centres, np.zeros_like(whitener), whitener, np.zeros(1))
    return fit.step(Weighted(np.ones(len(centres)), spheres))[1]


def best_short_start(fit: Fit, init: str, given: Given, stop: Stop, rng: np.random.Generator) -> Run[Model]:
    """Try several starts briefly, on a sample if the rows are many, and return the best to go on with."""
    size = max(4096, 16 * fit.n_components * fit.rows.n_features)
    trial = fit
    if fit.rows.n_rows > 2 * size:
        trial = fit.on(importance_sample(space_of(fit, by_deviation=True), fit.columns.means, size, rng))
    short = SHORT_RUN._replace(tol=max(stop.tol, SHORT_RUN.tol), max_iter=min(stop.max_iter, SHORT_RUN.max_iter))

    def runs() -> Iterator[Run[Model]]:
        for by_deviation, with_lloyd in SHORT_STARTS:
            method = "k-means++" if init == "kmeans" and not with_lloyd else init
            run = Run(start(trial, method, given, rng, by_deviation, max_lloyd=20))
            run.climb(trial.step, short)
            yield run

    best = trial.best_of(runs(), shun_collapse=True)
    return best if trial is fit else Run(best.model)
