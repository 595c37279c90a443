"""Every family of mixture, with data to fit and a log density written with SciPy."""

import numpy as np
from helpers import blobs
from scipy import stats
from scipy.special import logsumexp

from probkern.mixture import BernoulliMixture, CategoricalMixture, GaussianMixture, PoissonMixture, StudentMixture

KINDS = ("full", "tied", "diag", "spherical")
FAMILIES = {
    **{f"gaussian {kind}": (GaussianMixture, {"covariance_type": kind}) for kind in KINDS},
    **{f"student {kind}": (StudentMixture, {"covariance_type": kind}) for kind in KINDS},
    "bernoulli": (BernoulliMixture, {}),
    "poisson": (PoissonMixture, {}),
    "categorical": (CategoricalMixture, {}),
}


def make(family, *args, **params):
    cls, fixed = FAMILIES[family]
    return cls(*args, **fixed | {"rng": 0} | params)


def data_for(family, rng, n=600, d=6, k=3, missing=0.0):
    labels = rng.integers(k, size=n)
    if family == "bernoulli":
        X = rng.random((n, d)) < rng.beta(0.7, 0.7, (k, d)).clip(0.05, 0.95)[labels]
    elif family == "poisson":
        X = rng.poisson(rng.gamma(2, 4, (k, d))[labels])
    elif family == "categorical":
        X = (rng.random((n, d, 1)) > rng.dirichlet(np.ones(4), (k, d)).cumsum(-1)[labels]).sum(-1)
    else:
        X = blobs(rng, n, d, k)[0]
        X += rng.standard_t(3, (n, d)) * family.startswith("student")
    return np.where(rng.random((n, d)) < missing, np.nan, X.astype(float))


def parameters(model):
    """{name: value}, for the arguments that end in _init."""
    return {name: getattr(model, name + "_") for name in model._parameters}


def start_at(model):
    return {name + "_init": value for name, value in parameters(model).items()}


def flat(model):
    return np.concatenate([np.ravel(part) for value in parameters(model).values() for part in value])


def full_matrices(model):
    (k, d), kind = model.means_.shape, model.covariance_type
    given = model.shapes_ if isinstance(model, StudentMixture) else model.covariances_
    if kind in ("full", "tied"):
        return np.broadcast_to(given, (k, d, d))
    return given.reshape(k, -1, 1) * np.eye(d)


def joint_logs(model, X):
    """log(weight * density of the observed cells), (n_rows, n_components)."""
    out = np.tile(np.log(model.weights_), (len(X), 1))
    patterns, which = np.unique(~np.isnan(X), axis=0, return_inverse=True)
    for i, seen in enumerate(map(np.flatnonzero, patterns)):
        here = which.ravel() == i
        for k in range(len(model.weights_) if len(seen) else 0):
            out[here, k] += _component_logs(model, k, seen, np.asarray(X[here][:, seen], float))
    return out


def _component_logs(model, k, seen, x):
    if isinstance(model, BernoulliMixture):
        return stats.bernoulli.logpmf(x, model.probabilities_[k, seen]).sum(1)
    if isinstance(model, PoissonMixture):
        return stats.poisson.logpmf(x, model.rates_[k, seen]).sum(1)
    if isinstance(model, CategoricalMixture):
        codes = [[list(model.categories_[j]).index(v) for v in column] for j, column in zip(seen, x.T, strict=True)]
        return sum(np.log(model.probabilities_[j][k, c]) for j, c in zip(seen, codes, strict=True))
    mean, matrix = model.means_[k, seen], full_matrices(model)[k][np.ix_(seen, seen)]
    if isinstance(model, StudentMixture):
        return stats.multivariate_t(mean, matrix, model.df_[k]).logpdf(x)
    return stats.multivariate_normal(mean, matrix).logpdf(x)


def log_densities(model, X):
    return logsumexp(joint_logs(model, X), axis=1)
