"""What all runs of EM on one table share, and how their results are judged."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np

from probkern._core._rows import Rows
from probkern._core.climbing import Run
from probkern._core.intake import column_label
from probkern._core.summary import Columns
from probkern._core.types import Floats
from probkern.mixture._covariance_types import CovarianceType
from probkern.mixture._em import Weighted, mixture_step
from probkern.mixture._gaussian_family import GaussianFamily, Gaussians
from probkern.mixture._ridge import Ridge, diagonals, floors_for
from probkern.mixture._spacing import Spacing, sample_rows

Model: TypeAlias = Weighted[Gaussians]

CLEAR_LEAD = 1e-5  # less than this, in mean log likelihood, is the same optimum with its labels shuffled


class Fit:
    def __init__(self, rows: Rows, kind: CovarianceType, reg_covar: float | str, n_components: int) -> None:
        self.rows, self.columns, self.n_components = rows, Columns.of(rows), n_components
        if isinstance(reg_covar, str):
            ridge = Ridge.automatic(self.columns, self.spacing, kind.isotropic)
        else:
            ridge = Ridge(np.full(rows.n_features, float(reg_covar)))
        self.family = GaussianFamily(rows, kind, ridge, self.columns.itemsize)

    @cached_property
    def spacing(self) -> Spacing:
        return Spacing.of(sample_rows(self.rows))

    def on(self, sample: Rows) -> Fit:
        """The same settings and scales, for other rows."""
        other = copy.copy(self)
        other.rows, other.spacing = sample, self.spacing
        other.family = GaussianFamily(sample, self.family.kind, self.family.ridge, self.columns.itemsize)
        return other

    def step(self, model: Model) -> tuple[float, Model]:
        return mixture_step(self.family, model)

    def log_likelihood(self, model: Model) -> float:
        return self.family.scorer(model.components, model.weights).total(self.rows, True) / self.rows.total_weight

    def best_of(self, runs: Iterator[Run[Model]], shun_collapse: bool = False) -> Run[Model]:
        """The likeliest run. A collapse brings a spurious likelihood, so it can be made to lose."""
        best = next(runs)
        lead: tuple[int, float] | None = None
        for run in runs:
            lead = lead or self._merit(best.model, shun_collapse)
            sound, likelihood = self._merit(run.model, shun_collapse)
            if (sound, likelihood - CLEAR_LEAD) > lead:
                best, lead = run, (sound, likelihood)
        return best

    def _merit(self, model: Model, shun_collapse: bool) -> tuple[int, float]:
        n_directions = self._ridge_shares(model).sum(axis=1).round().sum() if shun_collapse else 0
        return -int(n_directions), self.log_likelihood(model)

    def _ridge_shares(self, model: Model) -> Floats:
        """Constant columns aside. A caller's own ridge may be meant to show, so it counts only where it is all."""
        ridge, components = self.family.ridge, model.components
        shares = ridge.shares(components.covariances, components.whiteners) * (self.columns.variances > 0)
        return shares if ridge.relative else shares * (shares > 0.999)

    def lower_ridge(self, model: Model) -> bool:
        """Fit an automatic ridge to the tight clusters that its sample missed. Returns whether there were any."""
        ridge = self.family.ridge
        shares = ridge.absolute / diagonals(model.components.covariances)
        swamped = (shares > 1e-3) & (shares * (1 + ridge.relative) < 1 - 2 * ridge.relative)
        if not ridge.relative or not swamped.any():
            return False
        labels = self.family.scorer(model.components, model.weights).labels(self.rows, False, narrow=True)
        floors = ridge.absolute.copy()
        for k, columns in enumerate(np.broadcast_to(swamped, model.components.means.shape)):
            if columns.any() and len(sample := sample_rows(self.rows, labels == k)[:, columns]) > 1:
                spacing = Spacing.of(sample)
                own = floors_for(sample.var(axis=0), spacing, self.columns.itemsize)
                floors[columns] = np.minimum(floors[columns], np.where(spacing.spreads > 0, own, np.inf))
        if not (floors < 0.5 * ridge.absolute).any():
            return False
        self.family.ridge = ridge._replace(
            absolute=np.full_like(floors, floors.min()) if self.family.kind.isotropic else floors
        )
        return True

    def defects(self, model: Model) -> Iterator[str]:
        """What the caller should know is degenerate."""
        if empty := [f"component {k}" for k in np.flatnonzero(model.weights == 0)]:
            yield f"No rows belong to {_listed(empty)}. Lower n_components, or start nearer to the data."
        if not self.family.ridge.relative:
            return
        if constant := [column_label(self.rows, int(j)) for j in np.flatnonzero(self.columns.variances == 0)]:
            yield f"X is constant in {_listed(constant)}, where the variance is only reg_covar. Consider dropping it."
        shares = self._ridge_shares(model)
        held = shares.max(axis=1) if self.family.kind.diagonal else shares.sum(axis=1)
        collapses = {k: column_label(self.rows, int(shares[k].argmax())) for k in np.flatnonzero(held > 0.5).tolist()}
        if collapses and self.family.kind.tied:
            yield (
                f"The tied covariance collapsed in {collapses[0]}: within components, it is constant or follows "
                "from other columns. Drop it, lower n_components, or set reg_covar."
            )
        elif collapses:
            which = _listed([f"component {k} (in {column})" for k, column in collapses.items()])
            yield (
                f"The variance collapsed for {which}: those rows are duplicates, too few, or collinear. "
                "Lower n_components, or set reg_covar to the variance of the data's rounding."
            )


def _listed(items: list[str]) -> str:
    return ", ".join(items[:5]) + (f" and {len(items) - 5} more" if len(items) > 5 else "")
