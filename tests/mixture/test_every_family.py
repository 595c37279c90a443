"""What every fitted mixture offers."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_bits, tolerance
from hypothesis import given, settings
from hypothesis import strategies as st
from mixtures import FAMILIES, data_for, flat, joint_logs, log_densities, make, parameters, start_at
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from sklearn.base import clone

from probkern.exceptions import ConvergenceWarning

pytestmark = [pytest.mark.parametrize("family", FAMILIES), pytest.mark.filterwarnings("ignore:EM did not converge")]
QUICK = {"n_init": 1, "max_iter": 5}


@pytest.mark.parametrize("missing", [0, 0.3])
def test_scores_are_scipys(family, missing, isa, dtype, rng):
    X = data_for(family, rng, n=77, d=4, missing=missing).astype(dtype)
    model = make(family, 3, **QUICK).fit(data_for(family, rng, d=4))
    if family == "categorical":
        model = make(family, 3, **QUICK, nan_policy="marginalize").fit(X)
    model.nan_policy = "marginalize" if missing else "raise"
    expected, tol = joint_logs(model, X), tolerance(dtype, 1e-10, 3e-4)
    assert model.score_samples(X).dtype == dtype
    assert_allclose(model.score_samples(X), logsumexp(expected, axis=1), rtol=tol, atol=tol)
    assert_allclose(model.predict_proba(X), softmax(expected, axis=1), atol=tol)
    assert_allclose(expected[np.arange(len(X)), model.predict(X)], expected.max(axis=1), atol=tol)
    assert_allclose(model.score(X), logsumexp(expected, axis=1).mean(), rtol=tol)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    d=st.integers(1, 11),
    k=st.integers(1, 5),
    missing=st.sampled_from([0, 0.25]),
    is_weighted=st.booleans(),
    is_labelled=st.booleans(),
    data=st.data(),
)
def test_the_objective_never_falls(family, seed, d, k, missing, is_weighted, is_labelled, data):
    rng = np.random.default_rng(seed)
    X = data_for(family, rng, 400, d, missing=missing)
    extras = {
        "sample_weight": rng.random(400) if is_weighted else None,
        "labels": np.where(rng.random(400) < 0.1, rng.integers(k, size=400), -1) if is_labelled else None,
    }
    model = make(family, k, n_init=1, max_iter=0, tol=0, nan_policy="marginalize", warm_start=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, **extras)
        frozen = data.draw(st.sets(st.sampled_from(model._parameters)))
        model.set_params(max_iter=25, frozen=sorted(frozen)).fit(X, **extras)
    assert np.diff([*model.lower_bounds_, model.lower_bound_]).min() > -1e-9


@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_converged_fit_is_a_maximum_of_scipys_likelihood(family, missing, rng):
    X = data_for(family, rng, 300, 5, 2, missing)
    model = make(family, 2, tol=1e-12, max_iter=20_000, n_init=1, nan_policy="marginalize").fit(X)
    best = log_densities(model, X).mean()
    assert_allclose(model.lower_bound_, best, rtol=1e-11)

    def nudged(name, value, step):
        if isinstance(value, tuple):
            return [nudged("weights", part, step) for part in value]
        noise = np.random.default_rng(1).normal(size=value.shape)
        if value.ndim > 1 and name in ("covariances", "shapes") and family.endswith(("full", "tied")):
            noise = noise + noise.mT
        value = value * np.exp(step * noise * (1 - value if name == "probabilities" else 1))
        return value / value.sum(-1, keepdims=True) if name == "weights" else value

    for name, value in parameters(model).items():
        for step in (-1e-3, 1e-3):
            other = copy.copy(model)
            setattr(other, name + "_", nudged(name, value, step))
            assert other.score(X) < best + 1e-8, name


@pytest.mark.parametrize("missing", [0, 0.2])
def test_integer_weights_give_the_fit_of_repeated_rows(family, missing, rng):
    X, weights = data_for(family, rng, missing=missing), rng.integers(0, 4, 600)
    settings = {"nan_policy": "marginalize", "tol": 0, **QUICK}
    settings |= start_at(make(family, 3, **settings).fit(X))
    weighted = make(family, 3, **settings).fit(X, sample_weight=weights)
    repeated = make(family, 3, **settings).fit(X.repeat(weights, axis=0))
    assert_allclose(flat(weighted), flat(repeated), rtol=1e-6, atol=1e-7)
    assert_allclose(weighted.bic(X, weights), repeated.bic(X.repeat(weights, axis=0)), rtol=1e-7)


@pytest.mark.parametrize("d", [3, 10])
def test_every_instruction_set_and_precision_fits_gappy_rows_alike(family, d, isa, dtype, rng):
    X = data_for(family, rng, 301, d, missing=0.15)
    settings = {"nan_policy": "marginalize", "tol": 0, **QUICK}
    model = make(family, 3, **settings).fit(X.astype(dtype))
    assert_allclose(model.lower_bound_, model.score(X), rtol=tolerance(dtype, 1e-12, 1e-5))
    assert np.diff(model.lower_bounds_).min() > -tolerance(dtype, 1e-10, 1e-5)
    onward = [make(family, 3, **settings | start_at(model)).fit(X.astype(each)) for each in (dtype, np.float64)]
    assert_allclose(flat(onward[0]), flat(onward[1]), rtol=2e-3, atol=2e-3)


def test_frozen_parameters_stay_bit_for_bit(family, rng):
    X = data_for(family, rng)
    first = make(family, 3, **QUICK).fit(X[:100])
    for name in parameters(first):
        model = make(family, 3, **QUICK, **start_at(first), frozen=name).fit(X)
        model.partial_fit(X)
        for other, fitted in parameters(model).items():
            same = all(map(np.array_equal, fitted, parameters(first)[other], strict=True))
            assert same == (other == name)
        assert model.bic(X) < clone(model).set_params(frozen=(), max_iter=0, **start_at(model)).fit(X).bic(X)


def test_single_components_can_be_frozen(family, rng):
    X = data_for(family, rng)
    first = make(family, 3, **QUICK).fit(X[:100])
    place = first._parameters[1]
    model = make(family, 3, **QUICK, **start_at(first), frozen={"weights": [0], place: 1}).fit(X)
    assert_array_equal(model.weights_ == first.weights_, [True, False, False])
    assert_allclose(model.weights_.sum(), 1)
    old, new = (np.hstack(p) if family == "categorical" else p for p in (parameters(m)[place] for m in (first, model)))
    assert_array_equal((old == new).all(axis=1), [False, True, False])


def test_frozen_needs_a_known_name_and_a_value(family, rng):
    X = data_for(family, rng)
    with pytest.raises(ValueError, match="Each name in frozen must be 'weights'"):
        make(family, 2, frozen="mean").fit(X)
    with pytest.raises(ValueError, match="Pass weights_init"):
        make(family, 2, frozen="weights").fit(X)
    with pytest.raises(ValueError, match="components below 2"):
        make(family, 2, frozen={"weights": [2]}).fit(X)


def test_a_few_labels_name_the_components(family, rng):
    X = data_for(family, rng, 20_000, 12)
    free = make(family, 3).fit(X)
    shares, order = free.predict_proba(X), np.array([2, 0, 1])
    labels = np.full(len(X), np.nan)
    for k in (0, 1):
        labels[np.flatnonzero(shares[:, k] > 0.99)[:5]] = order[k]
    model = make(family, 3).fit(X, labels=labels)
    assert (model.predict(X) == order[free.predict(X)]).mean() > 0.99


def test_the_bound_counts_a_labelled_row_under_its_own_component(family, rng):
    X, labels = data_for(family, rng, 200), rng.integers(-1, 3, 200)
    model = make(family, 3, **QUICK).fit(X, labels=labels)
    logs = joint_logs(model, X)
    assert_allclose(model.lower_bound_, np.where(labels < 0, logsumexp(logs, 1), logs[range(200), labels]).mean())
    for bad, message in [(labels[1:], "labels has shape"), (labels + 1, "labels go up to 3"), (labels / 2, "number a")]:
        for method in (model.fit, model.partial_fit):
            with pytest.raises(ValueError, match=message):
                method(X, labels=bad)


def test_bic_finds_the_number_of_components(family, rng):
    truth = make(family, 3).fit(data_for(family, rng, 3000, 9))
    X = truth.sample(1500)[0]
    model = make(family, range(2, 5), tol=1e-4).fit(X)
    assert (model.n_components_, list(model.bics_)) == (3, [2, 3, 4])
    assert_allclose(model.bics_[3], model.bic(X))
    assert list(make(family, "auto", tol=1e-3).fit(X).bics_) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("missing", [0, 0.1])
def test_batches_come_near_the_whole_fit(family, missing, rng):
    X = data_for(family, rng, 20_000, 8, missing=missing)
    whole = make(family, 3, nan_policy="marginalize").fit(X)
    model = make(family, 3, nan_policy="marginalize").partial_fit(X[:300])
    assert whole.lower_bound_ - model.score(X) > 0.02
    for batch in np.array_split(X[300:], 60):
        model.partial_fit(batch)
    assert abs(whole.lower_bound_ - model.score(X)) < 0.01
    assert model.n_samples_seen_ == len(X)
    assert np.isfinite(model.partial_fit(X[:1]).partial_fit(X[:0]).score(X))


def test_a_failed_batch_leaves_the_model_whole(family, rng):
    X = data_for(family, rng)
    model = make(family, 2, **QUICK).fit(X)
    before = flat(model)
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in row 7, column 2"):
        model.partial_fit(X)
    assert_array_equal(flat(model), before)


def test_each_policy_on_bad_cells(family, rng):
    X = data_for(family, rng)
    model = make(family, 2, **QUICK).fit(X)
    X[3, 1], X[5] = np.nan, np.nan
    for call in (model.score_samples, model.predict, model.predict_proba, model.score, clone(model).fit):
        with pytest.raises(ValueError, match="NaN in row 3, column 1"):
            call(X)
    model.set_params(nan_policy="marginalize")
    assert_allclose(model.predict_proba(X)[5], model.weights_)
    assert abs(model.score_samples(X)[5]) < 1e-12
    X[9, 0] = np.inf
    for call in (model.score_samples, clone(model).fit):
        with pytest.raises(ValueError, match="infinity in row 9, column 0"):
            call(X)
    model.set_params(nan_policy="propagate")
    assert_array_equal(np.flatnonzero(np.isnan(model.score_samples(X))), [3, 5, 9])
    assert_array_equal(np.flatnonzero(model.predict(X) < 0), [3, 5, 9])
    assert clone(model).fit(X).n_samples_seen_ == len(X) - 3
    X[:, 0] = np.nan
    with pytest.raises(ValueError, match="no value in column 0"):
        make(family, 2, nan_policy="marginalize").fit(X)


def test_threads_do_not_change_the_bits(family, rng, on_thread_counts):
    X = data_for(family, rng, 30_000, missing=0.05)

    def fit():
        model = make(family, 3, **QUICK, nan_policy="marginalize").fit(X)
        return flat(model), model.score_samples(X)

    assert_same_bits(on_thread_counts(fit))


def test_frames_pickles_and_draws(family, rng):
    frame = pd.DataFrame(data_for(family, rng, 2000), columns=list("abcdef"))
    model = pickle.loads(pickle.dumps(make(family, 3).fit(frame)))
    assert_allclose(model.score(frame), model.lower_bound_)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("bacdef")])
    draws, components = model.sample(20_000)
    draws = pd.DataFrame(draws, columns=frame.columns)
    assert_allclose(np.bincount(components) / 20_000, model.weights_, atol=0.015)
    assert 0 <= copy.copy(model).set_params(warm_start=True).fit(draws).lower_bound_ - model.score(draws) < 0.005


@pytest.mark.filterwarnings("ignore:No rows belong")
def test_a_label_may_first_come_in_a_later_batch(family, rng):
    X = data_for(family, rng, n=300)
    model = make(family, 3, learning_decay=1).partial_fit(X[:200], labels=np.arange(200) % 2)
    model.partial_fit(X[200:], labels=np.full(100, 2))
    assert_allclose(model.weights_, 1 / 3)


@pytest.mark.filterwarnings("ignore:No rows belong")
def test_the_label_of_a_row_without_weight_does_not_count(family, rng):
    X, labels = data_for(family, rng, n=60, d=8), np.arange(60) % 3
    model = make(family, 3).fit(X, sample_weight=labels < 2, labels=labels)
    model.partial_fit(X, sample_weight=labels < 2, labels=labels)
    assert_allclose(model.weights_, [0.5, 0.5, 0])


def test_bic_does_not_choose_by_weights_that_sum_to_one(family, rng):
    with pytest.raises(ValueError, match="sample_weight sums to 1,"):
        make(family, [1, 2]).fit(data_for(family, rng, n=50), sample_weight=1 / 50)
