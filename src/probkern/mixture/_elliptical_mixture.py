"""What the Gaussian and t mixtures share: means, matrices of four types, and a ridge."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._scoring import Scorer
from probkern._core.arguments import AUTO, NON_NEGATIVE, one_of
from probkern._core.blocks import AnyRows
from probkern._core.intake import checked_floats
from probkern._core.output import in_precision_of
from probkern._core.rowwise import rowwise
from probkern._core.types import Array, Floats, Out, Table
from probkern.mixture._arguments import frozen_masks
from probkern.mixture._covariance_types import COVARIANCE_TYPE, COVARIANCE_TYPES, CovarianceType, kind_named
from probkern.mixture._elliptical_fit import INITS
from probkern.mixture._estimator import MixtureEstimator
from probkern.mixture._gaussian_family import GaussianFamily, Gaussians
from probkern.mixture._incomplete import Marginals
from probkern.mixture._ridge import RELATIVE, SHARE_OF_VARIANCE, Ridge, diagonals
from probkern.mixture._student_family import Students


class EllipticalMixture[Elliptical: (Gaussians, Students)](MixtureEstimator[Elliptical]):
    _least_rows = 2
    _matrices: ClassVar[str]  # the name of that parameter
    _domains: ClassVar = MixtureEstimator._domains | {
        "covariance_type": COVARIANCE_TYPE,
        "reg_covar": AUTO | NON_NEGATIVE,
        "init_params": one_of(*INITS),
    }

    covariance_type: str
    reg_covar: float | str
    means_init: ArrayLike | None
    means_: Floats
    _matrices_type: str  # covariance_type when the matrices were set

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == self._matrices + "_":
            self._matrices_type = self.covariance_type

    def _gaussians(self, suffix: str) -> Gaussians:
        kind, means = kind_named(self._matrices_type), checked_floats(self.means_, "means" + suffix, (None, None))
        matrices = kind.stack(getattr(self, self._matrices + "_"), self._matrices + suffix, *means.shape)
        return Gaussians.of(kind, means, matrices)

    def _attributes(self, components: Elliptical) -> dict[str, Any]:
        kind, means, matrices, _, _ = components.gaussians
        name = next(name for name, each in COVARIANCE_TYPES.items() if each == kind)
        return {"means_": means, self._matrices + "_": kind.public(matrices), "_matrices_type": name}

    def _given(self, k: int, d: int) -> dict[str, Floats]:
        kind, given = self._checked_kind(self.covariance_type, k), {}
        if self.means_init is not None:
            given["means"] = checked_floats(self.means_init, "means_init", (k, d))
        if (matrices := getattr(self, self._matrices + "_init")) is not None:
            given[self._matrices] = kind.stack(matrices, self._matrices + "_init", k, d)
        return given

    def _checked_kind(self, name: str, k: int) -> CovarianceType:
        kind = kind_named(name)
        if kind.tied and not np.all(frozen_masks(self.frozen, self._parameters, k).get(self._matrices, True)):
            raise ValueError(f"Tied {self._matrices} are one matrix, so freeze them for all components or for none.")
        return kind

    def _require_same_shape(self, rows: AnyRows, k: int) -> None:
        super()._require_same_shape(rows, k)
        if self._matrices_type != self.covariance_type:
            raise ValueError(
                f"warm_start continues a model whose covariance_type is {self._matrices_type!r}, but this fit has "
                f"{self.covariance_type!r}. Set warm_start=False."
            )

    def _gaussian_family(self, rows: AnyRows, old: Gaussians) -> GaussianFamily:
        """For a batch. It may be one row, so the scales come from the model."""
        itemsize = old.itemsize_for(rows.itemsize)
        if isinstance(self.reg_covar, str):
            floors = vars(self).get("_ridge_floors", SHARE_OF_VARIANCE * diagonals(old.covariances).min(axis=0))
            ridge = Ridge(floors, RELATIVE[itemsize])
        else:
            ridge = Ridge(np.full(rows.n_features, float(self.reg_covar)))
        kind = self._checked_kind(self._matrices_type, len(old.means))
        return GaussianFamily(rows, kind, ridge, itemsize, self._marginalizes)

    def _count_values(self, components: Elliptical) -> dict[str, int]:
        kind, means, *_ = components.gaussians
        return {"means": means.size, self._matrices: kind.n_parameters(*means.shape)}

    def _build_scorer(self, itemsize: int) -> Scorer:
        weights, components = self._model()
        return components.scorer(weights, components.gaussians.itemsize_for(itemsize), self._marginalizes)

    def _draw(self, components: Elliptical, counts: Array, rng: np.random.Generator) -> Floats:
        return components.draw(counts, rng)

    @rowwise
    def impute(self, X: Table, *, out: Out = None) -> Array:
        """A copy of X with each NaN replaced by its mean given the rest of the row, whatever `nan_policy` is."""
        scorer, rows = self._scoring_rows(X)
        weights, components = self._model()
        marginals = components.gaussians.scorer(weights, scorer.itemsize, True)
        assert isinstance(marginals, Marginals)
        mixture = components.scorer(weights, scorer.itemsize, True)
        return in_precision_of(rows, marginals.impute(mixture, components.gaussians.roots(), rows), out)
