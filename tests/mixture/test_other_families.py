"""What is particular to the t, Bernoulli, Poisson and categorical mixtures."""

import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mixtures import data_for, flat, log_densities, make, start_at
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from probkern.mixture import BernoulliMixture, CategoricalMixture, GaussianMixture, PoissonMixture, StudentMixture

pytestmark = pytest.mark.filterwarnings("ignore:EM did not converge")


@pytest.mark.parametrize(
    ("cls", "name", "k", "published"),
    [
        (BernoulliMixture, "carcinoma.csv", 2, -317.2568),
        (BernoulliMixture, "carcinoma.csv", 3, -293.705),
        (BernoulliMixture, "carcinoma.csv", 4, -289.2858),
        (CategoricalMixture, "gss82.csv", 3, -2754.545),
    ],
)
def test_published_likelihoods(table, cls, name, k, published):
    X = table(name)
    assert_allclose([cls(k, rng=seed).fit(X).score(X) * len(X) for seed in range(10)], published, atol=1e-3)


def test_one_t_component_is_scipys_fit(rng):
    x = stats.t.rvs(2.5, 10, 3, size=2000, random_state=rng)
    model = StudentMixture(tol=1e-13).fit(x[:, None])
    assert_allclose([model.df_[0], model.means_.item(), model.shapes_.item() ** 0.5], stats.t.fit(x), rtol=1e-4)


def test_outliers_do_not_take_a_t_component(rng):
    X = stats.multivariate_t(np.zeros(2), df=1.2).rvs(4000, random_state=rng) + np.repeat([[0, 0], [9, 9]], 2000, 0)
    for seed in range(5):
        model = StudentMixture(2, rng=seed).fit(X)
        assert_allclose(np.sort(model.means_, axis=0), [[0, 0], [9, 9]], atol=0.15)
        assert_allclose(model.df_, 1.2, atol=0.15)


def test_a_t_fit_does_not_depend_on_units(rng):
    X, units = data_for("student", rng, d=2), np.array([1e-7, 1e9])
    plain, scaled = StudentMixture(3, rng=0).fit(X), StudentMixture(3, rng=0).fit((X + 1e4) * units)
    assert_allclose(scaled.means_ / units - 1e4, plain.means_, atol=1e-4)
    assert_allclose(scaled.df_, plain.df_, rtol=1e-4)


def test_t_densities_far_out_and_at_large_df(dtype):
    far = 1e200 if dtype == np.float64 else 2.0**100
    model = StudentMixture.from_parameters([1], [[0, 0]], [np.eye(2)], 3, nan_policy="marginalize")
    X = np.array([[far, 0], [np.nan, far]], dtype)
    tail = np.log(far) - np.log(3) / 2
    expected = [-np.log(2 * np.pi) - 5 * tail, stats.t.logpdf(0, 3) - 4 * tail]
    assert_allclose(model.score_samples(X), expected, rtol=1e-6)
    assert_allclose(model.score(X), np.mean(expected), rtol=1e-6)
    model.df_ = [1e14]
    assert_allclose(model.score_samples([[1.0, 2.0]]), stats.norm.logpdf([1, 2]).sum(), rtol=1e-12)


@pytest.mark.parametrize("policy", ["raise", "marginalize"])
def test_certain_and_impossible_cells(policy, isa, dtype):
    bits = BernoulliMixture.from_parameters([0.5, 0.5], [[1, 0, 0.3], [1, 0.2, 0.3]], nan_policy=policy)
    X = np.array([[1, 0, 1], [1, 1, 1], [0, 0, 0]], dtype)
    assert_allclose(bits.score_samples(X), [np.log(0.27), np.log(0.03), -np.inf], rtol=1e-6)
    assert_array_equal(bits.predict(X), [0, 1, -1])
    assert bits.score(X) == -np.inf
    counts = PoissonMixture.from_parameters([1], [[0, 2]], nan_policy=policy)
    assert_allclose(counts.score_samples([[0, 1], [1, 1]]), [np.log(2) - 2, -np.inf])
    with pytest.raises(ValueError, match=r"\[0. 0. 0.\] of X has probability 0"):
        bits.partial_fit(X)


@pytest.mark.parametrize("rate", [3.0, 900.0, 2e4, 1e6, 1e12])
def test_poisson_masses_do_not_cancel(rate, isa):
    X = np.array([[rate + 2 * rate**0.5, 1], [rate, np.nan], [0, 70_000]]).round()
    model = PoissonMixture.from_parameters([1], [[rate, 2]], nan_policy="marginalize")
    with mpmath.workdps(50):
        expected = [
            sum(x * mpmath.log(r) - r - mpmath.loggamma(x + 1) for x, r in zip(row, (rate, 2), strict=True) if x == x)
            for row in X.tolist()
        ]
    assert_allclose(model.score_samples(X), np.array(expected, float), rtol=1e-13, atol=1e-10)


def test_poisson_rates_of_very_different_sizes(rng):
    X = rng.poisson(np.repeat([0.5, 20, 1e3, 1e9], 2000))[:, None]
    assert_allclose(np.sort(PoissonMixture(4, rng=0).fit(X).rates_.ravel()), [0.5, 20, 1e3, 1e9], rtol=0.1)


@pytest.mark.parametrize(
    ("family", "value", "message"),
    [("bernoulli", 2, "0 or 1"), ("bernoulli", 0.5, "0 or 1"), ("poisson", -1, "a count"), ("poisson", 1.5, "a count")],
)
@pytest.mark.parametrize("d", [2, 30])
def test_a_cell_outside_the_support_is_named(family, value, message, d, rng):
    X = data_for(family, rng, 5000, d)
    model = make(family, 2, n_init=1, max_iter=2).fit(X)
    X[4321, 1] = value
    for call in (model.fit, model.partial_fit, model.predict, model.score_samples, model.predict_proba):
        with pytest.raises(ValueError, match=f"{value} in row 4321, column 1.*{message}"):
            call(X)
    assert np.flatnonzero(np.isnan(model.set_params(nan_policy="propagate").score_samples(X))) == [4321]


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "categorical"])
def test_merging_equal_rows_changes_nothing(family, rng):
    X, labels = data_for(family, rng, 20_000, 2, missing=0.1), np.where(rng.random(20_000) < 0.1, 1, -1)
    settings = {"nan_policy": "marginalize", "n_init": 1, "max_iter": 1}
    start = make(family, 3, **settings).fit(X)
    merged = make(family, 3, **settings, **start_at(start)).fit(X, labels=labels)
    stepped = start.set_params(learning_decay=0).partial_fit(X, labels=labels)  # a plain step over all rows
    assert_allclose(flat(merged), flat(stepped), rtol=1e-10)


def test_a_fitted_model_finds_no_new_row_impossible():
    for cls in (BernoulliMixture, PoissonMixture):
        assert np.isfinite(cls().fit([[0, 1]] * 3).score_samples([[1, 0]])).all()


@pytest.mark.parametrize("k", [1, 3, 8, 9, 17])
@pytest.mark.parametrize("categories", [[0, 1, 2], [-5, 7, 900], range(40), [10**9, 3], [0.25, 0.5]])
def test_any_numbers_can_be_categories(categories, k, isa, rng):
    X = rng.choice(categories, (203, 3))
    model = CategoricalMixture(k, n_init=1, max_iter=3, rng=0).fit(X)
    assert_array_equal(model.categories_[0], np.unique(X[:, 0]))
    assert_allclose(model.score_samples(X), log_densities(model, X), rtol=1e-12)


def test_rare_categories_are_found():
    X = np.zeros((100_000, 2), np.int8)
    X[[5, 77_777], [0, 1]] = 9, -3
    assert [each.tolist() for each in CategoricalMixture().fit(X).categories_] == [[0, 9], [-3, 0]]


@pytest.mark.parametrize(
    "library", [pd.DataFrame, pl.DataFrame, pa.table, lambda c: pd.DataFrame(c).astype("category")]
)
def test_text_gives_the_fit_of_its_codes(library, rng):
    codes = data_for("categorical", rng, d=3, missing=0.1)
    words = {0: "a", 1: "b ", 2: " c", 3: "d"}
    columns = {f"q{j}": [words.get(code) for code in column] for j, column in enumerate(codes.T)}
    settings = {"nan_policy": "marginalize", "rng": 0}
    model, coded = CategoricalMixture(2, **settings).fit(library(columns)), CategoricalMixture(2, **settings).fit(codes)
    assert_allclose(flat(model), flat(coded))
    assert model.categories_[1].tolist() == ["a", "b", "c", "d"]
    shouted = library({name: [word and word.upper() for word in column] for name, column in columns.items()})
    assert_allclose(model.score_samples(shouted), coded.score_samples(codes))
    assert set(model.sample(200)[0].ravel()) == set("abcd")


def test_unknown_and_ambiguous_labels():
    model = CategoricalMixture().fit([["a", 1], ["b", 2], ["a", 2]])
    with pytest.raises(ValueError, match=r"In row 1, 'z' is not a state of 'column 0'.*on_unknown"):
        model.predict([["a", 1], ["z", 1]])
    assert_allclose(model.set_params(on_unknown="missing").score_samples([["z", 1]]), np.log(1 / 3))
    with pytest.raises(ValueError, match="7 in row 0, column 0, which is not among"):
        CategoricalMixture().fit([[1], [9]]).score(np.array([[7]]))
    with pytest.raises(ValueError, match=r"\['Yes', 'yes'\], which differ only in case"):
        CategoricalMixture().fit([["yes"], ["Yes"]])
    assert CategoricalMixture(categories=[["yes", "no"]]).fit([["yes"], ["Yes"]]).probabilities_[0][0, 0] > 0.99


def test_a_batch_can_bring_a_new_category():
    model = CategoricalMixture(learning_decay=1).partial_fit([["b"], ["c"]]).partial_fit([["a"], ["b"]])
    assert model.categories_[0].tolist() == ["b", "c", "a"]
    assert_allclose(model.probabilities_[0], [[0.5, 0.25, 0.25]])


def test_assigned_probabilities_take_effect_or_raise():
    model = CategoricalMixture.from_parameters([1], [[[0.5, 0.5]]])
    model.probabilities_ = [[[0.1, 0.9]]]
    assert_allclose(model.score_samples([[1]]), np.log(0.9))
    with pytest.raises(ValueError, match=r"probabilities_\[0\]\[0\] must be non-negative and sum to 1"):
        model.probabilities_ = [[[0.1, 0.8]]]


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_without_decay_the_batches_of_one_gaussian_merge_exactly(kind, rng):
    X, weights = rng.normal(size=(500, 5)) + 1e6, rng.random(500)
    settings = {"covariance_type": kind, "reg_covar": 1e-3, "learning_decay": 1}
    model = GaussianMixture(**settings)
    for part in np.split(np.arange(500), [20, 21, 300]):
        model.partial_fit(X[part], sample_weight=weights[part])
    assert_allclose(flat(model), flat(GaussianMixture(**settings).fit(X, sample_weight=weights)), atol=1e-9)


def test_a_label_that_no_row_has_is_no_category():
    model = CategoricalMixture().fit(np.array([[1, 5000], [3, 9000]]))
    assert model.categories_[0].tolist() == [1, 3]
    assert model.partial_fit(np.array([[7, 9000]])).categories_[0].tolist() == [1, 3, 7]
    for frame in (
        pd.DataFrame({"a": pd.Categorical(["x", "y"], ["X", "x", "y"])}),
        pl.DataFrame({"a": pl.Series(["x", "y"], dtype=pl.Enum(["X", "x", "y"]))}),
    ):
        assert CategoricalMixture().fit(frame).categories_[0].tolist() == ["x", "y"]


def test_intervals_are_labels():
    frame = pd.DataFrame({"bin": pd.interval_range(0, 4)})
    assert CategoricalMixture().fit(frame).score(frame) == pytest.approx(np.log(1 / 4))


@pytest.mark.parametrize(
    ("X", "message"), [([["A"], ["B"], ["a"], ["b"]], r"\['A', 'a'\]"), (pd.Series(["a", "b"]), "Reshape your data")]
)
def test_errors_about_labels_name_the_fault(X, message):
    with pytest.raises(ValueError, match=message):
        CategoricalMixture().fit(X)


@pytest.mark.parametrize(
    ("model", "cells"),
    [
        (BernoulliMixture(), [0, 1, 1, 3]),
        (PoissonMixture(), [0, 1, 1, -3]),
        (CategoricalMixture(categories=[[0, 1]]), [0, 1, 1, 3]),
        (CategoricalMixture(categories=[["a", "b"]]), ["a", "b", "b", "c"]),
    ],
)
def test_propagate_leaves_a_row_outside_the_support_out_of_the_fit(model, cells):
    X = [[cell] for cell in [*cells, np.nan]]
    expected = model.fit(X[:3]).score_samples(X[:3])
    model.set_params(nan_policy="propagate").fit(X).partial_fit(X[3:])
    assert model.n_samples_seen_ == 3
    assert_allclose(model.score_samples(X), [*expected, np.nan, np.nan])


def test_a_label_cannot_name_a_component_without_weight(rng):
    with pytest.raises(ValueError, match="weight is 0"):
        GaussianMixture(2, weights_init=[1, 0], frozen="weights").fit(rng.normal(size=(9, 1)), labels=np.arange(9) % 2)


def test_drawn_labels_keep_their_types_beside_other_columns():
    frame = pd.DataFrame({"flag": [True, False] * 9, "code": [2**60 + 1, 7, 7] * 6, "size": [0.5, 1.5] * 9})
    draws, _ = CategoricalMixture(1).fit(frame).sample(60, rng=0)
    assert [set(column) for column in draws.T] == [{True, False}, {2**60 + 1, 7}, {0.5, 1.5}]
    assert isinstance(draws[0, 0], bool)
