"""What the mixtures over bits, counts and categories share. Their columns are independent within a component."""

import math

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.blocks import AnyRows
from probkern._core.types import Floats
from probkern.mixture._discrete_families import BatchFamily, RatioFamily
from probkern.mixture._discrete_fit import DiscreteFit
from probkern.mixture._estimator import MixtureEstimator
from probkern.mixture._fit import Problem

FLOOR = 1e-12  # of a fitted probability or rate


class DiscreteMixture(MixtureEstimator[Floats]):
    def _around(self, centres: Floats, fit: DiscreteFit) -> Floats:
        """Components that favour these rows, and rule none out."""
        raise NotImplementedError

    def _new_family(self, rows: AnyRows, marginalizes: bool) -> RatioFamily:
        raise NotImplementedError

    def _support(self, n_features: int) -> Scorer:
        """Scores NaN for just the rows that no component could have made."""
        raise NotImplementedError

    def _prepared(self, rows: Rows, sample_weight: ArrayLike | None) -> Rows:
        rows = super()._prepared(rows, sample_weight)
        if self._refuses_nonfinite():
            return rows
        valid = ~np.isnan(self._support(rows.n_features).log_totals(rows, False))
        return rows if valid.all() else rows.with_weights(valid if rows.weights is None else valid * rows.weights)

    def _new_fit(self, problem: Problem) -> DiscreteFit:
        return DiscreteFit(problem, self._new_family, self._around)

    def _family_for_batch(self, rows: AnyRows, components: Floats) -> BatchFamily:
        n_batches = vars(self).get("n_samples_seen_", math.inf) * rows.weight_scale / rows.total_weight
        return BatchFamily(self._new_family(rows, self._marginalizes), max(FLOOR, 0.5 / (5 + n_batches * rows.n_rows)))

    def _auto_tol(self, rows: AnyRows) -> float:
        return 1e-9 if rows.n_rows <= 10_000 else 1e-6
