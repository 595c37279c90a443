import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from probkern.exceptions import ConvergenceWarning
from probkern.regression import HeteroscedasticRegression


def draw(rng, n, d, strength=0.5, df=1000):
    X = rng.normal(size=(n, d))
    return X, 1 + X @ rng.normal(size=d) + np.exp(X @ rng.normal(size=d) * strength / d**0.5) * rng.standard_t(df, n)


def parameters(model, suffix=""):
    names = ("intercept_", "coef_", "log_scale_intercept_", "log_scale_coef_")
    return np.hstack([getattr(model, name + suffix) for name in names])


def loss_and_gradient(theta, X, y, weights):
    A = np.column_stack([np.ones(len(X)), X])
    mean, log_scale = np.reshape(theta, (2, -1)) @ A.T
    z = (y - mean) * np.exp(-log_scale)
    gradient = np.append(weights * z * np.exp(-log_scale) @ A, weights * (z**2 - 1) @ A)
    return -np.sum(weights * (scipy.stats.norm.logpdf(z) - log_scale)), -gradient


@pytest.mark.parametrize(("n", "d", "df"), [(61, 1, 1000), (3001, 4, 3), (700, 11, 1000)])
def test_reaches_the_maximum_that_scipy_finds(isa, rng, n, d, df):
    (X, y), weights = draw(rng, n, d, df=df), rng.uniform(size=n)
    model = HeteroscedasticRegression().fit(X, y, weights)
    best = scipy.optimize.minimize(loss_and_gradient, np.zeros(2 * d + 2), (X, y, weights), jac=True, tol=1e-10)
    assert model.converged_
    assert_allclose(parameters(model), best.x, atol=1e-7)
    assert model.log_likelihood_ == pytest.approx(-best.fun, rel=1e-12)
    assert model.predict_dist(X).logpdf(y) @ weights == pytest.approx(-best.fun, rel=1e-12)


@given(st.integers(0, 2**32), st.integers(1, 5), st.floats(0, 2), st.sampled_from([2, 1000]))
def test_the_likelihood_never_falls_and_ends_level(seed, d, strength, df):
    X, y = draw(np.random.default_rng(seed), 300, d, strength, df)
    model = HeteroscedasticRegression().fit(X, y)
    assert (np.diff(model.log_likelihoods_) >= 0).all()
    gradient = loss_and_gradient(parameters(model), X, y, 1)[1]
    assert np.abs(gradient * parameters(model, "stderr_")).max() < 1e-4


@pytest.mark.parametrize("strength", [0, 0.5, 3])
def test_a_wide_table_ends_level_too(isa, rng, strength):
    (X, y), weights = draw(rng, 5001, 35, strength), rng.integers(8, size=5001)
    X = (X + 7) * 10.0 ** rng.integers(-3, 3, 35)
    model = HeteroscedasticRegression().fit(X, y, weights)
    assert model.converged_
    assert np.abs(loss_and_gradient(parameters(model), X, y, weights)[1] * parameters(model, "stderr_")).max() < 1e-4


def test_two_groups_have_their_own_means_and_scales_and_errors(rng):
    a, b = 1e-7 * rng.normal(size=40), 3 + rng.normal(size=90)
    model = HeteroscedasticRegression().fit(np.repeat([[0], [1]], [40, 90], axis=0), np.append(a, b))
    expected = [a.mean(), b.mean() - a.mean(), np.log(a.std()), np.log(b.std() / a.std())]
    assert_allclose(parameters(model), expected, 1e-7, 1e-14)
    variances = [a.var() / 40, a.var() / 40 + b.var() / 90, 1 / 80, 1 / 80 + 1 / 180]
    assert_allclose(parameters(model, "stderr_"), np.sqrt(variances), 1e-6)


def test_collinear_columns_share_their_coefficients(rng):
    X, y = draw(rng, 500, 1)
    with pytest.warns(ConvergenceWarning, match="rank 1 but 3"):
        twins = HeteroscedasticRegression().fit(np.column_stack([X, X, np.ones(500)]), y)
    single = HeteroscedasticRegression().fit(X, y)
    assert_allclose(twins.coef_, single.coef_ * [0.5, 0.5, 0], 1e-9)
    assert_allclose(twins.log_scale_coef_, single.log_scale_coef_ * [0.5, 0.5, 0], 1e-9)


@pytest.mark.parametrize("n", [20, 500, 20_000])
@pytest.mark.parametrize("case", ["a row of its own", "a constant group", "an exact fit", "all zeros"])
def test_an_unbounded_likelihood_is_reported(rng, case, n):
    X, y = draw(rng, n, 2)
    if case == "a row of its own":
        X[:, 1] = np.arange(n) == 3
    elif case == "a constant group":
        X[:, 1] = np.arange(n) < n // 3
        y[: n // 3] = 0.1
    else:
        y = X @ [1, 2] * (case == "an exact fit")
    with pytest.warns(ConvergenceWarning, match="unbounded"):
        model = HeteroscedasticRegression().fit(X, y)
    assert not model.converged_
    assert np.isfinite(parameters(model)).all()


def test_the_iteration_limit_is_reported(rng):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        model = HeteroscedasticRegression(max_iter=1).fit(*draw(rng, 200, 2))
    assert (model.n_iter_, model.converged_) == (1, False)


def test_an_assigned_scale_takes_effect(rng):
    X, y = draw(rng, 200, 2)
    model = HeteroscedasticRegression().fit(X, y)
    model.predict_dist(X)
    model.log_scale_coef_, model.log_scale_intercept_ = [1, 0], 2
    assert_allclose(model.predict_dist(X).std(), np.exp(2 + X[:, 0]))


@pytest.mark.parametrize("n_features", [3, 12, 33])
def test_the_predicted_scale_is_the_exponential_at_any_width(rng, n_features):
    X = rng.normal(size=(1000, n_features))
    model = HeteroscedasticRegression().fit(X, 3 * rng.normal(size=len(X)))
    expected = np.exp(model.log_scale_intercept_ + X @ model.log_scale_coef_)
    assert_allclose(model.predict_dist(X).std(), expected, rtol=1e-13)


@pytest.mark.parametrize(("n", "d"), [(40, 2), (300, 1), (3000, 14)])
def test_the_means_errors_are_those_of_weighted_least_squares(dtype, rng, n, d):
    X, y = (each.astype(dtype) for each in draw(rng, n, d))
    model = HeteroscedasticRegression().fit(X + 5, y)
    scaled = np.column_stack([np.ones(n), X + 5]) / model.predict_dist(X + 5).std()[:, None]
    expected = np.sqrt(np.linalg.inv(scaled.T @ scaled).diagonal())
    assert_allclose(parameters(model, "stderr_")[: d + 1], expected, 1e-6)


def test_errors_stay_finite_where_large_units_meet_tiny_weights(rng):
    X, y = draw(rng, 200, 2)
    X -= X.mean(axis=0)
    model = HeteroscedasticRegression().fit(X, y)
    rows = np.column_stack([np.ones(200), X]) / model.predict_dist(X).std()[:, None]
    expected = np.sqrt(np.linalg.inv(rows.T @ rows).diagonal())[1:]
    with np.errstate(over="ignore"):  # the intercept's error is beyond float64
        scaled = HeteroscedasticRegression().fit(1e200 * X, 1e200 * y, np.full(200, 1e-300))
    assert_allclose(scaled.coef_stderr_, 1e150 * expected, 1e-6)


@pytest.mark.parametrize("n", [30, 3000])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-310, 1), (1, 1e-310), (1e-310, 1e-310), (1e-300, 1e300)])
def test_units_beyond_float64_are_refused(rng, n, x_unit, y_unit):
    X, y = draw(rng, n, 2)
    with pytest.raises(ValueError, match="Rescale"):
        HeteroscedasticRegression().fit(x_unit * X, y_unit * y)


@pytest.mark.parametrize(("n", "d", "tol"), [(5000, 2, 1e-5), (30_000, 14, 1e-3)])
@pytest.mark.parametrize("seed", range(8))
def test_a_column_for_one_row_is_found_unbounded_under_a_loose_tol(seed, n, d, tol):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.arange(n) == 5, rng.normal(size=(n, d))])
    y = X.sum(axis=1) + np.exp(0.3 * X[:, 1]) * rng.normal(size=n)
    with pytest.warns(ConvergenceWarning, match="unbounded"):
        assert not HeteroscedasticRegression(tol=tol).fit(X, y).converged_
