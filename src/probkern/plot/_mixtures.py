"""Every model that has a density, seen as a `Mixture` of frozen distributions."""

from typing import Any

from probkern import stats
from probkern.mixture import BernoulliMixture, CategoricalMixture, Mixture, PoissonMixture
from probkern.mixture._elliptical_mixture import EllipticalMixture
from probkern.mixture._estimator import MixtureEstimator
from probkern.mixture._frozen_components import as_component


def as_mixture(model: Any) -> Mixture:
    """Of a frozen distribution, or of a fitted Gaussian or t mixture."""
    if isinstance(model, EllipticalMixture):
        weights, components = model._model()
        return Mixture(components.distributions(), weights / weights.sum())
    mixture = model if isinstance(model, Mixture) else Mixture([as_component(model, "model").dist])
    if batch := mixture._terms.batch:
        raise ValueError(f"model is a batch of distributions, of shape {batch}. Plot one at a time.")
    return mixture


def count_columns(model: Any) -> int:
    return model._scorer(8).n_features if isinstance(model, MixtureEstimator) else as_mixture(model).dim or 1


def univariate(model: Any, j: int) -> Mixture:
    """The distribution of column j. Categories become their indices."""
    if isinstance(model, PoissonMixture):
        parts = [stats.poisson(rate) for rate in model.rates_[:, j]]
    elif isinstance(model, BernoulliMixture):
        parts = [stats.bernoulli(p) for p in model.probabilities_[:, j]]
    elif isinstance(model, CategoricalMixture):
        parts = [stats.categorical(p / p.sum()) for p in model.probabilities_[j]]
    else:
        mixture = as_mixture(model)
        return mixture.marginal([j])._univariate if mixture.dim else mixture
    return Mixture(parts, model.weights_ / model.weights_.sum())
