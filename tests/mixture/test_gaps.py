"""Missing cells, marginals and conditionals of Gaussian and t mixtures."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, random_covariance, tolerance
from mixtures import KINDS, data_for, full_matrices, joint_logs, log_densities, make, start_at
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from probkern.mixture import GaussianMixture

pytestmark = pytest.mark.filterwarnings("ignore:EM did not converge")


def completions(model, X):
    """By the textbook formulas: each component's expected rows (k, n, d) and their covariances (k, n, d, d)."""
    rows = np.repeat(X[None], len(model.weights_), axis=0)
    spreads = np.zeros((*rows.shape, X.shape[1]))
    for k, (mean, cov) in enumerate(zip(model.means_, full_matrices(model), strict=True)):
        for i, x in enumerate(X):
            gap, seen = np.isnan(x), ~np.isnan(x)
            gain = np.linalg.solve(cov[np.ix_(seen, seen)], cov[np.ix_(seen, gap)]).T
            rows[k, i, gap] = mean[gap] + gain @ (x - mean)[seen]
            spreads[k, i][np.ix_(gap, gap)] = cov[np.ix_(gap, gap)] - gain @ cov[np.ix_(seen, gap)]
    return rows, spreads


@pytest.mark.parametrize("d", [1, 2, 5, 8, 9, 19, 35])
@pytest.mark.parametrize("kind", ["full", "diag"])
def test_a_step_is_the_textbook_one(kind, d, isa, dtype, rng):
    X = data_for("gaussian", rng, 101, d, 2, missing=0.3).astype(dtype)
    covariances = np.array([random_covariance(rng, d) * 4 for _ in range(2)])
    covariances = covariances if kind == "full" else covariances.diagonal(axis1=1, axis2=2)
    start = GaussianMixture.from_parameters([0.4, 0.6], rng.normal(size=(2, d)), covariances, kind)
    settings = {"nan_policy": "marginalize", "reg_covar": 0.1, "max_iter": 1, **start_at(start)}
    model = GaussianMixture(2, covariance_type=kind, **settings).fit(X)

    shares = softmax(joint_logs(start, X), axis=1).T
    rows, spreads = completions(start, X.astype(float))
    tol = tolerance(dtype, 1e-10, 1e-3)
    assert_allclose(start.impute(X), np.einsum("kn,knd->nd", shares, rows), rtol=tol, atol=tol)
    shares /= shares.sum(axis=1, keepdims=True)
    means = np.einsum("kn,knd->kd", shares, rows)
    offsets = rows - means[:, None]
    expected = np.einsum("kn,knij->kij", shares, offsets[..., None] * offsets[..., None, :] + spreads) + 0.1 * np.eye(d)
    assert_allclose(model.means_, means, rtol=tol, atol=tol)
    assert_allclose(full_matrices(model), expected * (1 if kind == "full" else np.eye(d)), rtol=tol, atol=tol)


def test_nearly_collinear_columns_in_wild_units_score_accurately(isa, rng):
    units = 10.0 ** rng.integers(-40, 40, 30)
    correlation = np.full((30, 30), 1 - 1e-7) + 1e-7 * np.eye(30)
    Z = np.where(rng.random((50, 30)) < 0.7, np.nan, rng.multivariate_normal(np.zeros(30), correlation, 50))
    plain, scaled = (
        GaussianMixture.from_parameters([1], [np.zeros(30)], [correlation * np.outer(u, u)], nan_policy="marginalize")
        for u in (np.ones(30), units)
    )
    expected = log_densities(plain, Z) - ~np.isnan(Z) @ np.log(units)
    assert_allclose(scaled.score_samples(Z * units), expected, atol=1e-6)


def test_the_default_fit_finds_separate_clusters_despite_gaps(rng):
    X, means = blobs(rng, 3000, 5, 6, spread=15)
    gappy = np.where(rng.random(X.shape) < 0.2, np.nan, X)
    best = GaussianMixture(6, means_init=means, nan_policy="marginalize").fit(gappy).lower_bound_
    found = [GaussianMixture(6, nan_policy="marginalize", rng=seed).fit(gappy).lower_bound_ for seed in range(10)]
    assert sum(bound > best - 1e-3 for bound in found) >= 9


@pytest.mark.parametrize("family", ["gaussian tied", "student full", "student spherical"])
def test_impute_changes_only_the_gaps(family, rng):
    X = data_for(family, rng, 300, missing=0.2)
    model = make(family, 3, nan_policy="marginalize").fit(X).set_params(nan_policy="raise")
    expected = np.einsum("nk,knd->nd", softmax(joint_logs(model, X), axis=1), completions(model, X)[0])
    assert_allclose(model.impute(X), expected, atol=1e-9)
    assert_array_equal(model.impute(X)[~np.isnan(X)], X[~np.isnan(X)])
    X[0, :2] = 1e200, np.nan
    assert np.isfinite(model.impute(X)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_joint_is_the_marginal_times_the_conditional(kind, rng):
    X = data_for("gaussian", rng, d=4)
    model = make(f"gaussian {kind}", 3).fit(X)
    given, hidden = X[:50, [3, 1]], X[:50].copy()
    hidden[:, [0, 2]] = np.nan
    marginal, conditional = model.marginal([3, 1]).score_samples(given), model.condition([3, 1], given)
    assert_allclose(marginal, log_densities(model, hidden))
    assert_allclose(marginal + conditional.logpdf(X[:50, [0, 2]]), log_densities(model, X[:50]))
    assert_allclose(conditional.mean(), model.impute(hidden)[:, [0, 2]])
    assert_allclose(model.condition([3, 1], given[7]).mean(), conditional.mean()[7])


def test_conditioning_far_from_every_component(rng):
    model = make("gaussian full", 3).fit(data_for("gaussian", rng, d=3))
    for value in (1e3, 1e200):
        assert_allclose(model.condition([0, 1], [[value, value]]).weights.sum(), 1)


def test_columns_go_by_name_too(rng):
    frame = pd.DataFrame(data_for("gaussian", rng, d=3), columns=["x", "y", "z"])
    model = make("gaussian full", 2).fit(frame)
    by_name = model.condition(["z", "x"], frame[["z", "x"]])
    assert_allclose(by_name.median(), model.condition([2, 0], frame.to_numpy()[:, [2, 0]]).median())
    assert model.condition("x", frame["x"]).mean().shape == (600, 2)
    with pytest.raises(ValueError, match="same order"):
        model.condition(["z", "x"], frame[["x", "z"]])
    with pytest.raises(ValueError, match="dimensions has 'w'"):
        model.marginal("w")


def test_a_marginal_keeps_the_seed(rng):
    model = GaussianMixture(rng=0).fit(rng.normal(size=(20, 3)))
    assert_array_equal(model.marginal([1]).sample(3)[0], model.marginal([1]).sample(3)[0])


def test_conditioning_on_no_rows_and_on_bad_values(rng):
    model = GaussianMixture(nan_policy="marginalize").fit(rng.normal(size=(20, 3)))
    assert model.condition(0, []).mean().shape == (0, 2)
    with pytest.raises(ValueError, match="values has 3 columns, but dimensions names 2"):
        model.condition([0, 1], [1, 2, 3])
    with pytest.raises(ValueError, match=r"values contains NaN in row 0, column 1\. Leave"):
        model.condition([0, 1], [1, np.nan])
