import pickle

import mpmath as mp
import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_ndtr, logsumexp

from probkern import stats
from probkern.mixture import Mixture

X = np.array([0, 1e-300, 1e-9, 0.01, 0.3, 1, 2.5, 7, 40, 600, 1e4, 9e4, 2e5, 1e8, 1e30, 1e100, 1e200])


def assert_logs_agree(result, expected):
    """To 1e-10 as values, and where those underflow, to 1e-12 as logs."""
    assert_allclose(result, np.array(expected, dtype=float), rtol=1e-12, atol=1e-10)


@pytest.mark.parametrize(("df", "library"), [(0.1, stats), (1, stats), (4, scipy.stats), (1000, stats)])
def test_an_inverse_gamma_variance_gives_students_t(df, library):
    dist, nu = stats.scale_mixture(library.invgamma(df / 2, scale=df / 2)), mp.mpf(df)
    with mp.workdps(50):
        shares = [nu / (nu + mp.mpf(x) ** 2) for x in X]
        densities = [(nu + 1) / 2 * mp.log(s) - mp.log(mp.sqrt(nu) * mp.beta(nu / 2, 0.5)) for s in shares]
        tails = [mp.log(mp.betainc(nu / 2, 0.5, 0, s, regularized=True) / 2) for s in shares]
    assert_logs_agree(dist.logpdf(X), densities)
    assert_logs_agree(dist.logsf(X), tails)
    near = X[X < 1e150]
    assert_allclose(dist.posterior_variance(near), (df + near**2) / (df - 1) if df > 1 else np.inf, rtol=1e-9)


@pytest.mark.parametrize(("b", "library"), [(1, stats), (1e-8, scipy.stats), (1e20, stats)])
def test_an_exponential_variance_gives_laplace(b, library):
    dist = stats.scale_mixture(library.expon(scale=2 * b * b))
    assert_logs_agree(dist.logpdf(-b * X), -X - np.log(2 * b))
    assert_logs_agree(dist.logcdf(-b * X), -X - np.log(2))
    assert_allclose(dist.logcdf(b * X), np.log1p(-np.exp(-X) / 2), rtol=1e-10)
    assert_allclose(dist.posterior_variance(b * X), b * b * (1 + X), rtol=1e-9)


def test_quantiles_are_right_at_the_centre_and_in_the_tails():
    q = np.array([0, 1e-300, 1e-20, 0.01, 0.3, 0.5 - 1e-15, 0.5])
    with np.errstate(divide="ignore"):
        laplace, cauchy = np.log(2 * q), np.where(q < 0.25, -1 / np.tan(np.pi * q), np.tan(np.pi * (q - 0.5)))
    for variance, expected in (stats.expon(scale=2), laplace), (stats.invgamma(0.5, scale=0.5), cauchy):
        dist = stats.scale_mixture(variance)
        assert_allclose([dist.ppf(q), -dist.isf(q)], [expected] * 2, rtol=1e-10)
        assert_array_equal(dist.ppf([1, -0.1, 1.1, np.nan]), [np.inf, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    ("variance", "density", "breaks"),
    [
        (stats.uniform(1, 2), lambda v: 0.5, [1, 2, 2.9, 3]),
        (stats.beta(0.5, 0.5, 1), lambda v: 1 / (mp.pi * mp.sqrt((v - 1) * (2 - v))), [1, 1.9, 2]),
        (scipy.stats.triang(0.25, scale=4), lambda v: min(v / 2, (4 - v) / 6), [0, 0.01, 0.1, 1, 3, 4]),
        (stats.lognorm(1e-4), lambda v: mp.npdf(mp.log(v), 0, 1e-4) / v, np.linspace(0.999, 1.001, 5)),
        (scipy.stats.pareto(2), lambda v: 2 / v**3, [1, 10, 100, mp.inf]),
    ],
)
@mp.workdps(30)
def test_bounds_poles_kinks_and_narrow_peaks(variance, density, breaks):
    dist = stats.scale_mixture(variance)
    for x in (0.2, 9.0):
        expected = mp.quad(lambda v, x=x: density(v) * mp.npdf(x, 0, mp.sqrt(v)), breaks)
        assert_logs_agree(dist.logpdf(x), mp.log(expected))


@pytest.mark.parametrize(
    ("variance", "values"),
    [
        (stats.categorical([0.5, 0, 0.5], loc=0.1), 0.1 + np.arange(3)),
        (scipy.stats.rv_discrete(values=([1e-3, 1e3], [1 - 1e-9, 1e-9])), np.array([1e-3, 1e3])),
        (stats.poisson(3, loc=1), np.arange(1, 5000)),
        (stats.poisson(250, loc=1), np.arange(1, 5000)),
        (stats.binom(20_000, 0.99, loc=1), np.arange(1, 20_002)),
        (scipy.stats.geom(1e-3), np.arange(1, 200_000)),
    ],
)
def test_a_discrete_variance_gives_the_sum_over_its_values(variance, values):
    dist, x = stats.scale_mixture(variance), np.array([0, 0.2, 3, 50, 2000])
    logs, sd = variance.logpmf(values), np.sqrt(values)
    terms = logs + scipy.stats.norm.logpdf(x[:, None], 0, sd)
    assert_logs_agree(dist.logpdf(x), logsumexp(terms, axis=1))
    assert_logs_agree(dist.logsf(x), logsumexp(logs + log_ndtr(-x[:, None] / sd), axis=1))
    assert_allclose(dist.posterior_variance(x), scipy.special.softmax(terms, axis=1) @ values, rtol=1e-9)


def test_a_heavy_discrete_tail_is_summed_to_its_end():
    expected = mp.zeta(2.5) / mp.zeta(2) / mp.sqrt(2 * mp.pi)
    assert_logs_agree(stats.scale_mixture(scipy.stats.zipf(2)).logpdf(0), mp.log(expected))


def test_a_power_law_goes_on_where_scipys_density_underflows():
    dist = stats.scale_mixture(scipy.stats.levy())
    assert_logs_agree(dist.logpdf(X[X > 1]), [-mp.log(mp.pi * (1 + mp.mpf(x) ** 2)) for x in X[X > 1]])
    assert dist.posterior_variance(1) == np.inf


def test_a_mixture_of_variances_gives_the_mixture_of_results():
    dist = stats.scale_mixture(Mixture([stats.expon(scale=2), stats.expon(scale=2e6)], [0.9, 0.1]))
    x = np.array([0.5, 9, 3000])
    assert_allclose(dist.pdf(x), 0.45 * np.exp(-x) + 5e-5 * np.exp(-x / 1000), rtol=1e-10)


def test_the_density_at_a_pole_is_infinite():
    assert stats.scale_mixture(stats.gamma(0.5)).pdf(0) == np.inf
    assert_allclose(
        stats.scale_mixture(stats.gamma(0.51)).pdf(0), float(mp.gamma(0.01) / mp.gamma(0.51)) / np.sqrt(2 * np.pi)
    )


@pytest.mark.parametrize("df", [1.5, 2.5, 3.5, 9])
def test_moments_are_students(df):
    dist, t = stats.scale_mixture(scipy.stats.invgamma(df / 2, scale=df / 2), loc=2), stats.t(df, 2)
    assert_allclose(dist.stats("msk"), t.stats("msk"), rtol=1e-12)
    assert_allclose([dist.moment(n) for n in range(5)], [t.moment(n) for n in range(5)], rtol=1e-12)
    assert_allclose(dist.var(), t.var(), rtol=1e-12)


def test_the_cauchy_has_no_mean():
    assert np.isnan(stats.scale_mixture(stats.invgamma(0.5)).mean())


def test_draws_follow_the_cdf():
    dist = stats.scale_mixture(stats.expon(scale=2), loc=3)
    assert scipy.stats.kstest(dist.rvs(20_000, rng=0), scipy.stats.laplace(3).cdf).pvalue > 0.01
    assert np.ndim(dist.rvs(rng=0)) == 0


def test_results_do_not_depend_on_threads_layout_or_history(rng, on_thread_counts):
    x, dist = rng.laplace(size=200_000), stats.scale_mixture(stats.expon(scale=2), loc=1)
    first = dist.logpdf(x[0])
    results = on_thread_counts(lambda: dist.logpdf(x))
    assert_allclose(results[0], -np.abs(x - 1) - np.log(2), atol=1e-12)
    assert_array_equal(results[1:], results[:2])
    assert_array_equal(pickle.loads(pickle.dumps(dist)).logpdf(x.astype(">f8")[::-1]), results[0][::-1])
    assert first == results[0][0]
    assert_allclose(dist.loglik(x), results[0].sum())


def test_special_values_arrays_of_loc_and_out():
    dist = stats.scale_mixture(scipy.stats.expon(scale=2), loc=[0, 1])
    x = np.array([[np.nan], [np.inf], [-np.inf], [1]])
    for method in ("pdf", "cdf", "logsf"):
        assert_allclose(getattr(dist, method)(x), getattr(scipy.stats.laplace([0, 1]), method)(x), rtol=1e-12)
    out = np.empty((4, 2), np.float32)
    assert dist.logpdf(x, out=out) is out and dist.sf(1, dtype=np.float32).dtype == np.float32
    assert dist.logpdf(np.empty((0, 2))).shape == (0, 2) and dist.rvs((3, 2), rng=0).shape == (3, 2)
    assert repr(dist) == "scale_mixture(expon(scale=2), loc=[0., 1.])"


@pytest.mark.parametrize(
    ("variance", "message"),
    [
        (stats.gamma, "frozen distribution"),
        (2.0, "frozen distribution"),
        (stats.norm(), "must be positive"),
        (stats.poisson(3), "Shift it with loc="),
        (stats.gamma([1, 2]), "for each"),
        (stats.multivariate_normal([1, 1]), "univariate"),
    ],
)
def test_errors_name_the_argument(variance, message):
    with pytest.raises((TypeError, ValueError), match=f"variance_dist.*{message}"):
        stats.scale_mixture(variance)
