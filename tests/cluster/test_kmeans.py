import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from helpers import assert_same_bits, blobs, layouts, tolerance
from numpy.testing import assert_allclose, assert_array_equal

from probkern._core._rows import Rows
from probkern.cluster import KMeans
from probkern.cluster._costs import Space
from probkern.cluster._seeding import importance_sample, kmeans_plus_plus
from probkern.exceptions import ConvergenceWarning


@pytest.mark.parametrize(("d", "k"), [(1, 2), (2, 7), (5, 3), (17, 9)])
@pytest.mark.parametrize("weighted", [False, True])
def test_lloyd_agrees_with_scikit_learn(isa, rng, d, k, weighted):
    X, _ = blobs(rng, 2003, d, k, spread=1.5)
    weights = rng.uniform(0, 5, len(X)) if weighted else None
    ours, theirs = (cls(k, init=X[:k]).fit(X, sample_weight=weights) for cls in (KMeans, sklearn.cluster.KMeans))
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)
    assert ours.score(X, sample_weight=weights) == pytest.approx(-theirs.inertia_, rel=1e-12)


def test_seeding_is_as_good_as_scikit_learns(isa, dtype, rng):
    X = blobs(rng, 1500, 2, 12, spread=15)[0].astype(dtype)

    def cost(centres):
        return ((X[:, None] - centres) ** 2).sum(axis=2).min(axis=1).mean()

    ours = np.mean([cost(kmeans_plus_plus(Space(Rows(X), X.itemsize), 12, rng)) for _ in range(40)])
    theirs = np.mean([cost(sklearn.cluster.kmeans_plusplus(X, 12, random_state=seed)[0]) for seed in range(40)])
    assert ours < 1.1 * theirs


def test_an_importance_sample_is_unbiased_and_keeps_outliers(rng):
    X = np.vstack([rng.normal(size=(200_000, 2)), [[300, 300]]])
    weights = rng.integers(0, 4, len(X))
    weights[-1] = 1
    mean = np.average(X, axis=0, weights=weights)
    index, chosen = importance_sample(Space(Rows(X, None, weights), 8), mean, 8000, rng)
    assert len(X) - 1 in index
    expected = np.average(X**2, axis=0, weights=weights)
    assert_allclose(np.average(X[index] ** 2, axis=0, weights=chosen), expected, rtol=0.06)


def test_float32_far_from_zero(isa, rng):
    truth = rng.integers(2, size=2000)
    X = (100000 + truth[:, None] + 0.05 * rng.normal(size=(2000, 2))).astype(np.float32)
    model = KMeans(2, rng=0).fit(X)
    assert_array_equal(model.labels_ == model.labels_[0], truth == truth[0])
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(
        model.cluster_centers_[model.labels_[0]], X[truth == truth[0]].mean(axis=0, dtype=float), rtol=1e-12
    )


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_float32_at_scales_whose_squares_it_cannot_hold(rng, unit):
    X = blobs(rng, 500, 2, 3, spread=10)[0]
    scaled = (unit * X).astype(np.float32)
    model = KMeans(3, rng=0).fit(scaled)
    assert_array_equal(model.labels_, KMeans(3, rng=0).fit(X).labels_)
    assert model.transform(scaled).dtype == np.float32


@pytest.mark.parametrize(("unit", "message"), [(1e-170, "underflow"), (1e170, "overflows")])
def test_float64_at_such_scales_is_refused(rng, unit, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2).fit(unit * rng.normal(size=(50, 2)))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_too_few_distinct_rows(dtype, init):
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(2\)"):
        model = KMeans(4, init=init, rng=0).fit(np.array([[0], [0], [1], [1], [1]], dtype))
    assert model.inertia_ == 0
    assert model.n_iter_ < 5


def test_an_empty_cluster_is_refilled(rng):
    X, means = blobs(rng, 600, 2, 3, spread=30)
    model = KMeans(3, init=[means[0], [1e4, 1e4], [2e4, 2e4]]).fit(X)
    assert model.inertia_ == pytest.approx(sklearn.cluster.KMeans(3, init=means).fit(X).inertia_)


def test_integer_weights_are_repeated_rows(dtype, rng):
    X, counts = blobs(rng, 300, 3, 4)[0].astype(dtype), rng.integers(0, 4, 300)
    X[np.flatnonzero(counts == 0)[0]] = 1e30
    start = X[counts > 0][:4]
    weighted, repeated = (
        KMeans(4, init=start).fit(X, sample_weight=counts),
        KMeans(4, init=start).fit(X.repeat(counts, 0)),
    )
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=tolerance(dtype, 1e-13, 1e-6))
    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=tolerance(dtype, 1e-13, 1e-6))
    assert_array_equal(weighted.labels_, weighted.predict(X))


def test_more_starts_and_a_callable(rng):
    X = rng.uniform(size=(400, 2))
    assert KMeans(9, n_init=20, rng=1).fit(X).inertia_ < KMeans(9, n_init=1, rng=1).fit(X).inertia_
    called = KMeans(3, init=lambda rows, k, random_state: rows[:k]).fit(X)
    assert called.inertia_ == KMeans(3, init=X[:3]).fit(X).inertia_


def test_threads_do_not_change_a_bit(dtype, rng, on_thread_counts):
    X = blobs(rng, 150_001, 3, 6)[0].astype(dtype)

    def fit():
        model = KMeans(6, rng=0).fit(X)
        return model.cluster_centers_, model.labels_, model.inertia_

    assert_same_bits(on_thread_counts(fit))


@pytest.mark.parametrize(
    ("name", "k", "sse"), [("s1.csv", 15, 8.91765e12), ("a3.csv", 50, 2.89374e10), ("unbalance.csv", 8, 2.14492e11)]
)
def test_the_default_start_finds_the_optimum(table, name, k, sse):
    X = table(name)[:, :2]
    assert sum(KMeans(k, rng=seed).fit(X).inertia_ < 1.001 * sse for seed in range(10)) >= 9


def plain_lloyd(X, centres, weights, n_iter):
    for _ in range(n_iter):
        labels = ((X[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        centres = np.array([np.average(X[labels == k], 0, weights[labels == k]) for k in range(len(centres))])
    return centres


@pytest.mark.parametrize("d", [1, 2, 3, 5, 17, 40])
def test_pruning_changes_nothing_in_any_layout(d, isa, rng):
    X, weights = blobs(rng, 5003, d, 7)[0].round(6), rng.integers(0, 3, 5003)
    start = X[weights > 0][: max(12, 50 // d)]
    expected = plain_lloyd(X, start, weights, 25)
    for table in (X, *layouts(X).values(), pd.DataFrame(X)):
        model = KMeans(len(start), init=start, max_iter=25, tol=0).fit(table, sample_weight=weights)
        assert_allclose(model.cluster_centers_, expected, atol=1e-10)


def test_a_passing_outlier_leaves_no_trace_in_a_mean(rng):
    X = np.vstack([rng.normal(size=(3000, 20)) * 1e-3, np.full((2, 20), 1e13), np.full((1, 20), 3e13)])
    model = KMeans(2, init=[X[0], np.full(20, 2.9e13)], tol=0).fit(X)
    assert_allclose(model.cluster_centers_[0], X[model.labels_ == 0].mean(axis=0), rtol=1e-9, atol=1e-12)


def test_batches_give_the_means_of_all_rows_so_far(dtype, rng):
    X, weights = blobs(rng, 4000, 3, 4, spread=100)[0].astype(dtype), rng.random(4000)
    model = KMeans(4, rng=0)
    for part in np.split(np.arange(4000), [200, 201, 201, 2500]):
        model.partial_fit(X[part], sample_weight=weights[part])
    labels = model.predict(X)
    expected = [np.average(X[labels == k].astype(float), 0, weights[labels == k]) for k in range(4)]
    assert_allclose(model.cluster_centers_, expected, rtol=1e-6)
    assert_array_equal(model.labels_, labels[2500:])
    with pytest.raises(ValueError, match="NaN in row 0"):
        model.partial_fit([[0, np.nan, 0]])


@pytest.mark.parametrize("unit", [1e-140, 1e-44, 1e39, 1e140])
def test_pruning_is_exact_beyond_the_range_of_float32(unit):
    X = np.random.default_rng(0).random((3000, 5))
    ours = KMeans(16, init=X[:16] * unit, tol=0).fit(X * unit)
    theirs = sklearn.cluster.KMeans(16, init=X[:16], tol=0).fit(X)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_


def test_a_float32_row_whose_square_overflows_still_counts():
    model, far = KMeans(2, init=[[0], [1]]).fit(np.float32([[0], [1]])), np.float32([[2.0**100]])
    assert model.score(far) == -(2.0**200)
    assert model.partial_fit(far).cluster_centers_.max() == 2.0**99


def test_distances_that_overflow_float64_are_refused():
    with pytest.raises(ValueError, match="every centre overflows"):
        KMeans(2).fit([[0], [1]]).partial_fit([[1e200], [0]])
    with pytest.raises(ValueError, match="init nearer"):
        KMeans(2, init=[[1e200], [2e200]]).fit([[0], [1]])


def test_a_start_far_away_leaves_no_rounding_behind(rng):
    X = rng.normal(size=(100, 3))
    assert_allclose(KMeans(1, init=[[1e18] * 3]).fit(X).cluster_centers_[0], X.mean(axis=0), rtol=1e-9)


def test_n_clusters_may_be_a_narrow_integer():
    points = np.arange(20.0)[:, None]
    model = KMeans(np.int8(20), rng=0).fit(points.repeat(3, axis=0))
    assert_allclose(np.sort(model.cluster_centers_, axis=0), points, atol=1e-12)


def test_the_search_goes_on_where_tight_groups_outnumber_the_centres(rng):
    X = np.repeat([0.0, 10, 21], 100)[:, None] + 0.1 * rng.normal(size=(300, 1))
    best = 200 * X[:200].var() + 100 * X[200:].var()
    assert [KMeans(2, random_state=seed).fit(X).inertia_ for seed in range(60)] == pytest.approx([best] * 60)
