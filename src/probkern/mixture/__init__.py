"""Mixture models under scikit-learn's names."""

from probkern.mixture._gaussian_mixture import GaussianMixture

__all__ = ["GaussianMixture"]
