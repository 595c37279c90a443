import math
import pickle
from fractions import Fraction

import mpmath
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from probkern.markov import MarkovChain
from probkern.markov._long_run import limit_from

SEEDS = range(25)


def sparse_chain(seed):
    """Often reducible or periodic, with weights over 30 orders of magnitude."""
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 8)
    weights = (rng.random((n, n)) < 0.2) * 10 ** rng.uniform(-30, 0, (n, n))
    weights[np.arange(n), rng.integers(n, size=n)] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def exact(P):
    rows = [[mpmath.mpf(p) for p in row] for row in P]
    return mpmath.matrix([[p / sum(row) for p in row] for row in rows])


def floats(matrix):
    return np.array(matrix.tolist(), dtype=float)


def discounted_visits(P):
    """The sum of (zP)^t for z a hair under 1, and that hair."""
    hair = mpmath.mpf(10) ** -700
    return (mpmath.eye(len(P)) - (1 - hair) * exact(P)) ** -1, hair


def ladder(n, up):
    P = np.diag(np.full(n - 1, up), 1) + np.diag(np.full(n - 1, 1 - up), -1)
    P[0, 0], P[-1, -1] = 1 - up, up
    return P


@pytest.mark.parametrize("seed", SEEDS)
def test_classes_and_periods_match_networkx(seed):
    P = sparse_chain(seed)
    chain, graph = MarkovChain(P), nx.DiGraph(P > 0)
    assert chain.communicating_classes() == sorted(tuple(sorted(c)) for c in nx.strongly_connected_components(graph))
    assert chain.recurrent_classes() == sorted(tuple(sorted(c)) for c in nx.attracting_components(graph))
    assert set(chain.transient_states()) == set(graph).difference(*nx.attracting_components(graph))
    assert chain.is_irreducible() == nx.is_strongly_connected(graph)
    for members in chain.communicating_classes():
        assert chain.period(members[-1]) == math.gcd(*map(len, nx.simple_cycles(graph.subgraph(members))))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_long_run_matches_the_abel_limit(seed):
    P = sparse_chain(seed)
    chain = MarkovChain(P)
    with mpmath.workdps(1500):
        visits, hair = discounted_visits(P)
        limits = floats(visits * hair)
    assert_allclose([limit_from(start, P) for start in np.eye(len(P))], limits, rtol=1e-14)
    assert_allclose(chain.long_run_distribution(), limits.mean(axis=0), rtol=1e-14)
    classes = chain.recurrent_classes()
    assert_allclose(chain.stationary_distributions(), [limits[c[0]] for c in classes], rtol=1e-14)
    assert_allclose(chain.absorption_probabilities().T, [limits[:, c].sum(axis=1) for c in classes], rtol=1e-14)


@pytest.mark.parametrize("seed", SEEDS)
def test_hitting_matches_discounted_visits(seed):
    P = sparse_chain(seed)
    is_target = np.random.default_rng(seed).random(len(P)) < 0.3
    stopped = np.where(is_target[:, None], np.eye(len(P)), P)
    with mpmath.workdps(1500):
        visits, hair = discounted_visits(stopped)
        chances = floats(visits * hair * mpmath.matrix((1 * is_target).tolist()))[:, 0]
        times = floats(visits * mpmath.matrix((1 - is_target).tolist()))[:, 0]  # overflows where it is infinite
    assert_allclose(MarkovChain(P).hitting_probabilities(np.flatnonzero(is_target)), chances, rtol=1e-14)
    assert_allclose(MarkovChain(P).hitting_times(np.flatnonzero(is_target)), times, rtol=1e-14)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("n", [0, 1, 13, 10**15 + 1, 10**40])
def test_powers_match_mpmath(seed, n):
    P = sparse_chain(seed)
    with mpmath.workdps(100):
        expected = floats(exact(P) ** n)
    assert_allclose(MarkovChain(P).n_step_transitions(n), expected, rtol=1e-12, atol=1e-300)
    assert_allclose(MarkovChain(P).distribution([0, n], start=0), [np.eye(len(P))[0], expected[0]], rtol=1e-12)


def test_the_gamblers_ruin():
    P = ladder(11, 0.5)
    P[[0, -1]] = np.eye(11)[[0, -1]]
    chain, stakes = MarkovChain(P, states=range(10, -1, -1)), np.arange(10, -1, -1)
    assert_allclose(chain.hitting_probabilities(10), stakes / 10, rtol=1e-15)
    assert_allclose(chain.absorption_times(), stakes * (10 - stakes), rtol=1e-15)
    assert_array_equal(chain.hitting_times(10), [0] + [np.inf] * 10)
    with pytest.raises(ValueError, match="2 recurrent classes"):
        chain.stationary_distribution()


@pytest.mark.parametrize("shuffled", [False, True])
def test_two_wells_are_balanced_across_a_barrier_beyond_the_range_of_a_double(rng, shuffled):
    n, rare = 41, 2.0**-100
    up = np.where(np.arange(n - 1) < n // 2, rare, 0.25)
    P = np.diag(up, 1) + np.diag(up[::-1], -1)
    P += np.diag(1 - P.sum(axis=1))
    masses = np.cumprod([Fraction(1), *(Fraction(a) / Fraction(b) for a, b in zip(up, up[::-1], strict=True))])
    order = rng.permutation(n) if shuffled else np.arange(n)
    chain = MarkovChain(P[np.ix_(order, order)], states=order)
    assert_allclose(chain.stationary_distribution(), (masses / masses.sum()).astype(float)[order], rtol=1e-14)
    P[[0, -1]] = np.eye(n)[[0, -1]]
    assert_allclose(MarkovChain(P).absorption_probabilities()[n // 2], [0.5, 0.5], rtol=1e-14)


def test_a_long_ladder_neither_overflows_nor_loses_its_tail():
    expected = [float(Fraction(2, 3 ** (k + 1))) for k in range(900)]
    assert_allclose(MarkovChain(ladder(900, 0.25)).stationary_distribution(), expected, rtol=1e-13, atol=1e-320)


def test_cycles_of_two_and_three_repeat_every_six_steps():
    chain = MarkovChain(np.eye(5)[[1, 0, 3, 4, 2]], {"a": 0.5, "c": 0.5}, "abcde")
    assert chain.period() == 6
    assert_array_equal(chain.distribution(6 * 10**30 + 1), [0, 0.5, 0, 0.5, 0])
    assert_allclose(chain.long_run_distribution(), [1 / 4, 1 / 4, 1 / 6, 1 / 6, 1 / 6], rtol=1e-15)


def test_pandas_parameters_go_by_their_labels():
    frame = pd.DataFrame([[0.4, 0.6], [0.9, 0.1]], index=["wet", "dry"], columns=["dry", "wet"])
    chain = MarkovChain(frame, pd.Series({"wet": 0.25, "dry": 0.75}))
    assert chain.states == ("dry", "wet")
    assert_array_equal(chain.transitions, [[0.9, 0.1], [0.4, 0.6]])
    assert_array_equal(chain.initial, [0.75, 0.25])


def test_a_chain_cannot_be_changed_even_after_pickling():
    chain = pickle.loads(pickle.dumps(MarkovChain.fit("abba")))
    for array in (chain.transitions, chain.initial, chain.counts):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError):
        chain.transitions = np.eye(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MarkovChain([[1, 0]]), r"transitions must have shape \(n_states, n_states\)"),
        (lambda: MarkovChain([[0.9, 0.5], [0.1, 0.5]]), "from 0 sums to 1.4.*transpose"),
        (lambda: MarkovChain([[1.5, -0.5], [0, 1]]), r"transitions\[0, 1\] is -0.5"),
        (lambda: MarkovChain([[np.nan]]), "must be finite"),
        (lambda: MarkovChain(np.eye(2), [0.5, 0.6]), "initial sums to 1.1"),
        (lambda: MarkovChain(np.eye(2), states="aa"), "distinct"),
        (lambda: MarkovChain(np.eye(2), states="abc"), r"shape \(3, 3\)"),
        (lambda: MarkovChain(np.eye(2), states="ab").hitting_times(0), "targets: 0 is not a state"),
        (lambda: MarkovChain(np.eye(2)).n_step_transitions(-1), "n must be an integer"),
        (lambda: MarkovChain(np.eye(2)).distribution([1, 2.5]), "n must be an integer"),
        (lambda: MarkovChain(np.eye(2)).rvs(3, size=-1), "size must be an integer"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
