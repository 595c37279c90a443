"""From a given start, against scikit-learn."""

import numpy as np
import pytest
import sklearn.mixture
from helpers import assert_same_bits, blobs, tolerance
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from probkern.exceptions import ConvergenceWarning
from probkern.mixture import GaussianMixture

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
KINDS = ["full", "tied", "diag", "spherical"]
each_kind = pytest.mark.parametrize("kind", KINDS)
PARAMETERS = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_")


def start(means, kind, variance=1.0, **changes):
    k, d = means.shape
    unit = {"full": np.stack([np.eye(d)] * k), "tied": np.eye(d), "diag": np.ones((k, d)), "spherical": np.ones(k)}
    settings = {"n_components": k, "covariance_type": kind, "tol": 0, "max_iter": 20, "reg_covar": 1e-6}
    return (
        settings
        | {"weights_init": np.ones(k) / k, "means_init": means, "precisions_init": unit[kind] / variance}
        | changes
    )


def assert_same_model(ours, theirs, tol, names=PARAMETERS):
    for name in names:
        expected = getattr(theirs, name)
        assert_allclose(
            getattr(ours, name), expected, rtol=tol, atol=tol * np.abs(expected).max(), err_msg=name, strict=True
        )


@each_kind
@pytest.mark.parametrize(("d", "k", "spread"), [(1, 2, 3), (2, 3, 1), (3, 5, 3), (6, 4, 0.5), (9, 7, 4), (23, 12, 3)])
def test_twenty_steps_agree(isa, dtype, rng, kind, d, k, spread):
    X, means = blobs(rng, 2501, d, k, spread)
    X, settings = X.astype(dtype), start(means + 0.3, kind)
    ours, theirs = (
        GaussianMixture(**settings).fit(X),
        sklearn.mixture.GaussianMixture(**settings).fit(X.astype(float)),
    )
    tol = tolerance(dtype, 1e-9, 1e-4)
    assert_same_model(ours, theirs, tol)
    assert_allclose(ours.lower_bounds_, theirs.lower_bounds_, rtol=tol)
    assert (ours.n_iter_, ours.converged_) == (20, False)
    for method in ("score_samples", "predict_proba", "score", "bic", "aic"):
        result = getattr(ours, method)(X)
        assert_allclose(result, getattr(theirs, method)(X.astype(float)), rtol=tol, atol=tol, err_msg=method)
        assert np.ndim(result) == 0 or result.dtype == dtype
    assert (ours.predict(X) != theirs.predict(X.astype(float))).sum() <= tolerance(dtype, 0, 1)


@each_kind
def test_flow_cytometry_agrees(table, kind):
    X = table("gvhd_pos.csv")
    settings = start(X[::2000], kind, variance=X.var())
    assert_same_model(GaussianMixture(**settings).fit(X), sklearn.mixture.GaussianMixture(**settings).fit(X), 1e-9)


@pytest.mark.parametrize("tol", [1e-1, 1e-3, 1e-6])
def test_an_explicit_tol_stops_where_scikit_learn_does(rng, tol):
    X, means = blobs(rng, 800, 2, 3, spread=1.5)
    settings = start(means, "full", tol=tol, max_iter=500)
    ours, theirs = GaussianMixture(**settings).fit(X), sklearn.mixture.GaussianMixture(**settings).fit(X)
    assert (ours.n_iter_, ours.converged_) == (theirs.n_iter_, True)


def test_warm_starts_continue(rng):
    X, means = blobs(rng, 500, 2, 3)
    settings = start(means + 1, "full", max_iter=1, tol=1e-3, warm_start=True)
    ours, theirs = GaussianMixture(**settings), sklearn.mixture.GaussianMixture(**settings)
    for _ in range(25):
        assert ours.fit(X).converged_ == theirs.fit(X).converged_
    assert_same_model(ours, theirs, 1e-9)
    with pytest.raises(ValueError, match="warm_start"):
        ours.set_params(n_components=2).fit(X)


def test_the_iteration_limit_warns_and_zero_keeps_the_start(rng):
    X, means = blobs(rng, 300, 2, 3)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        GaussianMixture(**start(means, "diag", max_iter=2)).fit(X)
    assert_array_equal(GaussianMixture(**start(means, "diag", max_iter=0)).fit(X).means_, means)


@each_kind
@pytest.mark.parametrize("reg_covar", ["auto", 1e-6])
def test_integer_weights_are_repeated_rows(rng, kind, reg_covar):
    X, means = blobs(rng, 400, 5, 3)
    counts = rng.integers(0, 4, 400)
    X[np.flatnonzero(counts == 0)[0]] = 1e200
    settings = start(means, kind, reg_covar=reg_covar)
    repeated = GaussianMixture(**settings).fit(X.repeat(counts, axis=0))
    for weights in (counts, counts * 1e-300):
        assert_same_model(GaussianMixture(**settings).fit(X, sample_weight=weights), repeated, 1e-11)
    assert repeated.bic(X, sample_weight=counts) == pytest.approx(repeated.bic(X.repeat(counts, axis=0)))


@each_kind
def test_a_start_far_from_the_data_does_not_cancel(dtype, rng, kind):
    X = (rng.normal(size=(1000, 5)) + tolerance(dtype, 1e9, 1e4)).astype(dtype)
    settings = start(np.zeros((1, 5)), kind, max_iter=1)
    centred = sklearn.mixture.GaussianMixture(**settings).fit(X - X.mean(axis=0, dtype=float))
    assert_same_model(GaussianMixture(**settings).fit(X), centred, tolerance(dtype, 1e-12, 1e-5), ["covariances_"])


def test_tied_components_far_apart_do_not_cancel(dtype, rng):
    X = rng.normal(size=(2000, 6))
    X[1000:] += tolerance(dtype, 1e8, 1e4)
    X = X.astype(dtype)
    model = GaussianMixture(**start(X[[0, -1]], "tied", reg_covar=0)).fit(X)
    expected = (np.cov(X[:1000].T, ddof=0) + np.cov(X[1000:].T, ddof=0)) / 2
    assert_allclose(model.covariances_, expected, atol=tolerance(dtype, 1e-12, 1e-6))


@given(st.integers(0, 10**6), st.sampled_from(KINDS), st.integers(1, 6), st.integers(1, 4))
def test_the_likelihood_never_falls(seed, kind, d, k):
    X, _ = blobs(np.random.default_rng(seed), 400, d, 3)
    model = GaussianMixture(**start(X[:k], kind, variance=9.0, reg_covar=1e-12, max_iter=10)).fit(X)
    assert np.diff([*model.lower_bounds_, model.lower_bound_]).min() > -1e-10


@each_kind
def test_threads_do_not_change_a_bit(dtype, rng, kind, on_thread_counts):
    X = blobs(rng, 40_001, 7, 5)[0].astype(dtype)

    def fit():
        model = GaussianMixture(5, covariance_type=kind, max_iter=8, rng=0).fit(X)
        return *(getattr(model, name) for name in PARAMETERS), model.lower_bound_, model.predict_proba(X)

    assert_same_bits(on_thread_counts(fit))
