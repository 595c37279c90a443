"""What all three regressors promise."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from helpers import assert_same_bits, layouts, run_python
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import estimator_checks

from probkern.regression import BayesianLinearRegression, HeteroscedasticRegression, LinearRegression

each_model = pytest.mark.parametrize("Model", [LinearRegression, BayesianLinearRegression, HeteroscedasticRegression])
each_growing_model = pytest.mark.parametrize("Model", [LinearRegression, BayesianLinearRegression])


def results(model, X):
    fitted = [model.coef_, model.intercept_, model.coef_stderr_, model.intercept_stderr_]
    return np.hstack([*fitted, *model.predict_dist(X[:20]).interval(0.9)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        LinearRegression(positive=True, nan_policy="propagate"),
        BayesianLinearRegression(),
        HeteroscedasticRegression(),
    ],
    ids=repr,
)
def test_scikit_learn_checks_pass(model):
    assert sum(result["status"] == "passed" for result in estimator_checks.check_estimator(model)) > 45
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)


@each_model
def test_a_grid_search_over_a_pipeline_finds_the_curve(rng, Model):
    X = rng.normal(size=(200, 1))
    y = X[:, 0] ** 2 + rng.normal(size=200)
    with sklearn.config_context(enable_metadata_routing=True):
        model = Model().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(PolynomialFeatures(include_bias=False), model)
        search = GridSearchCV(pipeline, {"polynomialfeatures__degree": [1, 2]}).fit(X, y, sample_weight=np.ones(200))
    assert search.best_params_ == {"polynomialfeatures__degree": 2}


def test_they_run_without_scikit_learn():
    code = """
        import sys; sys.modules["sklearn"] = None
        import numpy as np, probkern
        X = np.random.default_rng(0).normal(size=(99, 3))
        for name in probkern.regression.__all__:
            print(len(getattr(probkern.regression, name)().fit(X[:, 1:], X[:, 0]).predict_dist(X[:, 1:]).mean()))
    """
    assert run_python(code).split() == ["99"] * 3


@each_model
def test_weights_count_rows(rng, problem, Model):
    (X, y), weights = problem(300, 3), rng.integers(4, size=300)
    X[weights == 0], y[weights == 0] = 1e300, -1e300
    copies = X.repeat(weights, axis=0), y.repeat(weights)
    weighted, repeated = Model().fit(X, y, weights), Model().fit(*copies)
    assert_allclose(results(weighted, copies[0]), results(repeated, copies[0]), 1e-9)
    assert weighted.score(X, y, weights) == pytest.approx(repeated.score(*copies), rel=1e-9)


@each_model
@pytest.mark.parametrize("unit", [2.0**-300, 1, 2.0**300])
def test_predictions_follow_the_units_and_offsets(problem, Model, unit):
    X, y = (np.round(values * 1024) for values in problem(300, 3))
    moved = (X + np.array([1e9, 0, -1e6])) * [1e-30, 1e30, 1]
    low, high = Model().fit(moved, (y + 1e7) * unit).predict_dist(moved).interval(0.9)
    assert_allclose([low / unit - 1e7, high / unit - 1e7], Model().fit(X, y).predict_dist(X).interval(0.9), atol=1e-5)


@each_model
@pytest.mark.parametrize(("n", "d"), [(60_000, 3), (9_000, 40)])
def test_threads_do_not_change_the_bits(on_thread_counts, problem, dtype, Model, n, d):
    X, y = problem(n, d, dtype)

    def work():
        model = Model().fit(X, y)
        return results(model, X), model.predict(X), model.score(X, y)

    assert_same_bits(on_thread_counts(work))


@each_model
def test_every_layout_gives_the_same_fit(problem, dtype, Model):
    X, y = problem(700, 5, dtype)
    expected = results(Model().fit(X, y), X)
    for features, targets in zip(layouts(X).values(), layouts(y[:, None]).values(), strict=True):
        assert_array_equal(results(Model().fit(features, targets[:, 0]), features), expected)
    for frame, series in [(pd.DataFrame(X), pd.Series(y)), (pl.DataFrame(X), pl.Series(y))]:
        assert_array_equal(results(Model().fit(frame, series), frame), expected)


@each_model
def test_the_table_is_not_copied(rng, Model):
    X, y = rng.integers(99, size=(300_000, 4), dtype=np.int8), rng.integers(99, size=300_000, dtype=np.int8)
    Model().fit(X[:99], y[:99])
    tracemalloc.start()
    Model().fit(X, y).score(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes


@each_growing_model
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.filterwarnings("ignore:X has rank")
def test_batches_give_the_fit_of_the_whole(rng, problem, Model, fit_intercept):
    (X, y), weights = problem(500, 4), rng.uniform(size=500)
    model = Model(fit_intercept=fit_intercept)
    for part in np.split(np.argsort(y), [1, 3, 3, 200]):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[part], y[part], weights[part])))
    assert_allclose(results(model, X), results(Model(fit_intercept=fit_intercept).fit(X, y, weights), X), 1e-11)
    assert_array_equal(model.fit(X[:50], y[:50]).coef_, Model(fit_intercept=fit_intercept).fit(X[:50], y[:50]).coef_)


def test_a_batch_must_be_like_the_last(problem):
    X, y = problem(50, 2)
    model = LinearRegression().partial_fit(pd.DataFrame(X, columns=["a", "b"]), y)
    with pytest.warns(UserWarning, match="feature names"):
        assert list(model.partial_fit(X, y).feature_names_in_) == ["a", "b"]
    with pytest.raises(ValueError, match="y has 2 targets, but had 1"):
        model.partial_fit(pd.DataFrame(X, columns=["a", "b"]), X)


@each_model
def test_propagate_passes_over_bad_rows(problem, Model):
    X, y = problem(300, 2)
    dirty = np.insert(X, [0, 150, 300], [[np.nan, 0], [1, 1], [1, -np.inf]], axis=0)
    targets = np.insert(y, [0, 150, 300], [0, np.inf, 0])
    model = Model(nan_policy="propagate").fit(dirty, targets)
    assert_allclose(results(model, X), results(Model().fit(X, y), X), 1e-9)
    for values in (model.predict(dirty), model.predict_dist(dirty).cdf(0)):
        assert_array_equal(np.flatnonzero(np.isnan(values)), [0, 302])
    assert np.isnan(model.score(dirty, targets))
    with pytest.raises(ValueError, match="n_samples=0 that are finite"):
        model.fit(dirty[:1], targets[:1])


@each_model
def test_bad_input_is_named_and_leaves_the_model(problem, Model):
    X, y = problem(50, 2)
    model, holed = Model().fit(X, y), np.where(np.arange(50) == 7, np.nan, y)
    before = pickle.dumps(model)
    for arguments, message in [
        ((X, y[1:]), "X has 50 rows, but y has 49"),
        ((X, y[:, None, None]), "y must have shape"),
        ((X, holed), "y contains NaN in row 7"),
        ((X, holed, np.isfinite(holed)), "y contains NaN in row 7"),
        ((X, y, -np.ones(50)), "sample_weight"),
        ((X[:0], y[:0]), "n_samples=0"),
    ]:
        for method in (model.fit, model.score):
            with pytest.raises(ValueError, match=message):
                method(*arguments)
    assert pickle.dumps(model) == before
    assert model.predict(X[:0]).shape == model.predict_dist(X[:0]).mean().shape == (0,)


@each_model
def test_an_assigned_intercept_takes_effect(problem, dtype, Model):
    X, y = problem(50, 2, dtype)
    model = Model().fit(X, y)
    before = model.predict(X)
    model.intercept_ += 100
    assert_allclose([model.predict(X), model.predict_dist(X).median()], [before + 100] * 2, 1e-6)
