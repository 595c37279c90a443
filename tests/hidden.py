"""Hidden Markov models of every kind, each with a twin from hmmlearn, and answers by brute force."""

import itertools

import hmmlearn.hmm
import numpy as np
from helpers import random_covariance
from scipy.special import logsumexp

from probkern import hmm

TYPES = ("full", "tied", "diag", "spherical")
KINDS = [*(f"Gaussian {t}" for t in TYPES), *(f"GMM {t}" for t in TYPES), "Categorical", "Multinomial", "Poisson"]


def twins(kind, rng, k=3, d=2, **params):
    """Ours and hmmlearn's, with the same random parameters."""
    name, _, covariance_type = kind.partition(" ")
    attributes = {
        "startprob_": rng.dirichlet(np.ones(k)),
        "transmat_": rng.dirichlet(np.ones(k), k) / 2 + np.eye(k) / 2,
    }
    if covariance_type:
        params["covariance_type"], shape = covariance_type, (k, 2) if name == "GMM" else (k,)
        attributes |= {
            "means_": rng.normal(size=(*shape, d)) * 2,
            "covars_": _covariances(rng, covariance_type, shape, d),
        }
    if name == "GMM":
        params["n_mix"], attributes["weights_"] = 2, rng.dirichlet([5, 5], k)
    elif name == "Poisson":
        attributes["lambdas_"] = rng.gamma(2, 3, (k, d))
    elif not covariance_type:
        attributes["emissionprob_"] = rng.dirichlet(np.ones(5), k)
        params |= {"n_trials": 7} if name == "Multinomial" else {}
    models = [getattr(module, name + "HMM")(k, init_params="", **params) for module in (hmm, hmmlearn.hmm)]
    for model, (attribute, value) in itertools.product(models, attributes.items()):
        setattr(model, attribute, value.copy())
    return models


def _covariances(rng, covariance_type, shape, d):
    if covariance_type in ("diag", "spherical"):
        return rng.uniform(0.5, 2, shape + (d,) * (covariance_type == "diag"))
    shape = shape[:-1] if covariance_type == "tied" else shape
    return np.array([random_covariance(rng, d) for _ in range(int(np.prod(shape)))]).reshape(*shape, d, d)


def parameters(model):
    names = ("startprob_", "transmat_", "weights_", "means_", "covars_", "emissionprob_", "lambdas_")
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def unit_gaussians(start, transitions, means=(0, 3), **params):
    model = hmm.GaussianHMM(len(start), init_params="", **params)
    model.startprob_, model.transmat_ = start, transitions
    model.means_, model.covars_ = np.reshape(means, (-1, 1)), np.ones((len(start), 1))
    return model


def precomputed(start, transitions, **params):
    model = hmm.PrecomputedHMM(len(start), init_params="", **params)
    model.startprob_, model.transmat_ = start, transitions
    return model


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def every_path(start, transitions, logs):
    """All paths (n_paths, n_steps), and the log probability of each together with the data."""
    paths = np.array(list(itertools.product(range(len(start)), repeat=len(logs))))
    moves = log(transitions)[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return paths, log(start)[paths[:, 0]] + moves + logs[np.arange(len(logs)), paths].sum(axis=1)


def in_log_space(start, transitions, logs):
    """The textbook recursions: the log likelihood, filtered logs, posteriors, and expected transitions."""
    moves, alphas, betas = log(transitions), np.empty_like(logs), np.zeros_like(logs)
    total, counts, predicted = 0, 0, log(start)
    for t, row in enumerate(logs):
        total += (step := logsumexp(predicted + row))
        alphas[t] = predicted + row - step
        predicted = logsumexp(alphas[t, :, None] + moves, axis=0)
    for t in reversed(range(len(logs) - 1)):
        onward = moves + logs[t + 1] + betas[t + 1]
        scale = logsumexp(alphas[t, :, None] + onward)
        betas[t], counts = logsumexp(onward, axis=1) - scale, counts + np.exp(alphas[t, :, None] + onward - scale)
    return total, alphas, np.exp(alphas + betas), counts
