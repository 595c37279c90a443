"""Fits that must not depend on how their rows are held."""

import numpy as np
from numpy.testing import assert_allclose

from probkern.cluster import KMeans
from probkern.mixture import BernoulliMixture, CategoricalMixture, GaussianMixture, PoissonMixture, StudentMixture
from probkern.regression import BayesianLinearRegression, LinearRegression

FEW_STEPS = {"max_iter": 5, "tol": 0, "rng": 0}


def counts(X):
    return np.round(abs(X - X.min(axis=0)) / X.std(axis=0) * 20)


def with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)


def target(X):
    return X @ [1, -2, 3] + np.sin(np.arange(len(X)))


def weights(X):
    """None for a whole stretch, and on another scale for the next."""
    return np.repeat([0, 1e-3, 1, 40], -(-len(X) // 4))[: len(X)] * (1 + np.arange(len(X)) % 3)


def some_labels(X):
    return np.where(np.arange(len(X)) % 50 == 0, np.arange(len(X)) * 3 // len(X) - 1, -1)


def fit(model, table=np.array, **per_row):
    return model, table, per_row


FITS = {
    "gaussian": fit(GaussianMixture(3, rng=0)),
    "tied, plain starts": fit(GaussianMixture(3, covariance_type="tied", n_init=2, **FEW_STEPS)),
    "weights": fit(GaussianMixture(3, covariance_type="diag", **FEW_STEPS), sample_weight=weights),
    "labels": fit(GaussianMixture(3, **FEW_STEPS), labels=some_labels),
    "missing cells": fit(GaussianMixture(3, nan_policy="marginalize", **FEW_STEPS), with_gaps),
    "bad rows": fit(GaussianMixture(3, nan_policy="propagate", **FEW_STEPS), with_gaps),
    "choice by BIC": fit(GaussianMixture([1, 3], **FEW_STEPS)),
    "student": fit(StudentMixture(3, **FEW_STEPS)),
    "poisson": fit(PoissonMixture(3, **FEW_STEPS), counts),
    "bernoulli": fit(BernoulliMixture(2, **FEW_STEPS), lambda X: X.mean(axis=0) < X, sample_weight=weights),
    "categorical": fit(CategoricalMixture(2, **FEW_STEPS), counts),
    "few categories": fit(CategoricalMixture(3, **FEW_STEPS), lambda X: counts(X) // 30, labels=some_labels),
    "k-means": fit(KMeans(6, rng=0)),
    "k-means to the end": fit(KMeans(3, n_init=1, tol=0, rng=0), sample_weight=weights),
    "k-means from rows": fit(KMeans(3, init="random", n_init=1, rng=0, nan_policy="propagate"), with_gaps),
    "an empty cluster": fit(KMeans(2, init=[[50, 50, 50], [1e4, 1e4, 1e4]])),
    "least squares": fit(LinearRegression(), y=target, sample_weight=weights),
    "bayesian": fit(BayesianLinearRegression(nan_policy="propagate"), with_gaps, y=target),
}


def assert_same_fit(ours, local):
    names = [name for name in vars(local) if name.endswith("_") and not name.startswith("_")]
    for name in names + ["_joined_probabilities"] * isinstance(local, CategoricalMixture):
        found, expected = getattr(ours, name), getattr(local, name)
        if name == "feature_names_in_":
            assert list(found) == list(expected)
        elif name == "bics_":
            assert_allclose(list(found.items()), list(expected.items()), rtol=1e-9)
        else:
            assert_allclose(np.asarray(found), expected, rtol=1e-9, atol=1e-12, err_msg=name)
