"""The mixtures over rows of bits and of counts."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from probkern._core._scoring import Scorer
from probkern._core.blocks import AnyRows
from probkern._core.types import Array, Floats, Seed
from probkern.mixture._arguments import within
from probkern.mixture._discrete_families import BernoulliFamily, PoissonFamily, bernoulli_scorer, poisson_scorer
from probkern.mixture._discrete_fit import DiscreteFit, PoissonFit
from probkern.mixture._discrete_mixture import FLOOR, DiscreteMixture
from probkern.mixture._estimator import Count, Frozen
from probkern.mixture._fit import Problem
from probkern.stats._bernoulli import bernoulli
from probkern.stats._poisson import poisson


class MatrixMixture(DiscreteMixture):
    """Its one parameter is a matrix (n_components, n_features), with entries from 0 to `_most`."""

    _most: ClassVar[float]

    def _components(self, suffix: str) -> tuple[int, Floats]:
        name = self._parameters[1]
        matrix = within(getattr(self, name + "_"), name + suffix, (None, None), 0, self._most)
        return len(matrix), matrix

    def _attributes(self, components: Floats) -> dict[str, Any]:
        return {self._parameters[1] + "_": components}

    def _given(self, k: int, d: int) -> dict[str, Floats]:
        name = self._parameters[1]
        value = getattr(self, name + "_init")
        return {} if value is None else {name: within(value, name + "_init", (k, d), 0, self._most)}

    def _count_values(self, components: Floats) -> dict[str, int]:
        return {self._parameters[1]: components.size}


class BernoulliMixture(MatrixMixture):
    """A mixture over rows of zeros and ones: a latent class model for binary items.

    It has the arguments, methods and attributes of `GaussianMixture` that are not about means or covariances.
    `probabilities_` (n_components, n_features) has the chance of a 1. A fitted one keeps 1e-12 from 0 and 1.
    """

    _parameters, _most = ("weights", "probabilities"), 1
    _model_attributes = ("weights_", "probabilities_")

    probabilities_: Floats

    def __init__(
        self,
        n_components: Count = 1,
        *,
        tol: float | str = "auto",
        max_iter: int = 10_000,
        n_init: int | str = "auto",
        weights_init: ArrayLike | None = None,
        probabilities_init: ArrayLike | None = None,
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
    def from_parameters(cls, weights: ArrayLike, probabilities: ArrayLike, **params: Any) -> Self:
        """A model that is ready to score. `params` go to the constructor."""
        return cls(**params)._ready(weights=weights, probabilities=probabilities)

    def _build_scorer(self, itemsize: int) -> Scorer:
        weights, probabilities = self._model()
        return bernoulli_scorer(probabilities, weights, itemsize, self._marginalizes)

    def _support(self, n_features: int) -> Scorer:
        return bernoulli_scorer(np.full((1, n_features), 0.5), np.ones(1), 8, False)

    def _new_family(self, rows: AnyRows, marginalizes: bool) -> BernoulliFamily:
        return BernoulliFamily(rows, marginalizes, FLOOR)

    def _around(self, centres: Floats, fit: DiscreteFit) -> Floats:
        return np.clip((centres + fit.columns.means) / 2, 1e-6, 1 - 1e-6)

    def _draw(self, components: Floats, counts: Array, rng: np.random.Generator) -> Array:
        return draw_cells(bernoulli, components, counts, rng)


class PoissonMixture(MatrixMixture):
    """A mixture over rows of counts, which are independent and Poisson within a component.

    It has the arguments, methods and attributes of `GaussianMixture` that are not about means or covariances.
    `rates_` (n_components, n_features) has the mean counts. A fitted one is at least 1e-12.
    """

    _parameters, _most = ("weights", "rates"), math.inf
    _model_attributes = ("weights_", "rates_")

    rates_: Floats

    def __init__(
        self,
        n_components: Count = 1,
        *,
        tol: float | str = "auto",
        max_iter: int = 10_000,
        n_init: int | str = "auto",
        weights_init: ArrayLike | None = None,
        rates_init: ArrayLike | None = None,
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
    def from_parameters(cls, weights: ArrayLike, rates: ArrayLike, **params: Any) -> Self:
        """A model that is ready to score. `params` go to the constructor."""
        return cls(**params)._ready(weights=weights, rates=rates)

    def _build_scorer(self, itemsize: int) -> Scorer:
        weights, rates = self._model()
        return poisson_scorer(rates, weights, self._marginalizes)

    def _support(self, n_features: int) -> Scorer:
        return poisson_scorer(np.ones((1, n_features)), np.ones(1), False)

    def _new_family(self, rows: AnyRows, marginalizes: bool) -> PoissonFamily:
        return PoissonFamily(rows, marginalizes, FLOOR)

    def _new_fit(self, problem: Problem) -> PoissonFit:
        return PoissonFit(problem, self._new_family, self._around)

    def _around(self, centres: Floats, fit: DiscreteFit) -> Floats:
        return centres + np.clip(fit.columns.means, 1e-6, 0.5)

    def _draw(self, components: Floats, counts: Array, rng: np.random.Generator) -> Array:
        return draw_cells(poisson, components, counts, rng)


def draw_cells(family: Any, parameters: Floats, counts: Array, rng: np.random.Generator) -> Array:
    return np.asarray(family.rvs(parameters.repeat(counts, axis=0), rng=rng))
