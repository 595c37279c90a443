from functools import partial

import numpy as np
import plain_numpy
import pytest
import sklearn.mixture
from harness import DTYPES, OURS, Case, each_contender, jax, jitted, measure, random_covariances, torch

from probkern.mixture import GaussianMixture

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Rows, columns and components.
SHAPES = [
    (500_000, 2, 2),
    (50_001, 2, 64),
    (262_144, 4, 8),
    (100_003, 7, 5),
    (65_536, 16, 16),
    (50_001, 33, 3),
    (16_384, 64, 64),
]
METHODS = ("score_samples", "predict_proba", "predict")
N_ITER, REG_COVAR = 8, 1e-6


def inputs(n, d, k, dtype):
    """Clusters whose centres lie about six standard deviations apart, so that neighbours overlap."""
    rng = np.random.default_rng(0)
    means, covariances = rng.normal(size=(k, d)) * 5 / np.sqrt(d), random_covariances(rng, k, d)
    X = np.vstack([rng.multivariate_normal(*each, n // k + 1) for each in zip(means, covariances, strict=True)])
    return rng.permutation(X)[:n].astype(dtype), np.full(k, 1 / k), means, covariances


def settings(kind, X, weights, means, covariances):
    precisions = np.linalg.inv(covariances)
    diagonals = precisions.diagonal(axis1=1, axis2=2)
    start = {"full": precisions, "tied": precisions[0], "diag": diagonals, "spherical": diagonals[:, 0]}[kind]
    start = {"weights_init": weights, "means_init": means, "precisions_init": start}
    fixed = {"n_components": len(weights), "covariance_type": kind, "tol": 0, "reg_covar": REG_COVAR}
    return fixed | {name: np.array(value, X.dtype) for name, value in start.items()}


def scorer(cls, method, kind, X, *parameters):
    start = settings(kind, X, *parameters)
    model, precisions = cls(len(parameters[0]), covariance_type=kind), start["precisions_init"]
    model.weights_, model.means_ = start["weights_init"], start["means_init"]
    model.precisions_cholesky_ = np.linalg.cholesky(precisions) if kind in ("full", "tied") else precisions**0.5
    if method == "sample":
        model.covariances_ = np.linalg.inv(precisions) if kind in ("full", "tied") else 1 / precisions
    return partial(getattr(model, method), X)


def array_scores(finish, X, means, whiteners, constants):
    return finish(constants[:, None] - 0.5 * (((X - means[:, None]) @ whiteners) ** 2).sum(-1))


def array_arguments(X, *parameters):
    model = plain_numpy.Mixture(*parameters, X.dtype)
    return X, model.means, model.whiteners, model.constants


def finisher(method, module):
    return {
        "score_samples": lambda joint: module.logsumexp(joint, 0),
        "predict_proba": lambda joint: module.softmax(joint, 0).T,
        "predict": lambda joint: joint.argmax(0),
    }[method]


def estimators(run, *arguments):
    return {
        OURS: partial(run, GaussianMixture, *arguments),
        "scikit-learn": partial(run, sklearn.mixture.GaussianMixture, *arguments),
    }


def scoring(method):
    return estimators(scorer, method, "full") | {
        "NumPy": lambda X, *p: partial(getattr(plain_numpy.Mixture(*p, X.dtype), method), X),
        "JAX": lambda *p: jitted(partial(array_scores, finisher(method, jax().nn)), *array_arguments(*p)),
        "PyTorch": lambda *p: partial(
            array_scores, finisher(method, torch()), *map(torch().as_tensor, array_arguments(*p))
        ),
    }


def fitting(cls, kind, X, *parameters):
    return lambda: cls(max_iter=N_ITER, **settings(kind, X, *parameters)).fit(X).means_


def cases(work, contenders, shapes=SHAPES, dtypes=DTYPES, repeats=1):
    for n, d, k in shapes:
        for dtype in dtypes:
            yield Case(work, f"{n} x {d}, k {k}", dtype, partial(inputs, n, d, k, dtype), contenders, repeats)


def all_cases():
    for method in METHODS:
        yield from cases(f"GMM {method}", scoring(method))
    by_hand = {"NumPy": lambda *p: partial(plain_numpy.em_means, *p, N_ITER, REG_COVAR)}
    yield from cases("GMM fit, per iteration", estimators(fitting, "full") | by_hand, repeats=N_ITER)
    for kind in ("tied", "diag", "spherical"):
        yield from cases(f"GMM score_samples, {kind}", estimators(scorer, "score_samples", kind), SHAPES[::2])
        yield from cases(f"GMM fit, {kind}, per iteration", estimators(fitting, kind), SHAPES[::2], repeats=N_ITER)
    one_row = [(1, d, k) for _, d, k in SHAPES[::2]]
    yield from cases("GMM one row", estimators(scorer, "score_samples", "full"), one_row, ["float64"])
    for n, d, k in [(300, 2, 3), (2000, 13, 3), (10_000, 4, 8), (200_000, 8, 16), (20_000, 64, 10)]:
        whole = estimators(lambda cls, X, weights, *_: lambda: cls(len(weights), random_state=0).fit(X).score(X))
        yield Case("GMM default fit", f"{n} x {d}, k {k}", "float64", partial(inputs, n, d, k, float), whole, 1, False)


@each_contender(all_cases())
def test_mixture(benchmark, case, contender):
    measure(benchmark, case, contender)
