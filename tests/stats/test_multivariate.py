"""The multinomial, the Dirichlet and the multivariate t, and what the normal shares with them."""

import itertools
import pickle

import mpmath as mp
import numpy as np
import pytest
import scipy.stats
from helpers import random_covariance
from hypothesis import given
from hypothesis import strategies as st
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from probkern import stats
from probkern.stats import dirichlet, multinomial, multivariate_normal, multivariate_t

seeds, counts = st.integers(0, 10**6), st.sampled_from([1, 3, 300, 1100])


@given(seeds, st.integers(2, 6), st.integers(1, 40), counts)
def test_multinomial_is_scipys(seed, k, n, n_rows):
    rng = np.random.default_rng(seed)
    p = rng.dirichlet(np.full(k, 3), n_rows)
    x, trials = rng.multinomial(n, p), n + (rng.random(n_rows) < 0.2)
    for args in ((x, n, p[0]), (x, trials, p), (x[0], n, p), (x[0], n, p[0]), (x[:, None], n, p[:3])):
        for method in ("logpmf", "pmf"):
            expected = getattr(scipy.stats.multinomial, method)(*args)
            assert_allclose(getattr(multinomial, method)(*args), expected, rtol=1e-11, strict=True)
            assert_allclose(
                getattr(multinomial(args[1], logits=np.log(args[2]) + 5), method)(args[0]), expected, rtol=1e-11
            )
    for method in ("mean", "cov", "entropy"):
        assert_allclose(
            getattr(multinomial, method)(n, p[:3]), getattr(scipy.stats.multinomial, method)(n, p[:3]), rtol=1e-10
        )


def test_multinomial_edges():
    assert multinomial.pmf([3, 3, 0], 6, [2 / 3, 1 / 3, 0]) == pytest.approx(0.219479, abs=1e-6)
    assert_array_equal(multinomial.pmf([[1, 2], [-1, 3], [0.5, 1.5], [nan, 1], [2, 0]], 2, [1, 0]), [0, 0, 0, nan, 1])
    assert_array_equal(multinomial.pmf([0, 0], [0, -1, 0.5], [0.5, 0.5]), [1, nan, nan])
    assert np.isnan(multinomial.pmf([1, 1], 2, [0.25, 75]))
    with pytest.raises(ValueError, match="sums to 1"):
        multinomial(2, [0.25, 75])
    assert multinomial.logpmf([1, 1], 2, logits=[0, -900]) == pytest.approx(np.log(2) - 900, rel=1e-14)
    assert_array_equal(multinomial.mode(10**13, [0.5, 0.5]), [5e12, 5e12])
    assert multinomial.mode(10**7, np.float32([0.3, 0.3, 0.400004])).sum() == 10**7
    assert_allclose(multinomial.cov(1, logits=[40, 0]), np.exp(-40) * np.array([[1, -1], [-1, 1]]))
    with mp.workdps(50):
        x = [250_000_000_100_000, 249_999_999_900_000, 500_000_000_000_000]
        exact = mp.loggamma(10**15 + 1) + sum(
            k * mp.log(p) - mp.loggamma(k + 1) for k, p in zip(x, (0.25, 0.25, 0.5), strict=True)
        )
    assert multinomial.logpmf(x, 10**15, [0.25, 0.25, 0.5]) == pytest.approx(float(exact), rel=1e-13)


def test_multinomial_draws_mode_and_fit(rng):
    p, outcomes = [0.15, 0.25, 0.6], np.array([x for x in itertools.product(range(6), repeat=3) if sum(x) == 5])
    draws, masses = multinomial.rvs(5, p, 200_000, rng=rng), scipy.stats.multinomial.pmf(outcomes, 5, p)
    assert scipy.stats.chisquare([(draws == x).all(axis=1).sum() for x in outcomes], 200_000 * masses).pvalue > 1e-3
    assert_array_equal(multinomial.mode(5, p), outcomes[masses.argmax()])
    assert multinomial.loglik(draws, 5, p) == pytest.approx(scipy.stats.multinomial.logpmf(draws, 5, p).sum())
    n, fitted = multinomial.fit(draws, weights=draws[:, 0])
    assert n == 5
    assert_allclose(fitted, np.average(draws, axis=0, weights=draws[:, 0]) / 5)
    assert (multinomial.rvs(5, p).shape, multinomial(5, p).rvs().shape) == ((3,), (1, 3))
    assert_array_equal(multinomial.rvs([2, 9], p, (4, 2)).sum(axis=-1), [[2, 9]] * 4)


@given(seeds, st.integers(2, 6), st.sampled_from([1, 5, 500]), counts)
def test_dirichlet_is_scipys(seed, k, size, n_points):
    rng = np.random.default_rng(seed)
    alpha = size * rng.uniform(0.5, 2, k)
    x, theirs = rng.dirichlet(alpha, n_points).T, scipy.stats.dirichlet(alpha)
    for points in (x, x[:, 0], np.ascontiguousarray(x), x[:-1]):
        assert_allclose(dirichlet.logpdf(points, alpha), theirs.logpdf(points), rtol=1e-9, atol=1e-10, strict=True)
    assert_allclose(dirichlet(alpha).pdf(x), theirs.pdf(x), rtol=1e-10)
    assert_allclose(dirichlet.logpdf(x, np.repeat(alpha[:, None], n_points, axis=1)), theirs.logpdf(x), atol=1e-10)
    assert dirichlet.loglik(x, alpha) == pytest.approx(np.sum(theirs.logpdf(x)))
    for method in ("mean", "var", "cov", "entropy"):
        assert_allclose(getattr(dirichlet, method)(alpha), getattr(theirs, method)(), rtol=1e-10, atol=1e-12)


def test_dirichlet_edges():
    assert_allclose(dirichlet.pdf([[0, 0, nan], [1, 1, 1]], [[1, 2, 1], [3, 3, 3]]), [3, 0, nan])
    assert dirichlet.pdf([0, 1], [1, 3]) == pytest.approx(3)
    assert dirichlet.logpdf([0.25, 0.75], [1e12, 3e12]) == pytest.approx(stats.beta.logpdf(0.25, 1e12, 3e12), rel=1e-13)
    assert_allclose(dirichlet.mode([2, 3, 1]), [1 / 3, 2 / 3, 0])
    for x, alpha, message in (
        ([0.5, 0.6], [1, 2], "simplex"),
        ([-0.5, 1.5], [1, 1], "simplex"),
        (np.ones((5, 2)) / 2, [1, 2], "x.T"),
        ([0.5, 0.5], [0, 1], "greater than 0"),
    ):
        with pytest.raises(ValueError, match=message):
            dirichlet.pdf(x, alpha)


@pytest.mark.parametrize("alpha", [[2, 3, 4], [0.05, 1, 2]])
def test_dirichlet_draws_and_fit(rng, alpha):
    draws = dirichlet.rvs(alpha, 100_000, rng=rng)
    for share, a in zip(draws.T, alpha, strict=True):
        assert scipy.stats.kstest(share, "beta", (a, sum(alpha) - a)).pvalue > 1e-3
    assert_allclose(dirichlet.fit(draws.T)[0], alpha, rtol=0.02)
    assert dirichlet.rvs(alpha).shape == (1, 3)
    assert_array_equal(dirichlet.rvs([1e-300] * 3, 99, rng=rng).sum(axis=1), 1)


@given(seeds, st.integers(1, 9), st.floats(0.1, 100), counts)
def test_multivariate_t_is_scipys(seed, d, df, n_points):
    rng = np.random.default_rng(seed)
    args, x = (rng.normal(size=d), random_covariance(rng, d), df), rng.normal(size=(n_points, d))
    ours, theirs = multivariate_t(*args), scipy.stats.multivariate_t(*args)
    assert_allclose(ours.logpdf(x), theirs.logpdf(x), rtol=1e-11, strict=True)
    assert_allclose(multivariate_t.pdf(x, *args, dtype=np.float32), theirs.pdf(x), rtol=1e-6)
    assert_allclose(ours.logpdf(x.astype(np.float32), dtype=np.float32), theirs.logpdf(x), rtol=1e-5)
    assert ours.entropy() == pytest.approx(theirs.entropy(), rel=1e-9)
    assert ours.marginal(-1).logpdf(0.3) == pytest.approx(
        scipy.stats.t.logpdf(0.3, df, args[0][-1], np.sqrt(args[1][-1, -1]))
    )
    assert np.shape(ours.rvs(n_points)) == np.shape(theirs.rvs(n_points))


def test_multivariate_t_limits(rng):
    cov, x = random_covariance(rng, 3), rng.normal(size=(9, 3))
    for df in (1e15, inf):
        assert_allclose(
            multivariate_t.logpdf(x, None, cov, df), scipy.stats.multivariate_normal.logpdf(x, None, cov), rtol=1e-12
        )
        assert multivariate_t.entropy(None, cov, df) == pytest.approx(multivariate_normal.entropy(None, cov), rel=1e-12)
    far = [1e200, inf, nan, 1]
    assert_allclose(multivariate_t.logpdf(far, df=3), stats.t.logpdf(far, 3), rtol=1e-14)
    on_line = multivariate_t.logpdf([[1, 1], [1, 0]], shape=np.ones((2, 2)), df=4)
    assert_allclose(on_line, [scipy.stats.t.logpdf(1, 4) - np.log(2) / 2, -inf])
    assert_allclose(
        multivariate_t.logpdf(x[:, None], shape=[cov, 2 * cov], df=3)[:, 1],
        multivariate_t.logpdf(x, shape=2 * cov, df=3),
    )
    with pytest.raises(ValueError, match="df must be"):
        multivariate_t(df=0)


def test_multivariate_t_draws(rng):
    cov = random_covariance(rng, 4)
    x = multivariate_t.rvs(np.ones(4), cov, 3, 100_000, rng=rng) - 1
    assert scipy.stats.kstest((x * np.linalg.solve(cov, x.T).T).sum(axis=1) / 4, "f", (4, 3)).pvalue > 1e-3


def test_cdfs_of_an_orthant():
    cov, expected = [[1, 0.5], [0.5, 1]], 1 / 3
    assert multivariate_normal.cdf([0, 0], None, cov, rng=0) == pytest.approx(expected, abs=1e-4)
    assert multivariate_normal(cov=cov).logcdf([inf, inf], lower_limit=[0, 0]) == pytest.approx(
        np.log(expected), abs=1e-3
    )
    for df in (3, inf):
        assert multivariate_t.cdf([0, 0], None, cov, df, random_state=0) == pytest.approx(expected, abs=1e-3)


def test_the_normals_marginal_loglik_and_weighted_fit(rng):
    frozen, weights = multivariate_normal(rng.normal(size=4), random_covariance(rng, 4)), rng.integers(3, size=200_000)
    x, part = frozen.rvs(200_000, rng=rng), frozen.marginal([3, 0])
    assert_array_equal(part.cov, frozen.cov[[3, 0]][:, [3, 0]])
    assert frozen.loglik(x, weights=weights) == pytest.approx(weights @ frozen.logpdf(x))
    assert_allclose(multivariate_normal.fit(x, weights=weights)[1], np.cov(x.T, fweights=weights, ddof=0), rtol=1e-10)
    with pytest.raises(ValueError, match="different coordinates"):
        frozen.marginal([0, -4])


def test_they_pickle_and_print():
    for frozen, text in (
        (multinomial(3, [0.5, 0.5], seed=0), "multinomial(3, p=[0.5, 0.5])"),
        (dirichlet([1, 2], seed=0), "dirichlet([1., 2.])"),
        (multivariate_t([0], 2, 3, seed=0), "multivariate_t(loc=[0.], shape=[[2.]], df=3.0)"),
    ):
        twin = pickle.loads(pickle.dumps(frozen))
        assert repr(twin) == text
        assert_array_equal(twin.rvs(3), frozen.rvs(3))


def test_a_pinned_coordinate_stays_put_in_the_heaviest_tails():
    draws = multivariate_t([0, 1], [[1, 0], [0, 0]], df=1e-3, allow_singular=True).rvs(50, rng=0)
    assert np.isinf(draws[:, 0]).any() and (draws[:, 1] == 1).all()


@pytest.mark.parametrize("k", [1, 2, 7, 100])
@pytest.mark.parametrize("is_stack", [False, True])
def test_each_class_of_a_multinomial_draw_is_binomial(rng, k, is_stack):
    size, p = 20_000, rng.dirichlet(np.ones(k)) * (np.arange(k) % 5 != 3)
    p /= p.sum()
    draws = multinomial.rvs(*((np.full(size, 40), np.tile(p, (size, 1))) if is_stack else (40, p)), size, rng=rng)
    assert (draws.sum(axis=1) == 40).all()
    for counts, chance in zip(draws.T, p, strict=True):
        shares = np.bincount(counts, minlength=41).cumsum() / size
        assert np.abs(shares - scipy.stats.binom.cdf(np.arange(41), 40, chance)).max() < 2.5 / size**0.5
    assert_allclose(np.cov(draws.T), 40 * (np.diag(p) - np.outer(p, p)).squeeze(), atol=10 * p.max() / size**0.5 * 40)


def test_multinomial_draws_keep_a_total_that_floats_cannot_hold(rng):
    draws = multinomial.rvs(2**60 + 255, [0.5, 0.5, 0, 0], 1000, rng=rng)
    assert (draws.sum(axis=1) == 2**60 + 255).all()
    assert (draws[:, 2:] == 0).all()
    with pytest.raises(ValueError, match="under 2\\^63"):
        multinomial.rvs(1e30, [0.5, 0.5], 2000)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_multinomial_draws_a_class_whose_chance_is_lost_beside_the_others(rng, place):
    draws = multinomial.rvs(2**62, np.roll([3 * 2.0**-62, 0.5, 0.5], place), 20_000, rng=rng)
    shares = np.bincount(draws[:, place]).cumsum() / len(draws)
    assert np.abs(shares - scipy.stats.poisson.cdf(np.arange(len(shares)), 3)).max() < 2.5 / len(draws) ** 0.5


@pytest.mark.parametrize("trials", [[[3], [70]], [[True], [False]]])
def test_multinomial_draws_pair_each_total_with_each_row_of_chances(rng, trials):
    draws = multinomial.rvs(trials, np.eye(3), (900, 2, 3), rng=rng)
    assert_array_equal(draws, np.broadcast_to(np.multiply.outer(np.ravel(trials), np.eye(3)), (900, 2, 3, 3)))


@pytest.mark.parametrize("n_classes", [2, 5000])
def test_vectors_are_not_drawn_twice_in_one_call(rng, n_classes):
    size, p = 200_000 // n_classes, np.full(n_classes, 1 / n_classes)
    assert len(np.unique(dirichlet.rvs(p + 1, size, rng=rng))) == size * n_classes
    counts = multinomial.rvs(2**62, p, size, rng=rng)
    assert len(np.unique(counts)) > 0.99 * counts.size


@pytest.mark.parametrize("least", [0.02, 0.5])
def test_each_member_of_a_dirichlet_stack_draws_with_its_own_alpha(rng, least):
    alpha = rng.uniform(least, 20 * least, (40, 3))
    alpha[0] = least
    draws = dirichlet.rvs(alpha, (5000, 3), rng=rng)
    for j, member in itertools.product((0, 17, 39), range(3)):
        marginal = scipy.stats.beta(alpha[j, member], alpha[:, member].sum() - alpha[j, member])
        assert scipy.stats.kstest(draws[:, member, j], marginal.cdf).pvalue > 1e-4


@pytest.mark.parametrize("n", [1e15, 1e17, 1e18])
def test_the_entropy_of_a_vast_multinomial_is_that_of_its_rare_classes(n):
    expected = scipy.stats.poisson.entropy([10, 3]).sum()
    assert_allclose(multinomial.entropy(n, [10 / n, 1 - 13 / n, 3 / n]), expected, rtol=1e-10)


def test_a_dirichlet_whose_total_would_overflow_is_refused():
    with pytest.raises(ValueError, match="under 1e300"):
        dirichlet.rvs([1e308, 1e308])
    assert_allclose(dirichlet.rvs([9e299, 9e299]), [[0.5, 0.5]])
