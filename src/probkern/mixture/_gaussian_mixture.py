"""The Gaussian mixture, with scikit-learn's interface."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probkern._core._rows import Rows
from probkern._core._scoring import Scorer
from probkern._core.arguments import AUTO, BOOLEAN, NON_NEGATIVE, integer_from, one_of
from probkern._core.climbing import Run, Stop
from probkern._core.errors import warn
from probkern._core.estimator import Estimator, in_precision_of
from probkern._core.intake import checked_floats, frozen_floats, real_array
from probkern._core.randomness import generator
from probkern._core.types import Array, Floats, Seed, Table
from probkern.mixture._covariance_types import COVARIANCE_TYPES, CovarianceType
from probkern.mixture._em import Weighted
from probkern.mixture._gaussian_family import Gaussians
from probkern.mixture._gaussian_fit import Fit, Model
from probkern.mixture._gaussian_starts import INITS, Given, best_short_start, start
from probkern.stats._gaussians import fits_float32
from probkern.stats._multivariate_normal import MultivariateNormal

AUTO_TOL = 1e-5


class GaussianMixture(Estimator):
    """A mixture of Gaussians fitted by EM, with the arguments, methods and attributes of scikit-learn's.

    A number means what it means there. These defaults differ, and none depends on the data's units:

    - `tol="auto"` stops when the mean log likelihood gains less than 1e-5, within `max_iter=1000`.
    - `reg_covar="auto"` adds to each column a variance far below that of any component that has one.
    - `n_init="auto"` tries several short starts, on a sample of large data, and finishes the best.

    With `nan_policy="propagate"`, a row that is not finite is left out of the fit, scores NaN and
    gets the label -1. `rng` takes what `np.random.default_rng` takes.

    Attributes: `weights_`, `means_`, `covariances_`, `precisions_` and `precisions_cholesky_` are
    read-only float64 arrays, and assigning a new one takes effect. `lower_bound_` is the returned
    model's mean log likelihood, and `lower_bounds_` has the one before each of the `n_iter_` updates.
    Also `converged_`, `n_features_in_` and, after a fit on named columns, `feature_names_in_`.
    """

    _estimator_kind = "density_estimator"
    _model_attributes = ("weights_", "means_", "covariances_")
    _domains: ClassVar = {
        "n_components": integer_from(1),
        "covariance_type": one_of(*COVARIANCE_TYPES),
        "tol": AUTO | NON_NEGATIVE,
        "reg_covar": AUTO | NON_NEGATIVE,
        "max_iter": integer_from(0),
        "n_init": AUTO | integer_from(1),
        "init_params": one_of(*INITS),
        "warm_start": BOOLEAN,
        "verbose": integer_from(0) | BOOLEAN,
        "verbose_interval": integer_from(1),
    }

    weights_: Floats
    means_: Floats
    covariances_: Floats
    converged_: bool
    n_iter_: int
    lower_bound_: float
    lower_bounds_: list[float]
    _covariances_type: str  # covariance_type when covariances_ was set

    def __init__(
        self,
        n_components: int = 1,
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
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        nan_policy: str = "raise",
        rng: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.nan_policy = nan_policy
        self.rng = rng

    @classmethod
    def from_parameters(
        cls, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike, covariance_type: str = "full", **params: Any
    ) -> Self:
        """A model that is ready to score. Shapes are those of the attributes; `params` go to the constructor."""
        model = cls(covariance_type=covariance_type, **params)
        model.weights_, model.means_, model.covariances_ = weights, means, covariances  # type: ignore[assignment]
        model.n_components, model.n_features_in_ = model._model("").components.means.shape
        return model

    # ---- Parameters ----

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "covariances_":
            self._covariances_type = self.covariance_type

    def _kind(self, name: str) -> CovarianceType:
        self._domains["covariance_type"].check("covariance_type", name)
        return COVARIANCE_TYPES[name]

    def _model(self, suffix: str = "_") -> Model:
        """The attributes, checked: a caller may have assigned them."""
        self._require_fitted()
        kind = self._kind(self._covariances_type)
        means = checked_floats(self.means_, "means" + suffix, (None, None))
        weights = _mixing_weights(self.weights_, "weights" + suffix, len(means))
        covariances = kind.stack(self.covariances_, "covariances" + suffix, *means.shape)
        return Weighted(weights, Gaussians.of(kind, means, covariances))

    def _build_scorer(self, itemsize: int) -> Scorer:
        weights, components = self._model()
        narrow = itemsize == 4 and fits_float32(components.means, components.whiteners)
        return components.scorer(weights, 4 if narrow else 8)

    @property
    def precisions_(self) -> Floats:
        """The inverses of `covariances_`."""
        kind, _, covariances, _, _ = self._model().components
        return frozen_floats(kind.public(kind.invert(covariances)), "precisions_")

    @precisions_.setter
    def precisions_(self, value: ArrayLike) -> None:
        kind, array = self._kind(self.covariance_type), np.atleast_1d(real_array(value, "precisions_"))
        self.covariances_ = kind.public(kind.invert(kind.stack(array, "precisions_", len(array), array.shape[-1])))

    @property
    def precisions_cholesky_(self) -> Floats:
        """Upper triangles U, or their diagonals, such that U @ U.T is `precisions_`."""
        kind, _, _, whiteners, _ = self._model().components
        return frozen_floats(kind.public(whiteners if kind.diagonal else whiteners.mT), "precisions_cholesky_")

    @precisions_cholesky_.setter
    def precisions_cholesky_(self, value: ArrayLike) -> None:
        self.precisions_ = self._kind(self.covariance_type).square(frozen_floats(value, "precisions_cholesky_"))

    # ---- Fitting ----

    def fit(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit by EM. A row of weight w counts as w copies of it."""
        rows = self._training_rows(X, sample_weight, "n_components", least=2)
        kind = COVARIANCE_TYPES[self.covariance_type]
        fit = Fit(rows, kind, self.reg_covar, self.n_components)
        stop = Stop(AUTO_TOL, self.max_iter, True) if isinstance(self.tol, str) else Stop(self.tol, self.max_iter)

        run = fit.best_of(self._runs(fit, rows, stop))
        while len(run.bounds) < self.max_iter and fit.lower_ridge(run.model):
            run.resume(fit.step, stop)
        lower_bound = fit.log_likelihood(run.model)
        for defect in fit.defects(run.model):
            warn(defect)
        if not run.converged and self.max_iter > 0:
            warn(f"EM did not converge in max_iter={self.max_iter} iterations. Raise max_iter or tol.")
        weights, components = run.model
        self._adopt(
            rows,
            weights_=weights,
            means_=components.means,
            covariances_=kind.public(components.covariances),
            _covariances_type=self.covariance_type,
            converged_=run.converged,
            n_iter_=len(run.bounds),
            lower_bound_=lower_bound,
            lower_bounds_=run.bounds,
        )
        return self

    def _runs(self, fit: Fit, rows: Rows, stop: Stop) -> Iterator[Run[Model]]:
        for i, run in enumerate(self._starts(fit, rows, stop)):
            if self.verbose:
                print(f"Initialization {i}")
            run.climb(fit.step, stop, self._report if self.verbose else None)
            if self.verbose:
                print(f"Initialization {'converged' if run.converged else 'did not converge'}.")
            yield run

    def _starts(self, fit: Fit, rows: Rows, stop: Stop) -> Iterator[Run[Model]]:
        if self.warm_start and self.__sklearn_is_fitted__():
            yield self._warm_run(rows)
            return
        given, rng = self._given(rows.n_features), generator(self.rng, self.random_state)
        if given.means is not None or self.n_components == 1:  # nothing is left to chance
            yield Run(start(fit, self.init_params, given, rng))
        elif isinstance(self.n_init, str):
            yield best_short_start(fit, self.init_params, given, stop, rng)
        else:
            yield from (
                Run(start(fit, self.init_params, given, rng, by_deviation=i % 2 == 1)) for i in range(self.n_init)
            )

    def _warm_run(self, rows: Rows) -> Run[Model]:
        model = self._model()
        had = (*model.components.means.shape, self._covariances_type)
        if had != (wanted := (self.n_components, rows.n_features, self.covariance_type)):
            raise ValueError(
                f"warm_start continues a model whose (n_components, n_features, covariance_type) is {had}, "
                f"but this fit has {wanted}. Set warm_start=False."
            )
        if "feature_names_in_" in vars(self):
            self._check_names(rows.names)
        # Only an explicit tol looks back at the last fit, as in scikit-learn: the data may be new.
        earlier = [] if isinstance(self.tol, str) else vars(self).get("lower_bounds_", [])
        return Run(model, last_bound=earlier[-1] if earlier else -math.inf)

    def _given(self, d: int) -> Given:
        k, kind = self.n_components, COVARIANCE_TYPES[self.covariance_type]
        weights, means, precisions = self.weights_init, self.means_init, self.precisions_init
        return Given(
            None if weights is None else _mixing_weights(weights, "weights_init", k),
            None if means is None else checked_floats(means, "means_init", (k, d)),
            None if precisions is None else kind.invert(kind.stack(precisions, "precisions_init", k, d)),
        )

    def _report(self, n_iter: int, gain: float) -> None:
        if n_iter % self.verbose_interval == 0:
            print(f"  Iteration {n_iter}" + (f"\t ll change {gain:.5f}" if self.verbose > 1 else ""))

    def fit_predict(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> NDArray[np.int64]:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    # ---- Scoring ----

    def score_samples(self, X: Table) -> Array:
        """The log density of each row."""
        scorer, rows = self._scoring_rows(X)
        return in_precision_of(rows, scorer.log_totals(rows, self._refuses_nonfinite()))

    def predict_proba(self, X: Table) -> Array:
        """Each component's posterior probability, (n_samples, n_components)."""
        scorer, rows = self._scoring_rows(X)
        return in_precision_of(rows, scorer.responsibilities(rows, self._refuses_nonfinite()))

    def predict(self, X: Table) -> NDArray[np.int64]:
        """The most probable component of each row."""
        scorer, rows = self._scoring_rows(X)
        return scorer.labels(rows, self._refuses_nonfinite())

    def score(self, X: Table, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The weighted mean log density."""
        return self._mean_and_count(X, sample_weight)[0]

    def bic(self, X: Table, sample_weight: ArrayLike | None = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        mean, count = self._mean_and_count(X, sample_weight)
        return -2 * mean * count + self._n_parameters() * math.log(count)

    def aic(self, X: Table, sample_weight: ArrayLike | None = None) -> float:
        """Akaike's information criterion. Lower is better."""
        mean, count = self._mean_and_count(X, sample_weight)
        return -2 * mean * count + 2 * self._n_parameters()

    def _mean_and_count(self, X: Table, sample_weight: ArrayLike | None) -> tuple[float, float]:
        scorer, rows = self._scoring_rows(X)
        if rows.n_rows == 0:
            raise ValueError("X has no rows, so it has no mean log density.")
        rows = self._weigh(rows, sample_weight)
        total = scorer.total(rows, self._refuses_nonfinite())
        return total / rows.total_weight, rows.total_weight / rows.weight_scale

    def _n_parameters(self) -> int:
        k, d = self.means_.shape
        return int(k - 1 + k * d + self._kind(self._covariances_type).n_parameters(k, d))

    def sample(self, n_samples: int = 1, *, rng: Seed = None) -> tuple[Floats, NDArray[np.int64]]:
        """Draws and their components, grouped by component. `rng` overrides the model's own seed."""
        weights, (_, means, covariances, _, _) = self._model()
        integer_from(1).check("n_samples", n_samples)
        source = generator(self.rng, self.random_state) if rng is None else generator(rng)
        counts = source.multinomial(n_samples, weights / weights.sum())
        draws = np.empty((n_samples, means.shape[1]))
        for k, block in enumerate(np.split(draws, counts.cumsum()[:-1])):
            MultivariateNormal(means[k], covariances[k % len(covariances)], True)._fill_with_draws(block, source)
        return draws, np.repeat(np.arange(len(counts)), counts)


def _mixing_weights(value: ArrayLike, name: str, n_components: int) -> Floats:
    weights = checked_floats(value, name, (n_components,))
    if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
        raise ValueError(
            f"{name} must be non-negative and sum to 1, but its least entry is {weights.min():g} "
            f"and its sum {weights.sum():.8g}."
        )
    return weights
