import mpmath as mp
import numpy as np
import pytest
import scipy.special
import scipy.stats
import sklearn.mixture
from helpers import blobs, random_covariance, tolerance
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from probkern.mixture import GaussianMixture

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
each_kind = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])


@mp.workdps(30)
def exact_log_densities(X, mean, cov):
    """SciPy's own rounding would use up the tolerance of a small probability, on some of its BLAS's kernels."""
    precision, constant = mp.matrix(cov.tolist()) ** -1, mp.log(mp.det(2 * mp.pi * mp.matrix(cov.tolist())))
    offsets = (mp.matrix(x) - mp.matrix(mean.tolist()) for x in X.tolist())
    return [float(-(constant + (each.T * precision * each)[0]) / 2) for each in offsets]


@pytest.mark.parametrize(("d", "k"), [(1, 1), (2, 3), (5, 9), (14, 2)])
def test_scores_agree_with_mpmath_at_every_tail_length(isa, dtype, rng, d, k):
    weights, means = rng.dirichlet(np.ones(k)), rng.normal(size=(k, d))
    covariances = [random_covariance(rng, d) for _ in range(k)]
    model, X = (GaussianMixture.from_parameters(weights, means, covariances), rng.normal(size=(70, d)).astype(dtype))
    joint = np.log(weights) + np.transpose([exact_log_densities(X, *p) for p in zip(means, covariances, strict=True)])
    tol = tolerance(dtype, 1e-13, 2e-5)
    for n in range(71):
        assert_allclose(model.score_samples(X[:n]), scipy.special.logsumexp(joint, axis=1)[:n], rtol=tol)
        assert_allclose(model.predict_proba(X[:n]), scipy.special.softmax(joint, axis=1)[:n], rtol=tol)
        assert_array_equal(model.predict(X[:n]), joint.argmax(axis=1)[:n], strict=True)


def test_tiny_probabilities_keep_their_digits(isa):
    model = GaussianMixture.from_parameters([0.5, 0.5, 0], [[0], [36], [0]], [1, 1, 1], "spherical")
    assert_allclose(model.predict_proba([[0]]), [[1, np.exp(-648), 0]], rtol=1e-12)


@each_kind
def test_rows_whose_scores_overflow(isa, dtype, rng, kind):
    X, _ = blobs(rng, 300, 6, 3)
    model, far = GaussianMixture(3, covariance_type=kind, rng=0).fit(X), tolerance(dtype, 1e200, 1e30)
    for n in (1, 3, 300):
        rows = X[:n].astype(dtype)
        rows[0], rows[-1, :2] = far, [np.finfo(dtype).max, np.finfo(dtype).min]
        probabilities, scores = model.predict_proba(rows), model.score_samples(rows)
        assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)
        assert_array_equal(model.predict(rows), probabilities.argmax(axis=1))
        assert scores[0] == scores[-1] == model.score(rows) == -inf
        assert_array_equal(scores[1:-1], model.score_samples(X[:n].astype(dtype))[1:-1])


def test_the_widest_component_takes_a_far_row(isa):
    model = GaussianMixture.from_parameters([0.9, 0.1], [[0, 0], [1, 1]], [1, 2], "spherical")
    assert_array_equal(model.predict_proba([[1e200, 1e200]]), [[0, 1]])


@pytest.mark.parametrize("bad", [nan, inf, -inf])
def test_a_bad_row_raises_or_scores_nan_alone(isa, dtype, rng, bad):
    X = blobs(rng, 700, 5, 2)[0].astype(dtype)
    model, dirty = GaussianMixture(2, rng=0).fit(X), X.copy()
    dirty[[333, -1], 4] = bad
    for method in ("score_samples", "predict_proba", "predict", "score", "fit"):
        with pytest.raises(ValueError, match="row 333, column 4"):
            getattr(model, method)(dirty)
    model.nan_policy = "propagate"
    for method, marker in (("score_samples", nan), ("predict_proba", nan), ("predict", -1)):
        expected = getattr(model, method)(X)
        expected[[333, -1]] = marker
        assert_array_equal(getattr(model, method)(dirty), expected)


@each_kind
@pytest.mark.parametrize("spread_as", ["covariances_", "precisions_", "precisions_cholesky_"])
def test_assigned_attributes_take_effect(rng, kind, spread_as):
    X, _ = blobs(rng, 300, 3, 2)
    theirs = sklearn.mixture.GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    used = GaussianMixture(2, covariance_type=kind, rng=0).fit(2 * X)
    used.score(X)
    for model in (used, GaussianMixture(2, covariance_type=kind)):
        for name in ("weights_", "means_", spread_as):
            setattr(model, name, getattr(theirs, name))
        assert_allclose(model.score_samples(X), theirs.score_samples(X), rtol=1e-12)
    assert used.set_params(covariance_type="diag").bic(X) == pytest.approx(theirs.bic(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": [0.5, 0.6]}, "sum to 1"),
        ({"weights": [1.0]}, r"weights must have shape \(2,\)"),
        ({"means": [0, 1]}, "means must have shape"),
        ({"means": [[0, 0], [nan, 0]]}, r"means\[1, 0\] is nan"),
        ({"covariances": np.eye(2)}, r"shape \(2, 2, 2\)"),
        ({"covariances": [np.eye(2), [[1, 9], [0, 1]]]}, r"covariances\[1\] is not symmetric"),
        ({"covariances": [np.eye(2), np.ones((2, 2))]}, r"covariances\[1\] must be positive definite"),
        ({"covariances": [1, 0], "covariance_type": "spherical"}, r"covariances\[1\] must be positive"),
        ({"covariance_type": "round"}, "covariance_type must be"),
    ],
)
def test_bad_parameters_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture.from_parameters(
            **{"weights": [0.5, 0.5], "means": np.eye(2), "covariances": [np.eye(2)] * 2} | change
        )


@each_kind
def test_draws_follow_the_model(rng, kind):
    model = GaussianMixture(3, covariance_type=kind, rng=0).fit(blobs(rng, 500, 2, 3, spread=8)[0])
    X, labels = model.sample(60_000)
    assert scipy.stats.chisquare(np.bincount(labels), 60_000 * model.weights_).pvalue > 1e-3
    for k in range(3):
        own = model.covariances_ if kind == "tied" else model.covariances_[k]
        expected = own if own.ndim == 2 else own * np.eye(2)
        assert_allclose(np.cov(X[labels == k].T), expected, atol=0.05 * expected.max())
        assert_allclose(X[labels == k].mean(axis=0), model.means_[k], atol=0.05)


def test_a_model_beyond_the_caches_scores_as_scipy_does(isa, dtype, rng):
    means, X = rng.normal(size=(7, 301)), rng.normal(size=(70, 301)).astype(dtype)
    covariances = [random_covariance(rng, 301) for _ in means]
    logs = [scipy.stats.multivariate_normal.logpdf(X, *each) for each in zip(means, covariances, strict=True)]
    scores = GaussianMixture.from_parameters(np.full(7, 1 / 7), means, covariances).score_samples(X)
    assert_allclose(scores, scipy.special.logsumexp(logs, axis=0, b=1 / 7), tolerance(dtype, 1e-13, 2e-5))
