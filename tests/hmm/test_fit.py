"""Fits under the defaults, published figures, and what hmmlearn lacks."""

import copy
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hidden import KINDS, parameters, precomputed, twins, unit_gaussians
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import probkern
from probkern import hmm
from probkern.exceptions import ConvergenceWarning

each_kind = pytest.mark.parametrize("kind", KINDS)


def fresh(model, **params):
    return type(model)(**model.get_params() | {"init_params": "stmcwel", "rng": 0} | params)


def assert_same_parameters(one, other, **tolerances):
    for name, value in parameters(one).items():
        assert_allclose(value, getattr(other, name), err_msg=name, **tolerances)


@pytest.mark.parametrize(("k", "published"), [(2, -341.8787), (3, -328.5275)])
def test_earthquakes(table, k, published):
    X = table("earthquakes.csv")[:, 1:]
    models = [hmm.PoissonHMM(k, random_state=seed).fit(X) for seed in range(10)]
    assert_allclose([model.score(X) for model in models], published, atol=1e-4)
    if k == 3:
        assert_allclose(np.sort(models[0].lambdas_.ravel()), [13.134, 19.713, 29.710], atol=2e-3)


def test_fedfunds(table):
    rates, smoothed = table("fedfunds.csv").T
    transitions = [[0.9820939, 1 - 0.9820939], [0.0503587, 1 - 0.0503587]]
    model = unit_gaussians([1, 0], transitions, [3.70877, 9.556793])
    model.covars_, model.startprob_ = [[2.107562**2]] * 2, model.get_stationary_distribution()
    total, posteriors = model.score_samples(rates)
    assert_allclose(total, -508.63592, atol=1e-4)
    assert_allclose(posteriors[:, 0], smoothed, atol=1e-5)


def test_phage_lambda(table):
    text = Path(os.environ["PROBKERN_TEST_DATA"], "tables/phage_lambda.fa").read_text()
    X = np.array(["ACGT".index(base) for base in "".join(text.splitlines()[1:])])
    model = hmm.CategoricalHMM(2, init_params="")
    model.startprob_, model.transmat_ = [0.5, 0.5], [[0.999, 0.001], [0.001, 0.999]]
    model.emissionprob_ = [[0.3, 0.2, 0.2, 0.3], [0.2, 0.3, 0.3, 0.2]]
    assert_allclose(model.score(X), -66925.277634, atol=1e-6)
    assert_allclose(model.fit(X).score(X), -66678.0713, atol=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e9, 0), (1, 1e4)])
@pytest.mark.parametrize("covariance_type", ["diag", "full"])
def test_regimes_of_volatility_at_any_scale(scale, offset, covariance_type, rng):
    returns = rng.normal(size=1000) * np.tile(np.repeat([0.005, 0.02], 250), 2)
    for seed in range(3):
        model = hmm.GaussianHMM(2, covariance_type, rng=seed).fit(returns * scale + offset)
        assert_allclose(np.sort(model.covars_.ravel() ** 0.5) / scale, [0.005, 0.02], rtol=0.07)
        assert np.diff(model.monitor_.history).min() > -1e-6
        assert model.monitor_.converged


def test_an_outlier_as_the_last_value(rng):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = hmm.GaussianHMM(2, rng=0).fit(np.append(rng.normal(size=50), 1000))
    assert_allclose(model.transmat_.sum(axis=1), 1)
    assert all(np.isfinite(value).all() for value in parameters(model).values())


@each_kind
@pytest.mark.parametrize("n", [3000, 40_000])
def test_the_default_fit_beats_the_truth(kind, n, rng):
    truth = twins(kind, rng, d=4)[0]
    truth.transmat_ = 0.2 * truth.transmat_ + 0.8 * np.eye(3)
    X = truth.sample(n, rng=rng)[0]
    assert fresh(truth).fit(X).score(X) > truth.score(X)


@each_kind
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), k=st.integers(1, 4), missing=st.sampled_from([0, 0.2]), data=st.data())
def test_the_likelihood_never_falls(kind, seed, k, missing, data):
    rng = np.random.default_rng(seed)
    model = twins(kind, rng, k)[0]
    X = model.sample(600, rng=rng)[0].astype(float) + (kind[0] == "G") * 0.5
    X[rng.random(600 if kind == "Multinomial" else X.shape) < missing] = np.nan
    letters = "".join(data.draw(st.sets(st.sampled_from("stmcwel"))))
    before = parameters(model)
    model.set_params(params=letters, n_iter=15, tol=-np.inf, nan_policy="marginalize")
    model.fit(X, [100, 500], sample_weight=(weights := rng.random(2) + 0.1))
    assert np.diff([*model.monitor_.history, model.score(X, [100, 500], sample_weight=weights)]).min() > -1e-7
    for name, value in before.items():
        assert name[0] in letters or np.array_equal(value, getattr(model, name))


def test_zeros_stay_zero_even_under_a_prior(rng):
    truth = unit_gaussians([1, 0, 0], [[0.95, 0.05, 0], [0, 0.95, 0.05], [0, 0, 1]], [4, 0, 2])
    X = [truth.sample(n, rng=rng)[0] for n in rng.integers(50, 150, 400)]
    model = hmm.GaussianHMM(3, init_params="mc", transmat_prior=2, startprob_prior=2, rng=0)
    model.startprob_, model.transmat_ = [1, 0, 0], [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    assert_array_equal(model.fit(X).transmat_ > 0, truth.transmat_ > 0)
    assert_same_parameters(model, truth, atol=0.06)


def test_the_iteration_limit_is_not_convergence(rng, capsys):
    X = twins("Poisson", rng)[0].sample(500, rng=rng)[0]
    with pytest.warns(ConvergenceWarning, match="n_iter=2"):
        model = hmm.PoissonHMM(3, n_iter=2, n_init=1, verbose=True, rng=0).fit(X)
    assert (model.monitor_.converged, model.monitor_.iter, len(capsys.readouterr().err.splitlines())) == (False, 2, 2)


@each_kind
def test_integer_weights_are_repeated_sequences(kind, rng):
    model = twins(kind, rng, n_iter=3, tol=0, transmat_prior=3)[0]
    X, weights = [model.sample(n, rng=rng)[0] for n in (80, 50, 120, 60)], [3, 0, 8, 1]
    repeated = [x for x, weight in zip(X, weights, strict=True) for _ in range(weight)]
    assert_allclose(model.bic(X, sample_weight=weights), model.bic(repeated))
    weighted = copy.copy(model).fit(X, sample_weight=weights)
    assert_same_parameters(weighted, model.fit(repeated), rtol=1e-5, atol=1e-6)
    assert_allclose(weighted.monitor_.history, model.monitor_.history)


def test_known_states_give_the_counts(rng):
    X, states = twins("Gaussian full", rng)[0].sample(2000, rng=rng)
    model = hmm.GaussianHMM(3, "full").fit([X[:900], X[900:]], states=[states[:900], states[900:]])
    counts = np.zeros((3, 3))
    np.add.at(counts, (np.delete(states[:-1], 899), np.delete(states[1:], 899)), 1)
    assert_allclose(model.transmat_, counts / counts.sum(axis=1, keepdims=True))
    assert_allclose(model.startprob_, np.bincount(states[[0, 900]], minlength=3) / 2)
    assert_allclose(model.means_, [X[states == k].mean(axis=0) for k in range(3)])
    assert_allclose(model.covars_, [np.cov(X[states == k].T, bias=True) for k in range(3)], rtol=1e-6)


@pytest.mark.parametrize("kind", ["Gaussian diag", "GMM diag", "Poisson", "Multinomial", "Categorical"])
def test_a_few_known_states_name_the_rest(kind, rng):
    truth = twins(kind, rng, d=4)[0]
    truth.transmat_ = 0.1 * truth.transmat_ + 0.9 * np.eye(3)
    X, states = truth.sample(4000, rng=rng)
    model = fresh(truth).fit(X, states=np.where(np.arange(4000) % 50 == 0, states, -1))
    assert (model.predict(X) == truth.predict(X)).mean() > 0.93


def test_missing_cells_are_integrated_out(rng):
    model = twins("Gaussian full", rng)[0].set_params(nan_policy="marginalize")
    X = model.sample(40, rng=rng)[0]
    X[5, 0] = X[9] = np.nan
    logs = np.column_stack(
        [stats.multivariate_normal(*p).logpdf(X) for p in zip(model.means_, model.covars_, strict=True)]
    )
    logs[5], logs[9] = stats.norm.logpdf(X[5, 1], model.means_[:, 1], model.covars_[:, 1, 1] ** 0.5), 0
    assert_allclose(model.score(X), precomputed(model.startprob_, model.transmat_).score(logs))


@each_kind
def test_a_bad_row_raises_or_spoils_only_its_sequence(kind, rng):
    model = twins(kind, rng, n_iter=2, tol=0)[0]
    X, lengths = model.sample(900, rng=rng)[0].astype(float), [400, 100, 400]
    before, clean = parameters(model), np.delete(X, np.s_[400:500], axis=0)
    X[450, 0] = np.nan
    for method in (model.score, model.predict, model.predict_proba, model.fit):
        with pytest.raises(ValueError, match="NaN in row 450, column 0"):
            method(X, lengths)
    assert all(getattr(model, name).tobytes() == value.tobytes() for name, value in before.items())
    model.set_params(nan_policy="propagate")
    assert_array_equal(np.isnan(model.score_sequences(X, lengths)), [False, True, False])
    assert_array_equal(np.isnan(model.predict_proba(X, lengths)).all(axis=1), np.repeat([False, True, False], lengths))
    assert_array_equal(model.predict(X, lengths) < 0, np.repeat([False, True, False], lengths))
    assert_same_parameters(copy.copy(model).fit(X, lengths), model.fit(clean, [400, 400]), atol=1e-9)


def test_a_symbol_that_the_sample_lacks(rng):
    X = twins("Categorical", rng)[0].sample(200_000, rng=rng)[0]
    X[700] = 9
    assert np.isfinite(hmm.CategoricalHMM(2, rng=0, tol=1).fit(X).score(X))


def test_more_starts_are_never_worse(rng):
    X = twins("Poisson", rng, k=6)[0].sample(400, rng=rng)[0]
    scores = [hmm.PoissonHMM(5, n_init=n, rng=0, tol=1e-3).fit(X).score(X) for n in (1, 3, 10)]
    assert scores[0] <= scores[1] <= scores[2] > scores[0]


def regimes(means):
    k = len(means)
    return unit_gaussians(np.full(k, 1 / k), 0.96 * np.eye(k) + 0.04 / k, means)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_known_states_name_the_rest_of_a_long_sequence(seed):
    X, states = regimes([0, 5, 10, 15]).sample(100_000, rng=0)
    known = np.full(len(X), -1)
    for state in range(4):
        known[600 + np.flatnonzero(states[600:] == state)[:5]] = state
    assert_allclose(hmm.GaussianHMM(4, rng=seed).fit(X, states=known).means_.ravel(), [0, 5, 10, 15], atol=0.1)


def test_kinds_of_sequence_that_take_turns(rng):
    X = regimes([0, 5]).sample(70_000, rng=rng)[0].reshape(700, 100, 1)
    X[1::2] += 20
    assert_allclose(np.sort(hmm.GaussianHMM(4, rng=0).fit(X).means_.ravel()), [0, 5, 20, 25], atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_the_sample_lacks(seed, rng):
    X = np.column_stack([rng.poisson(np.repeat([2, 20], 30_000)), np.full(60_000, np.nan)])
    X[600:700, 1] = X[-100:, 1] = 3
    model = hmm.PoissonHMM(2, nan_policy="marginalize", rng=seed).fit(X)
    assert_allclose(np.sort(model.lambdas_, axis=0), [[2, 3], [20, 3]], rtol=0.02)


def test_errors_name_rows_of_the_data_and_not_of_the_sample():
    X = np.ones((60_000, 2))
    X[30_000:] = -1
    with pytest.raises(ValueError, match="row 30000,"):
        hmm.MultinomialHMM(2, rng=0).fit(X)


def test_one_collapsed_start_does_not_end_the_fit(rng):
    X = twins("Gaussian full", rng)[0].sample(100, rng=rng)[0]
    for seed in range(10):
        assert np.isfinite(hmm.GaussianHMM(4, "full", covars_prior=0, tol=1e-2, rng=seed).fit(X).score(X))


@pytest.mark.parametrize("k", [2, 3, 4])
def test_the_default_fit_finds_a_cycle(k, rng):
    truth = twins("Categorical", rng, k)[0]
    truth.transmat_ = 0.9 * np.roll(np.eye(k), 1, axis=1) + 0.1 / k
    X = truth.sample(2000, rng=rng)[0]
    for seed in range(3):
        assert fresh(truth, rng=seed, tol=1e-3).fit(X).score(X) > truth.score(X)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_log_likelihood_of_minus_infinity_is_no_bad_value(bad, rng):
    X = rng.normal(size=(300, 2))
    X[5, 0] = -np.inf
    model = precomputed([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], n_iter=3, tol=0)
    expected = copy.copy(model).fit(X[:200], [100, 100])
    assert_same_parameters(copy.copy(model).fit(X, [100] * 3, sample_weight=[1, 1, 0]), expected)
    X[250, 1] = bad
    assert_same_parameters(model.set_params(nan_policy="propagate").fit(X, [100] * 3), expected)


def test_a_collapse_under_a_prior_names_the_prior(rng):
    with pytest.raises(ValueError, match=r"not positive definite.* leave covars_prior"):
        hmm.GaussianHMM(2, covars_prior=0, rng=0).fit(np.ones(50))


def test_other_forms_of_sequences_and_their_states(rng):
    X, states = twins("Poisson", rng)[0].sample(300, rng=rng)
    expected = hmm.PoissonHMM(3, rng=0).fit(X, [100] * 3, states=states)
    boxed = np.fromiter(np.split(X, 3), object)
    for sequences, known in [(X.reshape(3, 100, 2), states.reshape(3, 100)), (boxed, states[:, None])]:
        assert_same_parameters(hmm.PoissonHMM(3, rng=0).fit(sequences, states=known), expected)


def test_the_names_of_a_frame_after_an_array_are_checked(rng):
    frame = pd.DataFrame(rng.poisson(3, (50, 2)), columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        hmm.PoissonHMM().fit(frame).score([frame.to_numpy(), frame[["b", "a"]]])


@pytest.mark.filterwarnings("ignore::probkern.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "options", "per_state"),
    [("GaussianHMM", {}, 2), ("GMMHMM", {"n_mix": np.int8(7)}, 20), ("PoissonHMM", {}, 1), ("CategoricalHMM", {}, 199)],
)
def test_n_components_may_be_a_narrow_integer(rng, name, options, per_state):
    X = rng.permutation(400)[:, None] % 200
    model = getattr(hmm, name)(np.int8(20), n_iter=1, rng=0, **options).fit(X)
    assert model.aic(X) / 2 + model.score(X) == pytest.approx(19 + 20 * 19 + 20 * per_state)
    assert len(model.sample(50)[0]) == 50


@pytest.mark.parametrize(("was", "now"), [("diag", "tied"), ("tied", "diag")])
@pytest.mark.parametrize("name", ["Gaussian", "GMM"])
def test_square_covariances_are_not_read_as_another_type(rng, tmp_path, name, was, now):
    model, _ = twins(f"{name} {was}", rng, k=2, d=2, n_iter=2)
    model.covars_ = np.broadcast_to([[2, 1], [1, 2]], (2, 2) if name == "Gaussian" else (2, 2, 2))
    X = rng.normal(size=(200, 2))
    before = model.score(X)
    probkern.save(model, tmp_path / "model")
    for each in (model, probkern.load(tmp_path / "model")):
        with pytest.raises(ValueError, match=f"set for covariance_type='{was}'"):
            each.set_params(covariance_type=now).score(X)
        assert each.set_params(covariance_type=was).score(X) == before
    assert np.isfinite(model.set_params(covariance_type=now, init_params="stmcw", tol=1e9).fit(X).score(X))
