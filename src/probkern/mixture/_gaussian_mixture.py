"""The Gaussian mixture, with scikit-learn's interface."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core.blocks import AnyRows
from probkern._core.faults import require_finite
from probkern._core.frames import is_frame
from probkern._core.intake import as_rows, checked_floats, frozen_floats, real_array
from probkern._core.types import Array, Floats, Seed, Table
from probkern.mixture._covariance_types import kind_named
from probkern.mixture._elliptical_fit import GaussianFit
from probkern.mixture._elliptical_mixture import EllipticalMixture
from probkern.mixture._estimator import Count, Frozen
from probkern.mixture._fit import Problem
from probkern.mixture._frozen_mixture import Mixture
from probkern.mixture._gaussian_family import GaussianFamily, Gaussians
from probkern.stats._elliptical import checked_coordinates


class GaussianMixture(EllipticalMixture[Gaussians]):
    """A mixture of Gaussians fitted by EM, with the arguments, methods and attributes of scikit-learn's.

    A number means what it means there. These defaults differ, and none depends on the data's units:

    - `tol="auto"` stops when the mean log likelihood gains less than 1e-5, within `max_iter=1000`.
    - `reg_covar="auto"` adds to each column a variance far below that of any component that has one.
    - `n_init="auto"` tries several short starts, on a sample of large data, and finishes the best.

    Beyond scikit-learn:

    - `n_components` may be a list or range to choose from by BIC, or "auto".
    - `frozen` names the parameters that keep their start: "weights", "means" or "covariances". As a
      dict, it lists for each name the components that do.
    - With `nan_policy="propagate"`, a row that is not finite is left out of the fit, scores NaN and
      gets the label -1. With "marginalize", a NaN is a missing cell.
    - `learning_decay` is for `partial_fit`. `rng` takes what `np.random.default_rng` takes.

    Attributes: `weights_`, `means_`, `covariances_`, `precisions_` and `precisions_cholesky_` are
    read-only float64 arrays, and assigning a new one takes effect. `lower_bound_` is the returned
    model's mean log likelihood, and `lower_bounds_` has the one before each of the `n_iter_` updates.
    Also `converged_`, `n_components_`, `bics_` by count of components, `n_samples_seen_`,
    `n_features_in_` and, after a fit on named columns, `feature_names_in_`.
    """

    _parameters, _matrices = ("weights", "means", "covariances"), "covariances"
    _model_attributes = ("weights_", "means_", "covariances_")

    precisions_init: ArrayLike | None
    covariances_: Floats

    def __init__(
        self,
        n_components: Count = 1,
        *,
        covariance_type: str = "full",
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 1000,
        n_init: int | str = "auto",
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        covariances_init: ArrayLike | None = None,
        frozen: Frozen = (),
        learning_decay: float = 0.7,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self._keep_arguments(locals())

    @classmethod
    def from_parameters(
        cls, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike, covariance_type: str = "full", **params: Any
    ) -> Self:
        """A model that is ready to score. Shapes are those of the attributes; `params` go to the constructor."""
        model = cls(covariance_type=covariance_type, **params)
        return model._ready(weights=weights, means=means, covariances=covariances)

    @property
    def precisions_(self) -> Floats:
        """The inverses of `covariances_`."""
        kind, _, covariances, _, _ = self._model().components
        return frozen_floats(kind.public(kind.invert(covariances)), "precisions_")

    @precisions_.setter
    def precisions_(self, value: ArrayLike) -> None:
        kind, array = kind_named(self.covariance_type), np.atleast_1d(real_array(value, "precisions_"))
        self.covariances_ = kind.public(kind.invert(kind.stack(array, "precisions_", len(array), array.shape[-1])))

    @property
    def precisions_cholesky_(self) -> Floats:
        """Upper triangles U, or their diagonals, such that U @ U.T is `precisions_`."""
        kind, _, _, whiteners, _ = self._model().components
        return frozen_floats(kind.public(whiteners if kind.diagonal else whiteners.mT), "precisions_cholesky_")

    @precisions_cholesky_.setter
    def precisions_cholesky_(self, value: ArrayLike) -> None:
        kind, roots = kind_named(self.covariance_type), np.atleast_1d(real_array(value, "precisions_cholesky_"))
        shape = kind.shape(len(roots), roots.shape[-1])
        self.precisions_ = kind.square(checked_floats(roots, "precisions_cholesky_", shape))

    # ---- Parts of a row ----

    def marginal(self, dimensions: ArrayLike) -> GaussianMixture:
        """The mixture of these columns alone, which are given by number or, after a fit on named columns, by name."""
        kept, (weights, components) = self._columns(dimensions), self._model()
        kind, means, covariances, _, _ = components
        part = covariances[:, kept] if kind.diagonal else covariances[:, kept[:, None], kept]
        params = {"nan_policy": self.nan_policy, "rng": self.rng, "random_state": self.random_state}
        model = GaussianMixture.from_parameters(
            weights, means[:, kept], kind.public(part), self._matrices_type, **params
        )
        if "feature_names_in_" in vars(self):
            model.feature_names_in_ = self.feature_names_in_[kept]
        return model

    def condition(self, dimensions: ArrayLike, values: Table) -> Mixture:
        """The distribution of the other columns, given that these have these values: mixture regression.

        `values` is a row, or a table (n_rows, len(dimensions)), which gives a batch with a mixture per row.
        """
        given = self._columns(dimensions)
        marginal = self.marginal(given)
        if not is_frame(values):
            values = real_array(values, "values")
            values = values[:, None] if values.ndim == 1 and len(given) == 1 != len(values) else np.atleast_1d(values)
        is_one_row = np.ndim(values) == 1
        rows = as_rows(values[None] if is_one_row else values, "values")
        if rows.n_features != len(given):
            raise ValueError(f"values has {rows.n_features} columns, but dimensions names {len(given)}.")
        if "feature_names_in_" in vars(marginal) and is_frame(values):
            marginal._check_names(rows.names)
        if self._refuses_nonfinite():  # under "marginalize" too: each pattern of gaps has covariances of its own
            require_finite(rows, "values", "Leave that column out of dimensions, or drop the row.")
        weights = marginal._scorer(8).responsibilities(rows, False)
        parts = [each.condition(given, values) for each in self._model().components.distributions()]
        return Mixture(parts, weights[0] if is_one_row else weights)

    def _columns(self, dimensions: ArrayLike) -> Array:
        names = list(vars(self).get("feature_names_in_", ()))
        if isinstance(wanted := np.atleast_1d(dimensions).tolist(), list) and all(isinstance(n, str) for n in wanted):
            if unknown := [name for name in wanted if name not in names]:
                raise ValueError(f"dimensions has {unknown[0]!r}, but the model's named columns are {names}.")
            dimensions = [names.index(name) for name in wanted]
        return checked_coordinates(dimensions, self._scorer(8).n_features)

    # ---- The family ----

    def _components(self, suffix: str) -> tuple[int, Gaussians]:
        gaussians = self._gaussians(suffix)
        return len(gaussians.means), gaussians

    def _given(self, k: int, d: int) -> dict[str, Floats]:
        given, kind = super()._given(k, d), kind_named(self.covariance_type)
        if self.precisions_init is not None:
            if "covariances" in given:
                raise ValueError("Pass either precisions_init or covariances_init, not both.")
            given["covariances"] = kind.invert(kind.stack(self.precisions_init, "precisions_init", k, d))
        return given

    def _new_fit(self, problem: Problem) -> GaussianFit:
        return GaussianFit(problem, kind_named(self.covariance_type), self.reg_covar)

    def _family_for_batch(self, rows: AnyRows, components: Gaussians) -> GaussianFamily:
        return self._gaussian_family(rows, components)
