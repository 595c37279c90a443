"""Mixture models under scikit-learn's names."""

from probkern.mixture._categorical_mixture import CategoricalMixture
from probkern.mixture._count_mixtures import BernoulliMixture, PoissonMixture
from probkern.mixture._frozen_mixture import Mixture
from probkern.mixture._gaussian_mixture import GaussianMixture
from probkern.mixture._student_mixture import StudentMixture

__all__ = ["BernoulliMixture", "CategoricalMixture", "GaussianMixture", "Mixture", "PoissonMixture", "StudentMixture"]
