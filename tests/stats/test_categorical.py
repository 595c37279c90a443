import numpy as np
import pytest
import scipy.stats
from families import methods_of
from hypothesis import given
from hypothesis import strategies as st
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from probkern.stats import categorical

K = np.array([-inf, -1, 0, 0.5, 1, 2, 3, 6, 7, 40, nan])
Q = np.array([-1, 0, 0.0123, 0.3456, 0.5001, 0.9876, 1, nan])


@given(st.lists(st.floats(0.01, 1), min_size=2, max_size=7), st.integers(-1, 1))
def test_it_is_scipys_discrete_distribution_on_the_classes(sizes, loc):
    p = np.array(sizes) / sum(sizes)
    theirs = scipy.stats.rv_discrete(values=(range(len(p)), p))
    for ours in (categorical(p, loc), categorical(logits=np.log(p) + 9, loc=loc), categorical([[p]] * 2, [loc])):
        for method in methods_of("poisson"):
            at = Q if method in ("ppf", "isf") else K
            result = getattr(ours, method)(at)
            assert_allclose(
                result, np.broadcast_to(getattr(theirs, method)(at, loc=loc), result.shape), atol=1e-12, err_msg=method
            )
        summaries = [*ours.stats("mvsk"), ours.entropy(), ours.moment(3), *ours.support()]
        expected = [*theirs.stats(loc, "mvsk"), theirs.entropy(), theirs.moment(3, loc), *theirs.support(loc)]
        assert_allclose([np.ravel(each)[0] for each in summaries], expected, atol=1e-9)
        assert (p[(ours.mode() - loc).astype(int)] >= p.max() * (1 - 1e-12)).all()


def test_each_row_may_have_its_own_probabilities(isa, rng):
    p, k = rng.dirichlet(np.ones(5), 3001), rng.integers(5, size=3001)
    expected = np.log(p[np.arange(3001), k])
    assert_allclose(categorical.logpmf(k, p), expected, rtol=1e-14)
    assert_allclose(categorical.logpmf(k, logits=np.log(p) - 3), expected, rtol=1e-12)
    assert_allclose(categorical.logpmf(k, p[0]), np.log(p[0, k]), rtol=1e-14)
    assert_allclose(categorical.pmf(k, p.astype(np.float32)), np.exp(expected), rtol=1e-6)
    assert categorical(p).loglik(k, weights=k) == pytest.approx(k @ expected)
    assert_array_equal(categorical.ppf(categorical.cdf(k, p), p), k)


def test_a_class_without_mass(rng):
    frozen = categorical([0, 0.5, 0.5, 0])
    assert frozen.entropy() == pytest.approx(np.log(2))
    assert set(frozen.rvs(100_000, rng=rng)) == {1, 2}
    assert frozen.expect(np.square) == 2.5


def test_tails_keep_their_digits():
    assert_allclose(categorical.logcdf([0, 1], logits=[-900, 0, -50]), [-900, -np.exp(-50)], rtol=1e-14)
    assert categorical.sf(0, [1, 1e-30]) == 1e-30


def test_invalid_probabilities_are_never_repaired():
    assert_array_equal(categorical.pmf(0, [[0.25, 75], [0.25, 0.75], [1.5, -0.5], [nan, 1]]), [nan, 0.25, nan, nan])
    assert_array_equal(categorical.mean(logits=[[-inf, 0], [-inf, -inf], [inf, 0]]), [1, nan, nan])
    with pytest.raises(ValueError, match="sums to 1"):
        categorical([0.25, 75])


def test_draws_follow_each_row(rng):
    p = np.array([[0.1, 0.2, 0.7], [0.5, 0.5, 0]])
    draws = categorical.rvs(p, size=(100_000, 2), rng=rng)
    assert draws.dtype == np.int64
    assert scipy.stats.chisquare(np.bincount(draws[:, 0]), 100_000 * p[0]).pvalue > 1e-3
    assert scipy.stats.chisquare(np.bincount(draws[:, 1]), 100_000 * p[1, :2]).pvalue > 1e-3


def test_draws_as_floats_start_from_a_loc_beyond_int64():
    assert categorical.rvs([0, 1], loc=2**70, dtype=float) == 2.0**70
