"""Chains with enough states for the blocked solver and the shortcuts of the searches, beside SciPy and LAPACK."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph

from probkern.markov import MarkovChain


def random_matrix(rng, n, density):
    weights = rng.exponential(size=(n, n)) * (rng.random((n, n)) < density)
    empty = np.flatnonzero(~weights.any(axis=1))
    weights[empty, empty] = 1
    return weights / weights.sum(axis=1, keepdims=True)


@given(st.integers(0, 2**32), st.integers(1, 40), st.sampled_from([0.02, 0.06, 0.15, 0.9]), st.integers(0, 3))
def test_classes_are_scipys(seed, n, density, n_absorbing):
    rng = np.random.default_rng(seed)
    P = random_matrix(rng, n, density)
    ends = rng.integers(n, size=n_absorbing)
    P[ends] = np.eye(n)[ends]
    chain, class_of = MarkovChain(P), csgraph.connected_components(P > 0, connection="strong")[1]
    classes = sorted(tuple(np.flatnonzero(class_of == c)) for c in set(class_of))
    assert chain.communicating_classes() == classes
    assert chain.recurrent_classes() == [each for each in classes if not np.delete(P[list(each)], each, 1).any()]


@pytest.mark.parametrize("n", [8, 9, 16, 17, 33, 100, 257])
@pytest.mark.parametrize("density", [0.3, 1])
def test_solutions_are_lapacks(isa, rng, n, density):
    P = 0.9 * random_matrix(rng, n, density) + 0.1 * np.roll(np.eye(n), 1, axis=1)
    shares = MarkovChain(P).stationary_distribution()
    assert_allclose(shares @ P, shares, 1e-13)
    assert shares.sum() == pytest.approx(1, abs=1e-14)

    ends = np.sort(rng.choice(n, 3, replace=False))
    P[ends] = np.eye(n)[ends]
    chain, inside = MarkovChain(P), np.delete(np.arange(n), ends)
    visits = np.linalg.inv(np.eye(n - 3) - P[np.ix_(inside, inside)])
    assert_allclose(chain.absorption_times()[inside], visits.sum(axis=1), 1e-11)
    assert_allclose(chain.absorption_probabilities()[inside], visits @ P[np.ix_(inside, ends)], 1e-11, 1e-15)
    assert_allclose(chain.hitting_probabilities(ends[1])[inside], visits @ P[inside, ends[1]], 1e-11, 1e-15)


@pytest.mark.parametrize("steps", [0, 1, 2, 3, 7, 20, 64, 1000, 12345])
@pytest.mark.parametrize("stay", [0, 0.999])
def test_powers_are_numpys_whether_or_not_the_rows_settle(rng, steps, stay):
    P = (1 - stay) * random_matrix(rng, 70, 1) + stay * np.eye(70)
    chain, power = MarkovChain(P), np.linalg.matrix_power(P, steps)
    assert_allclose(chain.n_step_transitions(steps), power, 1e-10)
    assert_allclose(chain.distribution(steps, start=5), power[5], 1e-10)
    assert_allclose(chain.distribution([steps, 2], start=5), [power[5], (P @ P)[5]], 1e-10)


def test_consecutive_steps_are_numpys_powers_in_any_order(rng):
    P, steps = random_matrix(rng, 70, 0.1), rng.integers(60, size=(5, 4))
    expected = [[np.linalg.matrix_power(P, n)[5] for n in row] for row in steps]
    assert_allclose(MarkovChain(P).distribution(steps, start=5), expected, 1e-12)


def test_a_result_is_never_the_chains_own_array():
    chain = MarkovChain([[0.5, 0.5], [0.25, 0.75]])
    chain.n_step_transitions(1)[:] = chain.distribution(0)[:] = 0
    assert chain.transitions.all() and chain.initial.all()


@pytest.mark.parametrize("n", [*range(1, 42), 71, 72, 97, 256, 301])
def test_a_product_is_right_at_every_size(isa, rng, n):
    P = random_matrix(rng, n, 1)
    chain = MarkovChain(P)
    assert_allclose(chain.n_step_transitions(2), P @ P, 1e-13)
    assert_allclose(chain.distribution([1] * 9, start=P[0]), [P[0] @ P] * 9, 1e-13)


def test_threads_do_not_change_the_bits(rng, on_thread_counts):
    chain = MarkovChain(random_matrix(rng, 500, 1))
    first, *others = on_thread_counts(lambda: np.vstack([chain.n_step_transitions(3), chain.hitting_times(0)]))
    assert_array_equal(others, [first, first])


def test_an_underflow_on_any_thread_is_noticed(rng, on_thread_counts):
    """The only way to the last state goes through the first, with two steps of 1e-200."""
    P = random_matrix(rng, 400, 1)
    P[:, 0] = P[:, -1] = 0
    P[-2, 0], P[0, -1] = 1e-200, 1e-200
    P[-1] = 0
    P[-1, -1], P[-1, 1] = 1, 1e-300
    P /= P.sum(axis=1, keepdims=True)
    for shares in on_thread_counts(MarkovChain(P).stationary_distribution):
        assert shares[-1] == pytest.approx(shares[0] * (P[0, -1] / 1e-300), rel=1e-12, abs=0)
