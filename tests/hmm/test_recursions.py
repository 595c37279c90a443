"""The recursions, on log likelihoods that are given."""

import copy
import pickle

import numpy as np
import pytest
from helpers import assert_same_bits, run_python
from hidden import every_path, in_log_space, log, precomputed, unit_gaussians
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp, softmax

from probkern import hmm

LEFT_TO_RIGHT = [1, 0], [[0.99, 0.01], [0, 1]]


def random_chain(rng, k, shape):
    allowed = {
        "dense": np.ones((k, k)),
        "band": np.eye(k) + np.eye(k, k, 1),
        "triangle": np.triu(np.ones((k, k))),
        "ring": np.eye(k) + np.roll(np.eye(k), 1, axis=1),
        "scattered": np.eye(k) + (rng.random((k, k)) < 0.2),
        "faint": np.eye(k) + 10.0 ** -rng.integers(0, 320, (k, k)),
    }[shape]
    transitions = allowed * rng.uniform(0.1, 1, (k, k))
    start = rng.dirichlet(np.ones(k)) if shape in ("dense", "faint") else np.eye(k)[0]
    return start, transitions / transitions.sum(axis=1, keepdims=True)


SHAPES = ["dense", "band", "triangle", "ring", "scattered", "faint"]


@given(
    seed=st.integers(0, 10**6),
    k=st.integers(1, 4),
    n=st.integers(1, 6),
    shape=st.sampled_from(SHAPES),
    spread=st.sampled_from([1, 100, 5000]),
)
@settings(max_examples=200)
def test_short_sequences_agree_with_brute_force(seed, k, n, shape, spread):
    rng = np.random.default_rng(seed)
    chain, logs = random_chain(rng, k, shape), rng.normal(size=(n, k)) * spread
    logs[rng.random((n, k)) < 0.1] = -np.inf
    model, (paths, joint) = precomputed(*chain), every_path(*chain, logs)
    assert_allclose(model.score(logs), logsumexp(joint), rtol=1e-12, atol=1e-12)
    if joint.max() == -np.inf:
        first = next(t for t in range(n) if every_path(*chain, logs[: t + 1])[1].max() == -np.inf)
        for method in (model.predict, model.predict_proba, model.filter, model.sample_posterior, model.fit):
            with pytest.raises(ValueError, match=f"Step {first} of sequence 0"):
                method(logs)
        return
    posteriors = np.einsum("p,ptk->tk", softmax(joint), np.eye(k)[paths])
    assert_allclose(model.predict_proba(logs), posteriors, atol=1e-10)
    assert_allclose(model.filter(logs)[-1], posteriors[-1], atol=1e-10)
    for algorithm, expected in [("viterbi", paths[joint.argmax()]), ("map", posteriors.argmax(axis=1))]:
        best, path = model.decode(logs, algorithm=algorithm)
        assert_array_equal(path, expected)
        assert_allclose(best, joint[(paths == path).all(axis=1)][0], rtol=1e-12, atol=1e-12)


@pytest.fixture(scope="module")
def textbook():
    answers = {}

    def answer(k, shape):
        if (k, shape) not in answers:
            rng = np.random.default_rng(k)
            chain = random_chain(rng, k, shape)
            logs = rng.normal(size=(330, k)) * np.repeat([1, 30, 0.1, 2000, 3, 1], 55)[:, None] - 7
            answers[k, shape] = chain, logs, in_log_space(*chain, logs)
        return answers[k, shape]

    return answer


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 7, 8, 9, 12, 17, 33, 42])
def test_long_sequences_agree_with_log_space(k, shape, isa, textbook):
    chain, logs, (total, filtered, posteriors, counts) = textbook(k, shape)
    model = precomputed(*chain, n_iter=1, tol=0)
    assert_allclose(model.score(logs), total, rtol=1e-13)
    assert_allclose(model.predict_proba(logs), posteriors, atol=1e-9)
    assert_allclose(model.filter(logs), np.exp(filtered), atol=1e-9)
    assert_allclose(model.filter(logs, log=True), filtered, rtol=1e-10, atol=1e-9)
    best, delta, moves = model.decode(logs), log(chain[0]) + logs[0], log(chain[1])
    for row in logs[1:]:
        delta = (delta[:, None] + moves).max(axis=0) + row
    path = best[1]
    own = log(chain[0])[path[0]] + moves[path[:-1], path[1:]].sum() + logs[range(len(logs)), path].sum()
    assert_allclose([best[0], own], delta.max(), rtol=1e-13)
    totals = counts.sum(axis=1, keepdims=True)
    assert_allclose(model.fit(logs).transmat_ * totals, counts, atol=1e-8)
    assert_allclose(model.startprob_, posteriors[0], atol=1e-9)


@pytest.mark.parametrize(
    ("chain", "data", "expected"),
    [
        (LEFT_TO_RIGHT, [3] * 200 + [0] * 400, -1457.383158),
        (([0.5, 0.5], np.eye(2)), [0] * 200 + [3] * 400, -1452.056267),
        (([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]]), [0, 3, 50, 0], -1113.378785),
    ],
)
@pytest.mark.parametrize("implementation", ["log", "scaling"])
def test_no_state_is_lost(chain, data, expected, implementation, isa):
    assert_allclose(unit_gaussians(*chain, implementation=implementation).score(data), expected, atol=1e-6)


@pytest.mark.parametrize("shape", ["dense", "band"])
@pytest.mark.parametrize("k", [3, 11])
def test_many_sequences_are_each_on_their_own(k, shape, rng, on_thread_counts):
    lengths = np.append(rng.integers(0, 40, 1500), [3000, 0])
    model, logs = precomputed(*random_chain(rng, k, shape), n_iter=2, tol=0), rng.normal(size=(lengths.sum(), k)) * 20
    parts = np.split(logs, lengths.cumsum()[:-1])
    assert_allclose(model.score_sequences(logs, lengths), [model.score(part) for part in parts], rtol=1e-12)
    for method in (model.predict_proba, model.predict, model.filter):
        assert_allclose(method(logs, lengths), np.concatenate([method(part) for part in parts]), atol=1e-10)
        assert_array_equal(method(parts), method(logs, lengths))

    def everything():
        return *model.score_samples(parts), *model.decode(parts), copy.copy(model).fit(parts).transmat_

    assert_same_bits(on_thread_counts(everything))


@pytest.mark.parametrize("carry", [lambda row: row, lambda row: pickle.loads(pickle.dumps(row))])
def test_a_stream_loses_no_state_between_calls(carry, dtype):
    model, X = unit_gaussians(*LEFT_TO_RIGHT), np.array([3] * 200 + [0] * 400, dtype)
    whole, last, last_logs = model.filter(X), None, None
    assert whole[199, 0] == 0
    assert whole[-1, 0] > 0.99
    for start in range(0, 600, 50):
        part = model.filter(X[start : start + 50], previous=last)
        logs = model.filter(X[start : start + 50], previous=last_logs, log=True)
        last, last_logs = carry(part[-1].copy()), logs[-1].tolist()
        assert_allclose(part, whole[start : start + 50], atol=1e-7)
        assert_allclose(np.exp(logs), part, atol=1e-7)


def test_several_streams_go_on_at_once():
    model, X = unit_gaussians(*LEFT_TO_RIGHT), np.array([[3] * 200 + [0] * 400, [0] * 600], float)[..., None]
    last = model.filter(X[:, :200])[[199, 399]]
    assert_allclose(
        model.filter(X[:, 200:], previous=last).reshape(2, -1, 2), model.filter(X).reshape(2, -1, 2)[:, 200:]
    )
    with pytest.raises(ValueError, match="previous must be the last filtered row"):
        model.filter(X, previous=model.filter(X))


def test_a_forecast_is_the_filter_of_missing_steps(rng):
    model, logs = precomputed(*random_chain(rng, 4, "ring"), nan_policy="marginalize"), rng.normal(size=(9, 4))
    expected = model.filter(np.vstack([logs, np.full((5, 4), np.nan)]))[9:]
    assert_allclose(model.forecast(logs, 5), expected)
    assert_allclose(model.forecast(logs, 5, [9, 0]), [expected, model.filter(np.zeros((5, 4)))])


@pytest.mark.parametrize("offset", [0, 1000])
def test_drawn_paths_follow_the_posterior(offset, rng):
    chain, logs = random_chain(rng, 3, "triangle"), rng.normal(size=(4, 3))
    logs[1:3, 0] += -offset, offset  # state 0 underflows, and comes back
    paths, joint = every_path(*chain, logs)
    draws = precomputed(*chain).sample_posterior([logs, logs], n_draws=5000, rng=0).reshape(-1, 4)
    counts, expected = np.bincount(draws @ [27, 9, 3, 1], minlength=len(paths)), softmax(joint) * len(draws)
    assert counts[expected < 1e-9].sum() == 0
    assert stats.chisquare(counts[expected > 1e-9], expected[expected > 1e-9]).pvalue > 1e-3


def test_a_symbol_that_no_state_emits():
    model = hmm.CategoricalHMM(2)
    model.startprob_, model.transmat_, model.emissionprob_ = [0.5, 0.5], np.full((2, 2), 0.5), [[0.5, 0.5, 0]] * 2
    X = [[0, 1], [0, 1, 2, 0]]
    assert_allclose(model.score_sequences(X), [np.log(0.25), -np.inf])
    with pytest.raises(ValueError, match=r"Step 2 of sequence 1 \(row 4 of X\)"):
        model.decode(X)
    assert_array_equal(model.set_params(nan_policy="propagate").predict(X)[2:], -1)


def test_a_row_that_overflows_still_has_a_posterior():
    model = unit_gaussians([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]])
    model.covars_ = [[1], [2]]
    total, posteriors = model.score_samples([0, 1e200, 0])
    assert total == -np.inf
    assert_allclose(posteriors[1], [0, 1])
    assert_allclose(posteriors.sum(axis=1), 1)
    assert model.predict([0, 1e200, 0])[1] == 1


def test_bad_log_likelihoods_are_named(rng):
    model, logs = precomputed(*random_chain(rng, 3, "dense")), rng.normal(size=(100, 3))
    for value in (np.nan, np.inf):
        logs[70, 2] = value
        with pytest.raises(ValueError, match=f"{value} in row 70, column 2"):
            model.score(logs)


def test_score_needs_no_memory_per_step_and_can_be_interrupted():
    code = """
        import resource, signal, numpy as np
        from probkern import hmm
        model = hmm.GaussianHMM(16)
        model.startprob_, model.transmat_ = np.full(16, 1 / 16), np.full((16, 16), 1 / 16)
        model.means_, model.covars_ = np.arange(16.0)[:, None], np.ones((16, 1))
        model.score([0.0])
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        model.score(np.broadcast_to(1.0, (10**7, 1)))
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 4000)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            model.score(np.broadcast_to(1.0, (10**12, 1)))
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_python(code) == "True\nstopped"
