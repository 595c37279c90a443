from functools import partial

import numpy as np
import plain_mixtures
import plain_numpy
import sklearn.cluster
import sklearn.linear_model
import sklearn.mixture
import test_other_mixtures
import test_regression
from harness import OURS, random_covariances, torch
from test_mixture import array_scores, finisher, scorer, settings

from lottery.ticket import Race, array_libraries, call, in_numpy, mirrored
from probkern import cluster, mixture, regression

N_ITER = 5


def as_floats(X):
    X = np.asarray(X)
    return X if X.dtype.kind == "f" else X.astype(np.float64)


def clusters(t, nanoseconds, least_per_cluster=0):
    """Rows, means and covariances. Far apart, the responsibilities of the other components go subnormal."""
    d, k = t.count("{} columns", 1, 100), t.count("{} components", 2, 50)
    n = t.rows(nanoseconds(d, k), max(1, least_per_cluster * k * (1 + d // 4)))
    means = t.rng.normal(size=(k, d)) * t.pick(5, 5, 27, 1000, note="spread {}") / np.sqrt(d)
    X = t.typed(10 * (t.rng.normal(size=(n, d)) + means[np.arange(n) % k]))
    return X, 10 * means, 100 * random_covariances(t.rng, k, d)


@call
def gaussian_scores(t):
    method = t.pick("score_samples", "score_samples", "predict_proba", "predict", "score", "bic", "sample")
    kind = t.pick("full", "full", "tied", "diag", "spherical")
    X, *parameters = clusters(t, lambda d, k: k * (30 + 4 * d + d * d / 10))
    parameters, floats = (np.full(len(parameters[0]), 1 / len(parameters[0])), *parameters), as_floats(X[:1])
    peers = mirrored(
        mixture,
        sklearn.mixture,
        "scikit-learn",
        lambda m: scorer(m.GaussianMixture, method, kind, floats, *parameters).func,
    )
    if method == "sample":
        return Race(peers, (len(X),), None)
    X = t.held(X)
    if kind == "full" and method not in ("score", "bic"):
        plain = plain_numpy.Mixture(*parameters, floats.dtype)
        peers["NumPy"] = in_numpy(getattr(plain, method))

        def scores(module, X):
            arrays = plain.means, plain.whiteners, plain.constants
            return array_scores(
                finisher(method, module), X, *(map(torch().as_tensor, arrays) if module is torch() else arrays)
            )

        peers |= array_libraries(X, scores) if np.size(X) * len(plain.means) < 5e7 else {}
    return Race(peers, (X,), 2e-2 if floats.itemsize == 4 else 1e-6)


@call
def gaussian_fit(t):
    kind, is_default = t.pick("full", "full", "tied", "diag", "spherical"), t.flag("default start", 0.3)
    X, means, covariances = clusters(t, lambda d, k: (30 if is_default else N_ITER) * k * (60 + 8 * d + d * d / 5), 10)
    weights = np.full(len(means), 1 / len(means))
    options = settings(kind, as_floats(X[:1]), weights, means, covariances) | {"max_iter": N_ITER, "reg_covar": 1e-2}
    if is_default:
        options = {"n_components": len(means), "covariance_type": kind, "random_state": 0}
    peers = mirrored(
        mixture, sklearn.mixture, "scikit-learn", lambda m: lambda X: m.GaussianMixture(**options).fit(X).means_
    )
    if kind == "full" and not is_default:
        peers["NumPy"] = lambda X: plain_numpy.em_means(as_floats(X), weights, means, covariances, N_ITER, 1e-2)
    return Race(peers, (t.held(X),), None if is_default or X.itemsize == 4 else 1e-6)


@call
def other_mixtures(t):
    family, is_fit = t.pick(*test_other_mixtures.CLASSES), t.flag("fit", 0.4)
    d, k = t.count("{} columns", 2, 64), t.count("{} components", 2, 32)
    n = t.rows(k * (10 + 4 * d) * (test_other_mixtures.N_ITER if is_fit else 1), 30 * k * d if is_fit else 1)
    dtype = t.pick(
        *{"Student": ["float64", "float32"], "Bernoulli": ["bool", "float64"]}.get(family, ["int64", "int32"])
    )
    X, _, parameters = test_other_mixtures.inputs(family, n, d, k, dtype)
    plain, tolerance = getattr(plain_mixtures, family), 2e-2 if dtype == "float32" else 1e-5
    if is_fit:
        peers = {OURS: lambda X: test_other_mixtures.ours("fit", X, family, parameters)()}
        peers["NumPy"] = in_numpy(lambda X: plain(*parameters).fit(X, test_other_mixtures.N_ITER))
    else:
        peers = {OURS: test_other_mixtures.ours("score", X, family, parameters).func}
        peers["NumPy"] = in_numpy(plain(*parameters).score_samples)
    return Race(peers, (t.held(X),), tolerance)


@call
def kmeans_scores(t):
    method, (X, centres, _) = (
        t.pick("predict", "predict", "transform", "score"),
        clusters(t, lambda d, k: 20 + k * (5 + d / 8)),
    )
    centres = centres.astype(as_floats(X[:1]).dtype)
    fitted = lambda module: getattr(module.KMeans(len(centres), init=centres, max_iter=1).fit(centres), method)  # noqa: E731
    peers, halves = mirrored(cluster, sklearn.cluster, "scikit-learn", fitted), (centres**2).sum(axis=1) / 2
    if method == "predict":
        peers["NumPy"] = in_numpy(lambda X: (X @ centres.T - halves).argmax(axis=1))
    return Race(peers, (t.held(X),), None if centres.itemsize == 4 else 1e-6)  # the peers' products cancel


@call
def kmeans_fit(t):
    is_default = t.flag("default start", 0.4)
    X, centres, _ = clusters(t, lambda d, k: 20 * (20 + k * (2 + d / 8)), 3)
    options = {"random_state": 0} if is_default else {"init": centres + 5, "max_iter": 10, "tol": 0}
    fit = lambda module: lambda X: module.KMeans(len(centres), **options).fit(X).inertia_  # noqa: E731
    return Race(mirrored(cluster, sklearn.cluster, "scikit-learn", fit), (t.held(X),), None)


def observations(t, cost, is_fit):
    d = t.count("{} columns", 1, 200)
    n = t.rows(cost * (20 + 10 * d + is_fit * d * d / 10), 1 + is_fit * (20 + 10 * d))
    X, y, weights = test_regression.inputs(max(n, 20 + 10 * d), d, float)
    X = t.typed(10 * X)
    return X, y.astype(as_floats(X[:1]).dtype), weights, n


@call
def least_squares(t):
    method = t.pick("fit", "fit", "predict", "score", "predict_dist")
    X, y, weights, n = observations(t, 1, method == "fit")
    beside = partial(mirrored, regression, sklearn.linear_model, "scikit-learn")
    tolerance, model = 2e-2 if y.itemsize == 4 else 1e-6, regression.LinearRegression().fit(X, y)
    if method == "fit" and t.flag("rank deficient", 0.15):  # where the normal equations fail
        X = np.hstack([X, X[:, :1]])[: max(2, X.shape[1] // 2) if t.flag("few rows", 0.3) else n]
        return Race(beside(lambda m: lambda X: m.LinearRegression().fit(X, y[: len(X)]).coef_), (t.held(X),), None)
    if method == "fit":
        weights = weights.astype(y.dtype) if t.flag("weighted", 0.3) else None
        peers = beside(lambda m: lambda X: m.LinearRegression().fit(X, y, weights).coef_)
        peers["NumPy"] = lambda X: test_regression.normal_equations(as_floats(X), y, weights)
    elif method == "predict":
        peers, coef = beside(lambda m: m.LinearRegression().fit(X, y).predict), model.coef_.astype(y.dtype)
        peers["NumPy"] = in_numpy(lambda X: X @ coef + float(model.intercept_))
    elif method == "score":
        n = max(n, 2)
        peers = beside(lambda m: partial(m.LinearRegression().fit(X, y).score, y=y[:n]))
    else:
        peers = {OURS: lambda X: model.predict_dist(X).args[2], "NumPy": in_numpy(test_regression.plain_scales(X, y))}
    return Race(peers, (t.held(X[:n]),), tolerance)


@call
def other_regressions(t):
    if t.flag("Bayesian"):
        X, y, *_ = observations(t, 3, True)
        peers = {OURS: regression.BayesianLinearRegression, "scikit-learn": sklearn.linear_model.BayesianRidge}
        return Race({name: lambda X, cls=cls: cls().fit(X, y).coef_ for name, cls in peers.items()}, (t.held(X),), None)
    X, y, *_ = observations(t, 10, True)
    peers = {OURS: lambda X: regression.HeteroscedasticRegression().fit(X, y).log_scale_coef_}
    return Race(peers | {"NumPy": lambda X: test_regression.fisher_scoring(as_floats(X), y)}, (t.held(X),), 2e-2)
