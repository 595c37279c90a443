import json
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import sklearn.linear_model
from helpers import tolerance
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from probkern.exceptions import ConvergenceWarning
from probkern.regression import LinearRegression


def digits(found, certified):
    return -np.log10(np.max(np.abs(np.divide(found, certified) - 1)) + 1e-16)


@pytest.mark.parametrize(("name", "least"), [("Norris", 11), ("Longley", 10), ("Filip", 7)])
def test_nist_certified_values(isa, name, least):
    if not (folder := os.environ.get("PROBKERN_TEST_DATA")):
        pytest.skip("PROBKERN_TEST_DATA is not set")
    reference = json.loads(Path(folder, "nist", f"{name}.json").read_text())
    y, certified = reference["data"]["y"], reference["certified"]
    X = np.reshape(reference["data"]["x"], (len(y), -1))
    X = X ** np.arange(1, 11) if name == "Filip" else X
    model = LinearRegression().fit(X, y)
    assert digits([model.intercept_, *model.coef_], certified["estimate"]) >= least
    assert digits([model.intercept_stderr_, *model.coef_stderr_], certified["standard_error"]) >= least
    assert digits(model.residual_std_, certified["residual_sd"]) >= least
    assert digits(model.score(X, y), certified["r_squared"]) >= least


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("positive", [True, False])
@pytest.mark.parametrize("shape", [(), (1,), (5,)])
def test_agrees_with_scikit_learn(rng, dtype, fit_intercept, positive, shape):
    X, weights = rng.normal(1, size=(700, 6)).astype(dtype), rng.uniform(size=700)
    y = (X @ rng.normal(size=(6, *shape)) + rng.normal(3, size=(700, *shape))).astype(dtype)
    settings, close = {"fit_intercept": fit_intercept, "positive": positive}, tolerance(dtype, 1e-12, 2e-5)
    ours = LinearRegression(**settings).fit(X, y, weights)
    theirs = sklearn.linear_model.LinearRegression(**settings).fit(X.astype(float), y.astype(float), weights)
    for name in ("coef_", "intercept_") + ("rank_", "singular_") * (not positive):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), close, close)
    assert isinstance(ours.intercept_, float) == isinstance(theirs.intercept_, float)
    assert ours.predict(X).dtype == dtype
    assert_allclose(ours.predict(X), theirs.predict(X), close, close)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights), abs=close)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_errors_and_predictions_match_the_textbook(isa, rng, problem, fit_intercept):
    (X, y), new = problem(40, 5), rng.normal(size=(77, 5)) * 3
    Y = np.column_stack([y, rng.normal(size=40)])
    A, B = (np.column_stack([np.ones(len(M)), M]) if fit_intercept else M for M in (X, new))
    inverse, df = np.linalg.inv(A.T @ A), 40 - A.shape[1]
    coefficients, squares = np.linalg.lstsq(A, Y)[:2]
    model, errors = LinearRegression(fit_intercept=fit_intercept).fit(X, Y), np.outer(squares / df, inverse.diagonal())
    assert_allclose(model.coef_stderr_, np.sqrt(errors[:, -5:]), 1e-12)
    assert_allclose(model.intercept_stderr_, np.sqrt(errors[:, 0]) * fit_intercept, 1e-12)
    scales = np.sqrt(np.outer(1 + (B @ inverse * B).sum(axis=1), squares / df))
    expected = scipy.stats.t(df, B @ coefficients, scales).interval(0.9)
    assert_allclose(model.predict_dist(new).interval(0.9), expected, 1e-11, 1e-11)


@given(st.integers(0, 2**32), st.integers(1, 9), st.booleans())
def test_units_and_offsets_change_nothing(seed, d, positive):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-99, 99, size=(50, d)), rng.normal(size=50)
    units, offsets = 2.0 ** rng.integers(-600, 600, size=d), rng.integers(10**12, size=d)
    plain, moved = (LinearRegression(positive=positive).fit(M, y) for M in (X, (X + offsets) * units))
    assert_allclose(moved.coef_ * units, plain.coef_, 1e-10, 1e-15)
    assert_allclose(moved.coef_stderr_ * units, plain.coef_stderr_, 1e-12)


def test_float32_far_from_the_origin_predicts_to_its_last_digits(rng):
    X = (1e5 + rng.normal(size=(5000, 3))).astype(np.float32)
    y = (X - np.float32(1e5)) @ np.float32([0.3, -1.7, 2.1])
    assert_allclose(LinearRegression().fit(X, y).predict(X), y, atol=5e-6)


@pytest.mark.parametrize("n", [50, 200_000])
def test_collinear_columns_get_the_fit_of_least_norm(rng, dtype, n):
    dummies, x = np.eye(3)[rng.integers(3, size=n)], rng.normal(size=(n, 2))
    X, y = np.column_stack([x, 1000 * x[:, 0], dummies, np.full(n, 0.1)]), x.sum(axis=1) + rng.normal(size=n)
    with pytest.warns(ConvergenceWarning, match="rank 4 but 7 .*: column 0, column 2, column 3, .*column 6\\."):
        model = LinearRegression().fit(X.astype(dtype), y.astype(dtype))
    inverse = np.linalg.pinv(X - X.mean(axis=0), 1e-10)
    assert_allclose(model.coef_, inverse @ (y - y.mean()), atol=tolerance(dtype, 1e-10, 1e-4))
    expected = model.residual_std_ * np.linalg.norm(inverse, axis=1)
    assert_allclose(model.coef_stderr_, expected, atol=tolerance(dtype, 1e-10, 1e-4))
    leverages = 1 / n + (((X[:9] - X.mean(axis=0)) @ inverse) ** 2).sum(axis=1)
    scales = model.residual_std_ * np.sqrt(1 + leverages)
    assert_allclose(model.predict_dist(X[:9]).std(), scipy.stats.t.std(n - 5, 0, scales), tolerance(dtype, 1e-10, 1e-4))


def test_collinearity_is_found_under_the_rounding_of_an_offset(rng):
    a, b = rng.normal(1e8, size=(2, 500))
    with pytest.warns(ConvergenceWarning, match="rank 2 but 3"):
        LinearRegression().fit(pd.DataFrame({"a": a, "b": b, "total": a + b}), rng.normal(size=500))


def test_a_column_in_tiny_units_stays_out_of_a_collinearity(rng):
    a, b = rng.normal(size=(2, 100))
    with pytest.warns(ConvergenceWarning, match=r"column 'a', column 'twin'\."):
        model = LinearRegression().fit(pd.DataFrame({"a": a, "b": 1e-20 * b, "twin": a}), 2 * a + b)
    assert_allclose(model.coef_, [1, 1e20, 1], 1e-13)


@pytest.mark.parametrize("unit", [1, 1e-20, 1e20])
def test_a_category_without_rows_does_not_blur_the_other_dummies(rng, unit):
    for empty in range(6):
        X, y = np.insert(np.eye(5)[np.arange(40) % 5], empty, 0, axis=1), rng.normal(size=40)
        with pytest.warns(ConvergenceWarning, match="rank 4 but 6"):
            model = LinearRegression().fit(unit * X, y)
        assert_allclose(unit * model.coef_, np.insert(y.reshape(8, 5).mean(axis=0) - y.mean(), empty, 0), atol=1e-14)


@pytest.mark.parametrize(("n", "d"), [(8, 20), (30, 700)])
def test_more_columns_than_rows(problem, n, d):
    X, y = problem(n, d)
    X[:, 1], X[:, 3] = X[:, 0], 7
    with pytest.warns(ConvergenceWarning, match=f"rank {n - 1} but {d}"):
        model = LinearRegression().fit(X, y)
    theirs = sklearn.linear_model.LinearRegression().fit(X, y)
    assert_allclose(model.coef_, theirs.coef_, atol=1e-12)
    assert_allclose(model.singular_, theirs.singular_, atol=1e-12)
    assert np.isnan(model.coef_stderr_).all()
    with pytest.raises(ValueError, match="df_residual_ is 0"):
        model.predict_dist(X)


def test_tol_drops_weak_directions(rng):
    X = rng.normal(size=(100, 1)) + 1e-8 * rng.normal(size=(100, 2))
    assert LinearRegression().fit(X, X[:, 0]).rank_ == 2
    with pytest.warns(ConvergenceWarning, match="rank 1"):
        assert_allclose(LinearRegression(tol=1e-6).fit(X, X[:, 0]).coef_, 0.5, 1e-6)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_target_whose_squares_are_out_of_range_is_fitted_but_not_scored(problem, unit):
    X, y = problem(50, 2)
    model = LinearRegression().fit(X, y * unit)
    assert_allclose(model.coef_stderr_ / unit, LinearRegression().fit(X, y).coef_stderr_, 1e-13)
    with pytest.raises(ValueError, match="variance of y"):
        model.score(X, y * unit)


def test_coefficients_can_be_set_by_hand():
    model = LinearRegression()
    model.coef_, model.intercept_ = [1, 2], 3
    assert model.predict(np.float32([[1, 1]])) == 6
    assert model.score([[1, 1], [3, 0]], [6, 6]) == 1
    assert model.score([[1, 1], [0, 0]], [6, 6]) == 0
    with pytest.raises(ValueError, match="Call fit first"):
        model.predict_dist([[1, 1]])


@pytest.mark.parametrize("seed", range(10))
def test_a_positive_fit_does_not_take_rounding_for_a_feature(seed, dtype):
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=(100, 2)), rng.integers(3, size=100)
    X = np.column_stack([x, np.eye(3)[group], 1 + np.finfo(dtype).eps * (x[:, 1] < 0)]).astype(dtype)
    y = (x @ [1, -1] + group + rng.normal(size=100)).astype(dtype)
    with pytest.warns(UserWarning, match="rank 4"):
        model = LinearRegression(positive=True).fit(X, y)
    kept = X[:, [0, 2, 3, 4]].astype(float)  # the second slope is held at 0, and the groups are free
    assert_allclose(model.predict(X), kept @ np.linalg.lstsq(kept, y)[0], atol=1e-4)
    assert 0 <= model.coef_.min() <= model.coef_.max() < 10


def test_an_exact_fit_predicts_a_point():
    dist = LinearRegression().fit([[0], [1], [2], [3]], [5, 5, 5, 5]).predict_dist([[1], [9]])
    assert_allclose([dist.mean(), *dist.interval(0.9)], 5, rtol=0)


def test_weights_whose_sum_overflows_are_refused(rng):
    X, y = rng.normal(size=(20, 2)), rng.normal(size=20)
    with pytest.raises(ValueError, match="sum of the weights overflows"):
        LinearRegression().fit(X, y, np.full(20, 1e308))
    with pytest.raises(ValueError, match="sum of the weights overflows"):
        LinearRegression().fit(X, y, np.full(20, 8e306)).partial_fit(X, y, np.full(20, 8e306))


def test_coefficients_beyond_float64_are_refused(rng):
    X = rng.normal(size=(50, 2))
    with pytest.raises(ValueError, match="coefficients overflow"):
        LinearRegression().fit(1e-300 * X, 1e300 * X.sum(axis=1))


@pytest.mark.filterwarnings("ignore:X has rank")
@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(2, 12), st.integers(1, 9), st.booleans(), st.booleans())
def test_few_weighted_rows_in_any_batches_give_the_pseudoinverse(seed, n, d, step, fit_intercept, is_weighted):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n, d)), rng.normal(size=(n, 2))
    weights = rng.integers(4, size=n) if is_weighted else np.zeros(n, int)
    weights[:: step if is_weighted else 1] += 1
    model = LinearRegression(fit_intercept=fit_intercept)
    for start in range(0, n, step):
        model.partial_fit(*(each[start : start + step] for each in (X, y, weights)))
    A, b = (each.repeat(weights, axis=0) for each in (X, y))
    A, b = (each - each[0] - (each - each[0]).mean(axis=0) if fit_intercept else each for each in (A, b))
    assert_allclose(model.coef_.T, np.linalg.pinv(A, 1e-10) @ b, 1e-7, 1e-9)
    assert_allclose(model.singular_[: model.rank_], np.linalg.svd(A).S[: model.rank_], 1e-9)
    assert len(model.singular_) == min(n, d)


@pytest.mark.filterwarnings("ignore:X has rank")
@pytest.mark.parametrize("n", [1, 2, 10])
def test_a_very_wide_table_needs_no_square_of_its_columns(problem, n):
    X, y = problem(n, 30_000)
    tracemalloc.start()
    predictions = [LinearRegression(positive=positive).fit(X, y).predict(X) for positive in (False, True)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(predictions, [y, y], 1e-9)
    assert peak < 50e6
