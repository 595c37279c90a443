"""What a fit finds when it is told nothing but the number of components."""

import numpy as np
import pytest
import sklearn.mixture
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

from probkern.exceptions import ConvergenceWarning
from probkern.mixture import GaussianMixture

each_kind = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])


@pytest.mark.parametrize(
    ("name", "k", "kind", "published"),
    [
        ("faithful.csv", 2, "full", -1130.264),
        ("faithful.csv", 3, "tied", -1126.326),
        ("acidity.csv", 2, "tied", -185.9493),
    ],
)
def test_published_likelihoods(table, name, k, kind, published):
    X = table(name)
    totals = np.array(
        [GaussianMixture(k, covariance_type=kind, rng=seed).fit(X).score(X) * len(X) for seed in range(30)]
    )
    assert (totals > published * 1.001).mean() >= 0.9


@each_kind
@pytest.mark.parametrize(
    ("unit", "offset", "dtype"), [(1e-5, 0, float), (1, 1e8, float), (1, 1000, "f4"), (1e-25, 0, "f4")]
)
def test_units_and_offsets_do_not_matter(table, kind, unit, offset, dtype):
    X = table("faithful.csv")
    plain = GaussianMixture(2, covariance_type=kind, rng=0).fit(X)
    moved = GaussianMixture(2, covariance_type=kind, rng=0).fit((X * unit + offset).astype(dtype))
    assert_allclose(moved.weights_, plain.weights_, rtol=1e-4)
    assert_allclose((moved.means_ - offset) / unit, plain.means_, rtol=1e-4)
    assert_allclose(moved.covariances_ / unit**2, plain.covariances_, rtol=1e-4)


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
def test_each_column_may_have_its_own_unit(rng, kind):
    X, units = blobs(rng, 20_000, 3, 3)[0], np.array([1e-9, 1, 1e9])
    plain, scaled = (GaussianMixture(3, covariance_type=kind, rng=0).fit(data) for data in (X, X * units))
    assert_allclose(scaled.means_ / units, plain.means_, rtol=1e-8)


def test_groups_in_a_narrow_column_are_found(rng):
    truth = rng.integers(2, size=600)
    X = np.column_stack([100 * rng.normal(size=600), 2 * truth + 0.1 * rng.normal(size=600)])
    for seed in range(10):
        assert adjusted_rand_score(truth, GaussianMixture(2, rng=seed).fit_predict(X)) == 1


@each_kind
@pytest.mark.parametrize(("k", "n"), [(2, 1000), (12, 30_000)])
def test_tight_clusters_far_apart_keep_their_variance(dtype, rng, kind, k, n):
    X = (1e5 / (k - 1) * rng.integers(k, size=(n, 1)) + 0.05 * rng.normal(size=(n, 1))).astype(dtype)
    assert_allclose(GaussianMixture(k, covariance_type=kind, rng=0).fit(X).covariances_, 0.0025, rtol=0.2)


def test_a_tiny_distant_cluster_survives_sampling(rng):
    X = np.vstack([rng.normal(size=(300_000, 2)), 200 + rng.normal(size=(20, 2))])
    assert GaussianMixture(2, rng=0).fit(X).weights_.min() * len(X) == pytest.approx(20)


@each_kind
def test_a_constant_column_is_named(dtype, rng, kind):
    X = blobs(rng, 300, 2, 2, spread=10)[0].astype(dtype)
    padded = np.insert(X, 1, 0.1, axis=1)
    with pytest.warns(ConvergenceWarning, match="constant in column 1"):
        model = GaussianMixture(2, covariance_type=kind, rng=0).fit(padded)
    assert np.isfinite(model.score_samples(padded)).all()
    assert adjusted_rand_score(model.predict(padded), GaussianMixture(2, rng=0).fit_predict(X)) == 1


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
def test_a_collapsed_component_is_named(dtype, rng, kind):
    X = np.vstack([rng.normal(size=(200, 2)), np.full((30, 2), 9.1)]).astype(dtype)
    with pytest.warns(ConvergenceWarning, match="collapsed") as record:
        model = GaussianMixture(2, covariance_type=kind, rng=0).fit(X)
    assert f"component {model.predict(X)[-1]} " in str(record[0].message)
    assert np.isfinite(model.score_samples(X)).all()
    with pytest.raises(ValueError, match=r"not positive definite.*reg_covar"):
        GaussianMixture(2, covariance_type=kind, reg_covar=0, rng=0).fit(X)


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_collinear_columns_converge(dtype, rng, kind):
    X = blobs(rng, 3000, 4, 2, spread=10)[0]
    with pytest.warns(ConvergenceWarning, match="collapsed"):
        model = GaussianMixture(2, covariance_type=kind, rng=0).fit(np.column_stack([X, X.sum(axis=1)]).astype(dtype))
    assert model.converged_
    assert_allclose(np.sort(model.weights_), np.sort(GaussianMixture(2, rng=0).fit(X).weights_), rtol=1e-5)


@each_kind
@pytest.mark.parametrize("rows", [[0, 0, 1, 1, 1], [7] * 5])
def test_more_components_than_distinct_rows(kind, rows):
    X = np.array(rows)[:, None]
    with pytest.warns(ConvergenceWarning):
        model = GaussianMixture(4, covariance_type=kind, rng=0).fit(X)
    assert np.isfinite(model.score_samples(X)).all()
    assert model.weights_.sum() == pytest.approx(1)


def test_a_component_without_rows_is_named(rng):
    X = rng.normal(size=(100, 2))
    with pytest.warns(ConvergenceWarning, match="No rows belong to component 1"):
        model = GaussianMixture(2, means_init=[[0, 0], [1e3, 1e3]]).fit(X)
    assert model.score(X) == pytest.approx(GaussianMixture(1).fit(X).score(X))


@pytest.mark.parametrize("n_init", ["auto", 5])
@pytest.mark.parametrize("init", ["kmeans", "k-means++", "random", "random_from_data"])
def test_the_reported_bound_and_labels_are_the_returned_models(rng, init, n_init):
    X, means = blobs(rng, 500, 2, 2, spread=6)
    model = GaussianMixture(2, n_init=n_init, init_params=init, tol=1e-9, rng=0)
    assert_array_equal(model.fit_predict(X), model.predict(X))
    assert model.lower_bound_ == model.score(X)
    assert model.lower_bound_ == pytest.approx(GaussianMixture(2, means_init=means).fit(X).lower_bound_, abs=1e-4)


def test_verbose_reports_progress(rng, capsys):
    GaussianMixture(2, n_init=1, verbose=2, verbose_interval=1, rng=0).fit(blobs(rng, 200, 2, 2)[0])
    assert "Iteration 2\t ll change" in capsys.readouterr().out


@pytest.mark.parametrize("settings", [{}, {"n_init": 1}, {"reg_covar": 1e-6}])
def test_a_coin_flip_column_does_not_take_over(rng, settings):
    truth = rng.integers(3, size=1000)
    X = np.column_stack([rng.normal(size=(1000, 2)) + 6 * truth[:, None], rng.integers(2, size=1000)])
    assert adjusted_rand_score(truth, GaussianMixture(3, rng=0, **settings).fit_predict(X)) > 0.99


def test_clusters_in_one_column_are_found_among_noise(rng):
    truth, X = rng.integers(3, size=1000), rng.normal(size=(1000, 21))
    X[:, 0] += 10 * truth
    for seed in range(5):
        assert adjusted_rand_score(truth, GaussianMixture(3, rng=seed).fit_predict(X)) == 1


@pytest.mark.parametrize("sentinel", [1e9, 1e15, 9.97e36])
def test_a_sentinel_row_leaves_the_other_components_alone(dtype, sentinel):
    iris = load_iris().data
    with pytest.warns(ConvergenceWarning, match="collapsed"):
        model = GaussianMixture(4, rng=0).fit(np.vstack([iris, [sentinel] * 4]).astype(dtype))
    clean = sklearn.mixture.GaussianMixture(3, tol=1e-6, random_state=0).fit(iris)
    assert model.score(iris) == pytest.approx(clean.score(iris) + np.log(150 / 151), abs=1e-3)


@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
def test_a_rare_tight_cluster_keeps_its_variance(rng, kind):
    tight = 1e5 + 0.05 * rng.normal(size=200)
    model = GaussianMixture(2, covariance_type=kind, rng=0).fit(
        np.append(1e3 * rng.normal(size=100_000), tight)[:, None]
    )
    assert model.covariances_.min() == pytest.approx(tight.var(), rel=1e-5)


def test_rough_means_are_enough():
    iris = load_iris().data
    assert GaussianMixture(3, means_init=iris[[0, 60, 120]] + 1).fit(iris).score(iris) > -1.3
