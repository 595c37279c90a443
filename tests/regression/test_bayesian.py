import numpy as np
import pytest
import scipy.stats
from helpers import random_covariance
from numpy.testing import assert_allclose

from probkern.regression import BayesianLinearRegression, LinearRegression


def assert_is_the_posterior(model, A, y, mean, cov, shape, scale):
    """A is the design, with its column of ones if there is one."""
    n, d = len(y), model.n_features_in_
    precision = np.linalg.inv(cov)
    new_cov = np.linalg.inv(precision + A.T @ A)
    new_mean = new_cov @ (precision @ mean + A.T @ y)
    new_shape = shape + n / 2
    new_scale = scale + (np.sum((y - A @ new_mean) ** 2) + (new_mean - mean) @ precision @ (new_mean - mean)) / 2
    spread = new_scale / new_shape * new_cov
    errors = scipy.stats.t.std(2 * new_shape, 0, np.sqrt(spread.diagonal()))

    assert_allclose(model.coef_, new_mean[-d:], 1e-9)
    assert_allclose(model.coef_stderr_, errors[-d:], 1e-9)
    slopes = scipy.stats.multivariate_t(new_mean[-d:], spread[-d:, -d:], 2 * new_shape)
    assert_allclose(model.coef_posterior_.logpdf(A[:, -d:]), slopes.logpdf(A[:, -d:]), 1e-9)
    noise = scipy.stats.invgamma(new_shape, scale=new_scale)
    assert_allclose(model.noise_variance_posterior_.interval(0.9), noise.interval(0.9), 1e-9)
    if model.fit_intercept:
        assert_allclose([model.intercept_, model.intercept_stderr_], [new_mean[0], errors[0]], 1e-9)
        assert_allclose([model.intercept_posterior_.mean(), model.intercept_posterior_.std()], [new_mean[0], errors[0]])
    predictive = scipy.stats.t(2 * new_shape, A @ new_mean, np.sqrt(new_scale / new_shape + (A @ spread * A).sum(1)))
    assert_allclose(model.predict_dist(A[:, -d:]).logpdf(y), predictive.logpdf(y), 1e-9)
    evidence = scipy.stats.multivariate_t(A @ mean, scale / shape * (np.eye(n) + A @ cov @ A.T), 2 * shape)
    assert model.log_evidence_ == pytest.approx(evidence.logpdf(y), rel=1e-9)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n", [2, 30])
@pytest.mark.parametrize("ndim", [0, 1, 2])
def test_a_given_prior_has_its_closed_form(rng, problem, fit_intercept, n, ndim):
    X, y = problem(n, 3)
    A = np.column_stack([np.ones(n), X]) if fit_intercept else X
    p = A.shape[1]
    mean = rng.normal(size=p if ndim else None)
    cov = [2.0, rng.uniform(1, 2, size=p), random_covariance(rng, p)][ndim]
    model = BayesianLinearRegression(
        fit_intercept=fit_intercept, prior_mean=mean, prior_cov=cov, prior_shape=2.5, prior_scale=0.7
    ).fit(X, y)
    assert_is_the_posterior(model, A, y, mean + np.zeros(p), cov if ndim == 2 else cov * np.eye(p), 2.5, 0.7)
    assert hasattr(model, "intercept_posterior_") == fit_intercept


@pytest.mark.parametrize("mean", [None, [1.0, 2.0, 3.0, 4.0]])
def test_the_default_prior_is_as_documented(problem, mean):
    X, y = problem(30, 3)
    A = np.column_stack([np.ones(30), X])
    noise = np.linalg.lstsq(A, y)[1][0] / 26
    uncentre = np.eye(4)
    uncentre[0, 1:] = -X.mean(axis=0)
    cov = uncentre * (2.5**2 * y.var() / np.append(1, X.var(axis=0)) / noise) @ uncentre.T
    model = BayesianLinearRegression(prior_mean=mean).fit(X, y)
    assert_is_the_posterior(model, A, y, np.array(mean or [y.mean(), 0, 0, 0]), cov, 1, noise)


def test_intervals_cover_at_their_level_under_the_prior(rng):
    """With five rows, a normal in place of the t, or a t without the fit's own error, would cover far less."""
    model = BayesianLinearRegression(prior_mean=0, prior_cov=1, prior_shape=2, prior_scale=3)
    ranks = []
    for _ in range(600):
        variance = 3 / rng.gamma(2)
        X, coefficients = rng.normal(size=(6, 2)), rng.normal(size=3) * np.sqrt(variance)
        y = coefficients[0] + X @ coefficients[1:] + rng.normal(size=6) * np.sqrt(variance)
        model.fit(X[:5], y[:5])
        new, intercept = model.predict_dist(X[5:]).cdf(y[5])[0], model.intercept_posterior_.cdf(coefficients[0])
        ranks.append([new, intercept, model.noise_variance_posterior_.cdf(variance)])
    assert (scipy.stats.kstest(ranks, "uniform").pvalue > 0.01).all()
    assert_allclose(np.mean(np.abs(np.subtract(ranks, 0.5)) < 0.45, axis=0), 0.9, atol=3 * np.sqrt(0.09 / 600))


@pytest.mark.parametrize("noise", [1e-8, 1, 1e3])
def test_default_intervals_cover_whatever_the_signal(rng, noise):
    covered = []
    for _ in range(100):
        X = rng.normal(size=(260, 3))
        y = 5 + X @ [1, -2, 3] + noise * rng.normal(size=260)
        low, high = BayesianLinearRegression().fit(X[:60], y[:60]).predict_dist(X[60:]).interval(0.9)
        covered.append((low < y[60:]) & (y[60:] < high))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


def test_the_evidence_prefers_the_columns_that_matter(rng):
    X = rng.normal(size=(200, 4))
    y = X[:, 0] - X[:, 1] + rng.normal(size=200)
    assert np.argmax([BayesianLinearRegression().fit(X[:, :d], y).log_evidence_ for d in (1, 2, 3, 4)]) == 1


def test_degenerate_data_give_a_proper_posterior(problem):
    X, y = problem(50, 2)
    twins = BayesianLinearRegression().fit(np.column_stack([X, X[:, 0], np.ones(50)]), y)
    assert_allclose(twins.coef_[[0, 2]], LinearRegression().fit(X, y).coef_[0] / 2, 0.01)
    for features, targets in [(X[:1], y[:1]), (X, np.ones(50)), (X, X[:, 0]), problem(5, 9)]:
        model = BayesianLinearRegression().fit(features, targets)
        assert np.isfinite([model.log_evidence_, *model.predict_dist(features).logpdf(targets)]).all()


@pytest.mark.parametrize(
    "bad",
    [
        {"prior_mean": [0, 0]},
        {"prior_mean": np.nan},
        {"prior_cov": -1},
        {"prior_cov": np.ones((3, 3))},
        {"prior_cov": np.triu(np.ones((3, 3)))},
        {"prior_shape": 0},
        {"prior_scale": -1},
    ],
)
def test_a_bad_prior_is_named(problem, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        BayesianLinearRegression(**bad).fit(*problem(20, 2))


@pytest.mark.parametrize("shape", [1e14, 1e20])
def test_a_prior_that_fixes_the_noise_gives_the_normal_evidence(rng, shape):
    X, y = rng.normal(size=(9, 2)), rng.normal(size=9)
    model = BayesianLinearRegression(fit_intercept=False, prior_cov=1, prior_shape=shape, prior_scale=2 * shape)
    expected = scipy.stats.multivariate_normal.logpdf(y, cov=2 * (np.eye(9) + X @ X.T))
    assert_allclose(model.fit(X, y).log_evidence_, expected, rtol=1e-12)


def test_a_repeated_row_among_few_counts_as_their_mean_under_a_wide_prior(rng):
    X, y = 1e8 * rng.normal(size=(2, 6)), rng.normal(size=3)
    model = BayesianLinearRegression(fit_intercept=False, prior_cov=2.0).fit(X[[0, 1, 0]], y)
    assert_allclose(model.coef_, np.linalg.pinv(X) @ [(y[0] + y[2]) / 2, y[1]], 1e-9)
