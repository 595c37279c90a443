"""From rows to a fitted Gaussian mixture: the starts, the choice among them, and what to warn of."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from probkern._core._rows import Rows
from probkern._core.intake import column_label
from probkern._core.summary import Columns
from probkern._core.types import Floats
from probkern.cluster._search import Space, importance_sample, kmeans_plus_plus, lloyd, random_rows
from probkern.mixture._covariance_types import COVARIANCE_TYPES, CovarianceType
from probkern.mixture._em import Mixture, Run, Stop, mixture_step
from probkern.mixture._gaussian_family import GaussianFamily, Gaussians
from probkern.mixture._ridge import Ridge

Model: TypeAlias = Mixture[Gaussians]
Report: TypeAlias = Callable[[int, float], None] | None

INITS = ("kmeans", "k-means++", "random", "random_from_data")
N_SHORT_STARTS = 8
SHORT_RUN = Stop(tol=1e-4, max_iter=20, on_fall=True)
CLEAR_LEAD = 1e-5  # less than this, in mean log likelihood, is the same optimum with its labels shuffled


class Given(NamedTuple):
    """The parts of the start that the caller fixed."""

    weights: Floats | None = None
    means: Floats | None = None
    covariances: Floats | None = None


class Fit:
    """One table of rows, and the settings that all runs on it share."""

    def __init__(self, rows: Rows, columns: Columns, kind: CovarianceType, ridge: Ridge, n_components: int) -> None:
        self.columns, self.n_components = columns, n_components
        self.family = GaussianFamily(rows, kind, ridge, columns.itemsize)
        self.step = partial(mixture_step, self.family)
        variances = np.full_like(columns.variances, columns.variances.mean()) if kind.isotropic else columns.variances
        self.space = Space(rows, columns.itemsize, 1 / np.sqrt(np.where(variances > 0, variances, 1)))

    def start(self, init: str, given: Given, rng: np.random.Generator, max_lloyd: int = 300) -> Model:
        weights, means, covariances = given
        if weights is None or means is None or covariances is None:
            centres = self._centres(init, rng, max_lloyd) if means is None else means
            # Random responsibilities leave every component near the whole, as does a very soft partition.
            sharpness = self.space.rows.n_rows**-0.25 if init == "random" and means is None else 1e6
            found = self._partition(centres, sharpness)
            weights = found.weights if weights is None else weights
            means = found.components.means if means is None else means
            covariances = found.components.covariances if covariances is None else covariances
        return Mixture(weights, Gaussians.of(self.family.kind, means, covariances))

    def _centres(self, init: str, rng: np.random.Generator, max_lloyd: int) -> Floats:
        seed = kmeans_plus_plus if init in ("kmeans", "k-means++") else random_rows
        centres = seed(self.space, self.n_components, rng)
        return lloyd(self.space, centres, max_lloyd, 1e-4).centres if init == "kmeans" else centres

    def _partition(self, centres: Floats, sharpness: float) -> Model:
        """One EM step from equal spheres, in standardised columns. Small ones give each row to its nearest."""
        assert self.space.scales is not None
        whitener = sharpness * self.space.scales[None]
        spheres = Gaussians(COVARIANCE_TYPES["diag"], centres, whitener**-2, whitener, np.zeros(1))
        return self.step(Mixture(np.ones(len(centres)), spheres))[1]

    def log_likelihood(self, model: Model) -> float:
        rows = self.space.rows
        return self.family.scorer(model.components, model.weights).total(rows, True) / rows.total_weight

    def best_of(self, runs: Iterator[Run[Model]], shun_collapse: bool = False) -> Run[Model]:
        """The likeliest run. A collapsed component's likelihood is spurious, so it can be made to lose."""
        best = next(runs)
        lead: tuple[int, float] | None = None
        for run in runs:
            lead = lead or self._merit(best.model, shun_collapse)
            sound, likelihood = self._merit(run.model, shun_collapse)
            if (sound, likelihood - CLEAR_LEAD) > lead:
                best, lead = run, (sound, likelihood)
        return best

    def _merit(self, model: Model, shun_collapse: bool) -> tuple[int, float]:
        return -len(self._collapses(model)) if shun_collapse else 0, self.log_likelihood(model)

    def best_short_start(self, init: str, given: Given, stop: Stop, rng: np.random.Generator) -> Run[Model]:
        """Try several starts briefly, on a sample if the rows are many, and return the best to go on with."""
        size = max(4096, 16 * self.n_components * self.space.rows.n_features)
        trial = self
        if self.space.rows.n_rows > 2 * size:
            sample = importance_sample(self.space, self.columns.means, size, rng)
            trial = Fit(sample, self.columns, self.family.kind, self.family.ridge, self.n_components)
        short = SHORT_RUN._replace(tol=max(stop.tol, SHORT_RUN.tol), max_iter=min(stop.max_iter, SHORT_RUN.max_iter))

        def runs() -> Iterator[Run[Model]]:
            for i in range(N_SHORT_STARTS):
                # K-means leads most seedings to the same partition, so every other one goes without it.
                run = Run(trial.start("k-means++" if i % 2 and init == "kmeans" else init, given, rng, max_lloyd=20))
                run.climb(trial.step, short)
                yield run

        best = trial.best_of(runs(), shun_collapse=True)
        return best if trial is self else Run(best.model)

    def _collapses(self, model: Model) -> dict[int, int]:
        """The components that only the automatic ridge holds up, each with the column most at fault."""
        kind, _, covariances, whiteners, _ = model.components
        if not self.family.ridge.relative:
            return {}
        precisions = whiteners**2 if kind.diagonal else (whiteners**2).sum(axis=1)
        shares = self.family.ridge.shares(covariances, precisions) * (self.columns.variances > 0)
        held = shares.max(axis=1) if kind.diagonal else shares.sum(axis=1)
        return {int(k): int(shares[k].argmax()) for k in np.flatnonzero(held > 0.5)}

    def defects(self, model: Model) -> Iterator[str]:
        """What the caller should know is degenerate."""
        rows = self.space.rows
        constant = [column_label(rows, int(j)) for j in np.flatnonzero(self.columns.variances == 0)]
        if constant and self.family.ridge.relative:
            yield f"X is constant in {_listed(constant)}, where the variance is only reg_covar. Consider dropping it."
        collapses = self._collapses(model)
        if collapses and self.family.kind.tied:
            yield (
                f"The tied covariance collapsed in {column_label(rows, collapses[0])}: within components, it is "
                "constant or follows from other columns. Drop it, lower n_components, or set reg_covar."
            )
        elif collapses:
            which = _listed([f"component {k} (in {column_label(rows, j)})" for k, j in collapses.items()])
            yield (
                f"The variance collapsed for {which}: those rows are duplicates, too few, or collinear. "
                "Lower n_components, or set reg_covar to the variance of the data's rounding."
            )
        if empty := [f"component {k}" for k in np.flatnonzero(model.weights == 0)]:
            yield f"No rows belong to {_listed(empty)}. Lower n_components, or start nearer to the data."


def _listed(items: list[str]) -> str:
    return ", ".join(items[:5]) + (f" and {len(items) - 5} more" if len(items) > 5 else "")
