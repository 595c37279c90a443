import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_array_equal

from probkern.markov import MarkovChain
from probkern.markov._drawing import alias_tables, walk


def assert_drawn_from(counts, rows):
    assert not counts[rows == 0].any()
    expected = (counts.sum(axis=1, keepdims=True) * rows)[rows > 0]
    statistic = ((counts[rows > 0] - expected) ** 2 / expected).sum()
    assert scipy.stats.chi2.sf(statistic, len(expected) - len(rows)) > 1e-4


@pytest.mark.parametrize("n", [2, 3, 7, 33, 64])
@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_draws_follow_the_chain_and_never_take_an_impossible_step(rng, n, bits):
    P = rng.uniform(0.1, 1, (n, n)) * (rng.random((n, n)) < 0.5) + np.roll(np.eye(n), 1, axis=1)
    P[0, 0] = 1
    P /= P.sum(axis=1, keepdims=True)
    stream = np.random.Generator(bits(n))
    (path,) = walk(alias_tables(P[0], P), 1, 400_000, stream)
    assert_drawn_from(np.bincount(n * path[:-1] + path[1:], minlength=n * n).reshape(n, n), P)
    firsts = walk(alias_tables(P[0], np.asfortranarray(P)), 100_000, 2, stream)[:, 0]
    assert_drawn_from(np.bincount(firsts, minlength=n)[None], P[:1])


def test_a_long_path_is_unbroken():
    paths = walk(alias_tables(np.eye(7)[0], np.roll(np.eye(7), 1, axis=1)), 2, 200_000, np.random.default_rng(0))
    assert paths.dtype == np.int64
    assert_array_equal(paths, [np.arange(200_000) % 7] * 2)


@pytest.mark.parametrize(("length", "size"), [(100_000, 3), (10, 30_000)])
def test_a_seed_gives_the_same_paths_on_any_threads(on_thread_counts, length, size):
    chain = MarkovChain([[0.9, 0.1], [0.3, 0.7]])
    first, *others = on_thread_counts(lambda: chain.rvs(length, size, rng=1))
    assert_array_equal(others, [first, first])


def test_paths_have_the_shape_and_start_asked_for():
    chain = MarkovChain([[0, 1], [1, 0]], states=["on", "off"])
    assert chain.rvs(3, start="off").tolist() == ["off", "on", "off"]
    assert [chain.rvs(*shape).shape for shape in [(0,), (0, 2), (2, 0), (3, 2)]] == [(0,), (2, 0), (0, 2), (2, 3)]
    assert MarkovChain([[1]]).rvs(3).tolist() == [0, 0, 0]
