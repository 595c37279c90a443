"""The same answers as hmmlearn's log mode, through the same interface."""

import inspect
import pickle

import hmmlearn.hmm
import numpy as np
import pandas as pd
import pytest
from helpers import layouts
from hidden import KINDS, TYPES, parameters, twins
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

from probkern import hmm
from probkern.exceptions import NotFittedError

each_kind = pytest.mark.parametrize("kind", KINDS)
LENGTHS = [700, 1, 299]


@pytest.mark.parametrize("name", ["GaussianHMM", "GMMHMM", "CategoricalHMM", "MultinomialHMM", "PoissonHMM"])
def test_the_arguments_come_in_the_same_order(name):
    ours, theirs = getattr(hmm, name), getattr(hmmlearn.hmm, name)
    for method in ("__init__", "fit", "score", "score_samples", "predict_proba", "decode", "predict", "sample", "bic"):
        expected = list(inspect.signature(getattr(theirs, method)).parameters)
        assert list(inspect.signature(getattr(ours, method)).parameters)[: len(expected)] == expected


@each_kind
def test_scores_and_states(kind, isa, rng):
    ours, theirs = twins(kind, rng)
    X = ours.sample(1000, rng=rng)[0]
    for method in ("score", "predict_proba", "predict"):
        assert_allclose(getattr(ours, method)(X, LENGTHS), getattr(theirs, method)(X, LENGTHS), rtol=1e-11, atol=1e-10)
    assert_allclose(ours.decode(X)[0], theirs.decode(X)[0], rtol=1e-12)
    assert_array_equal(ours.decode(X, algorithm="map")[1], theirs.decode(X, algorithm="map")[1])
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution())
    uncounted = 2 if kind.startswith("GMM") else 0  # hmmlearn counts the weights of one state only
    assert_allclose(ours.aic(X), theirs.aic(X) + 2 * uncounted)
    assert_allclose(ours.bic(X), theirs.bic(X) + np.log(1000) * uncounted)


def assert_same_fit(ours, theirs, X):
    ours.fit(X, LENGTHS), theirs.fit(X, LENGTHS)
    assert_allclose(ours.monitor_.history, theirs.monitor_.history, rtol=1e-10)
    for name, value in parameters(ours).items():
        expected = getattr(theirs, name)
        if name == "covars_" and expected.shape != value.shape:  # hmmlearn repeats fitted spherical ones
            expected = expected[:: X.shape[1]]
        assert_allclose(value, expected, rtol=1e-7, atol=1e-10, err_msg=name)


@pytest.mark.parametrize("params", ["stmcel", "tm", "smc"])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if not kind.startswith("GMM")])
def test_iterations_from_the_same_start(kind, params, isa, rng):
    settings = {"startprob_prior": 1.5, "transmat_prior": rng.uniform(1, 3, (3, 3))}
    own = {"G": "stmc", "C": "ste", "M": "ste", "P": "stl"}[kind[0]]
    settings["params"] = "".join(letter for letter in own if letter in params)
    if kind.startswith("Gaussian"):
        settings |= {"means_prior": np.array([1, -1]), "means_weight": 2, "covars_prior": 0.5, "covars_weight": 6}
    settings |= {"emissionprob_prior": 2} if kind == "Categorical" else {}
    ours, theirs = twins(kind, rng, n_iter=4, tol=-np.inf, **settings)
    assert_same_fit(ours, theirs, twins(kind, rng)[0].sample(1000, rng=rng)[0])


@pytest.mark.parametrize("params", ["stmw", "stcw"])  # hmmlearn sums a covariance about the old mean
@pytest.mark.parametrize("covariance_type", TYPES)
@pytest.mark.parametrize("has_prior", [False, True])
def test_iterations_of_mixtures(covariance_type, params, has_prior, isa, rng):
    prior = {"weights_prior": 2, "means_prior": 1.0, "means_weight": 3.0, "covars_weight": 4}
    prior["covars_prior"] = np.eye(2) if covariance_type in ("full", "tied") else 2
    ours, theirs = twins(
        f"GMM {covariance_type}", rng, n_iter=4, tol=-np.inf, params=params, **prior if has_prior else {}
    )
    X = ours.sample(1000, rng=rng)[0] + 0.3
    if has_prior:
        return assert_same_fit(ours, theirs, X)
    assert_allclose(ours.fit(X).covars_, theirs.fit(X).covars_, rtol=1e-4, atol=1e-6)  # but for our ridge


def test_variances_are_taken_about_frozen_means(rng):
    """hmmlearn leaves the sums of the rows out when the means are frozen."""
    ours, theirs = twins("Gaussian diag", rng, n_iter=1, tol=0, params="c", covars_prior=0)
    X = ours.sample(1000, rng=rng)[0] + 1
    shares = theirs.predict_proba(X).T
    expected = [np.average((X - mean) ** 2, 0, share) for mean, share in zip(ours.means_, shares, strict=True)]
    assert_allclose(ours.fit(X).covars_.diagonal(axis1=1, axis2=2), expected)


def test_an_explicit_tol_stops_at_the_same_iteration(rng):
    ours, theirs = twins("Categorical", rng, n_iter=500, tol=0.05)
    assert_same_fit(ours, theirs, twins("Categorical", rng)[0].sample(1000, rng=rng)[0])
    assert (ours.monitor_.iter, ours.monitor_.converged) == (theirs.monitor_.iter, True)


@each_kind
def test_draws_are_like_hmmlearns(kind, rng):
    ours, theirs = twins(kind, rng)
    theirs.score(ours.sample(5)[0])
    (X, states), (Y, their_states) = ours.sample(20_000, random_state=0), theirs.sample(1500, random_state=0)
    assert (X.shape[1:], X.dtype, states.dtype) == (Y.shape[1:], Y.dtype, their_states.dtype)
    for k in range(3):
        assert stats.mannwhitneyu(X[states == k], Y[their_states == k]).pvalue.min() > 1e-3
        assert_allclose(
            np.bincount(states[1:][states[:-1] == k]) / (states[:-1] == k).sum(), ours.transmat_[k], atol=0.03
        )
    assert_allclose(ours.score(X) / len(X), ours.score(Y) / len(Y), atol=0.12)
    assert_array_equal(ours.sample(50, 3)[0], ours.sample(50, 3)[0])
    assert ours.sample(5, currstate=2)[1][0] == 2


@pytest.mark.parametrize("covariance_type", TYPES)
def test_covars_reads_as_in_hmmlearn_and_takes_what_it_gave(covariance_type, rng):
    ours, theirs = twins(f"Gaussian {covariance_type}", rng)
    X = ours.sample(50)[0]
    score = theirs.score(X)
    assert_array_equal(ours.covars_, theirs.covars_)
    ours.covars_ = ours.covars_ * 4
    assert ours.score(X) != pytest.approx(score)
    ours.covars_ = ours.covars_ / 4
    assert_allclose(ours.score(X), score)
    with pytest.raises(ValueError, match="covars_"):
        ours.covars_ = -ours.covars_
    if covariance_type != "full":
        with pytest.raises(ValueError, match=f"covariance_type='{covariance_type}'"):
            ours.covars_ = twins("Gaussian full", rng)[0].covars_


@each_kind
def test_any_layout_frame_or_list_is_the_same_data(kind, rng):
    model = twins(kind, rng)[0]
    X = model.sample(1000, rng=rng)[0]
    expected, parts = model.score(X, LENGTHS), np.split(X, np.cumsum(LENGTHS)[:-1])
    for table in (*layouts(X).values(), pd.DataFrame(X), X.tolist()):
        assert model.score(table, pd.Series(LENGTHS)) == expected
    for listed in (parts, [part.tolist() for part in parts], [pd.DataFrame(part).add_prefix("x") for part in parts]):
        assert model.score(listed) == expected
    assert model.predict_proba(X.astype(np.float32)).dtype == np.float32
    assert pickle.loads(pickle.dumps(model)).score(X, LENGTHS) == expected
    assert (model.score(X[:0]), model.predict(X[:0]).shape, model.predict_proba(X[:0]).shape) == (0, (0,), (0, 3))
    with pytest.raises(NotFittedError, match="set startprob_ and transmat_"):
        clone(model).score(X)


def test_bad_input_is_named(rng):
    model, X = twins("Gaussian diag", rng)[0], rng.normal(size=(6, 2))
    for lengths, message in [
        ([3, 4], "the 6 rows in X, but they sum to 7"),
        ([7, -1], r"lengths\[1\] is -1"),
        (6, "one number per sequence"),
    ]:
        for method in (model.score, model.fit):
            with pytest.raises(ValueError, match=message):
                method(X, lengths)
    with pytest.raises(ValueError, match="X has 1 features"):
        model.score(X[:, 0])
    with pytest.raises(ValueError, match="Sequence 1 of X has shape"):
        model.score([X, X[:, :1]])
    frames = [pd.DataFrame(X, columns=list(names)) for names in ("ab", "ba")]
    with pytest.raises(ValueError, match="Sequence 1 of X does not have the columns"):
        model.score(frames)
    with pytest.raises(ValueError, match="read-only"):
        model.transmat_[0, 0] = 1
    model.transmat_ = np.eye(3) * 0.9
    with pytest.raises(ValueError, match=r"transmat_\[0\] must be non-negative and sum to 1"):
        model.score(X)
    with pytest.raises(ValueError, match=r"5 in row 1, column 0.*symbol from 0 to 4"):
        twins("Categorical", rng)[0].score([0, 5])
    with pytest.raises(ValueError, match="too many"):
        hmm.CategoricalHMM(2).fit([0, 10**12])
    with pytest.raises(ValueError, match="Row 0 of X adds up to 5, but n_trials is 7"):
        twins("Multinomial", rng)[0].score(np.ones((2, 5)))


def test_a_refit_may_have_more_symbols():
    model = hmm.CategoricalHMM(1).fit([0, 1])
    assert (model.n_features, model.fit([0, 3]).n_features, clone(model).n_features) == (2, 4, None)


@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_a_sample_follows_parameters_that_were_assigned_since_the_last(covariance_type, rng):
    model = twins(f"Gaussian {covariance_type}", rng, k=3)[0]
    model.sample(5)
    model.transmat_ = [[0, 0, 1], [0, 1, 0], [1, 0, 0]]
    model.means_ = model.means_ + 100
    X, states = model.sample(40_000, currstate=2, rng=rng)
    assert_array_equal(states, [2, 0] * 20_000)
    for state, rows in [(2, X[::2]), (0, X[1::2])]:
        spread = model.covars_[state].max()
        assert_allclose(rows.mean(axis=0), model.means_[state], atol=0.04 * spread**0.5)
        assert_allclose(np.cov(rows.T), model.covars_[state], atol=0.05 * spread)
