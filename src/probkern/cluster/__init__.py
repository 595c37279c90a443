"""Clustering under scikit-learn's names."""

from probkern.cluster._kmeans import KMeans

__all__ = ["KMeans"]
