import pickle
import tracemalloc

import mpmath as mp
import numpy as np
import pytest
import scipy.stats
import scipy.stats as theirs
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

from probkern import stats
from probkern.mixture import Mixture

WEIGHTS = np.array([0.2, 0.5, 0.3])
COV = np.array([[2, 0.5], [0.5, 1]])
UNIVARIATE = {
    "normals": lambda s: [s.norm(-2, 0.5), s.norm(), s.norm(4, 3)],
    "continuous": lambda s: [s.gamma(2), s.t(9, 1), s.uniform(-1, 3)],
    "counts": lambda s: [s.poisson(2), s.binom(20, 0.6), s.poisson(30, loc=-3)],
}
MULTIVARIATE = {
    "normals": lambda s: [s.multivariate_normal([i, 1], cov) for i, cov in enumerate((COV, 2, [1, 3]))],
    "students": lambda s: [
        s.multivariate_normal([0, 1], COV),
        s.multivariate_t([3, 0], COV, 9),
        s.multivariate_t([1, 1], df=12),
    ],
    "multinomials": lambda s: [s.multinomial(6, [p, 1 - p]) for p in (0.25, 0.5, 0.875)],
}
libraries = pytest.mark.parametrize("library", [stats, theirs], ids=["ours", "scipy"])


def log_density(dist, x):
    return (
        dist.logpmf(x) if getattr(dist, "kind", None) == "discrete" or not hasattr(dist, "logpdf") else dist.logpdf(x)
    )


@libraries
@pytest.mark.parametrize("make", [*UNIVARIATE.values(), *MULTIVARIATE.values()])
def test_densities_responsibilities_and_draws(make, library):
    mixture = Mixture(make(library), WEIGHTS)
    x = mixture.rvs(50_000, rng=0)
    terms = np.stack([log_density(dist, x) for dist in make(theirs)], axis=-1) + np.log(WEIGHTS)
    assert_allclose(log_density(mixture, x), logsumexp(terms, axis=1), rtol=1e-12)
    assert_allclose(log_density(mixture, x[0]), logsumexp(terms[0]), rtol=1e-12, strict=True)
    assert_allclose(mixture.responsibilities(x), softmax(terms, axis=1), rtol=1e-11)
    assert_allclose(mixture.loglik(x, weights=np.full(len(x), 2)), 2 * logsumexp(terms, axis=1).sum(), rtol=1e-12)
    assert (np.abs(x.mean(axis=0) - mixture.mean()) < 4 * mixture.std() / np.sqrt(len(x))).all()
    assert_allclose(np.cov(x.T), mixture.cov(), atol=0.03 * np.max(mixture.var()))
    assert log_density(mixture, x[:0]).shape == (0,) and mixture.rvs(rng=0) is not None


@libraries
@pytest.mark.parametrize("make", UNIVARIATE.values(), ids=UNIVARIATE)
def test_tails_and_moments_are_weighted_sums(make, library):
    mixture, x = Mixture(make(library), WEIGHTS), np.linspace(-9, 60, 70)
    cdf, sf = (WEIGHTS @ [getattr(dist, method)(x) for dist in make(theirs)] for method in ("cdf", "sf"))
    assert_allclose([mixture.cdf(x), mixture.sf(x), np.exp(mixture.logsf(x))], [cdf, sf, sf], rtol=1e-12)
    assert_allclose(mixture.logcdf(x[30:]), np.log1p(-sf[30:]), rtol=1e-12)
    m1, m2, m3, m4 = (WEIGHTS @ [dist.moment(n) for dist in make(theirs)] for n in range(1, 5))
    v = m2 - m1**2
    shape = (m3 - 3 * m1 * m2 + 2 * m1**3) / v**1.5, (m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4) / v**2 - 3
    assert_allclose([*mixture.stats("mvsk"), mixture.moment(3)], [m1, v, *shape, m3], rtol=1e-11)


@pytest.mark.parametrize("seed", range(8))
def test_quantiles_invert_the_tails(seed):
    rng = np.random.default_rng(seed)
    loc, scale = rng.normal(size=3) * 10, 10 ** rng.uniform(-1, 2, 3)
    parts = [stats.norm(loc[0], scale[0]), stats.laplace(loc[1], scale[1]), stats.gamma(3, loc[2], scale[2])]
    mixture, q = Mixture(parts, rng.dirichlet([1, 1, 1])), np.append(10.0 ** -rng.uniform(0, 300, 9), rng.random(9))
    assert_allclose([mixture.cdf(mixture.ppf(q)), mixture.sf(mixture.isf(q))], [q, q], rtol=1e-11)
    assert_allclose(mixture.sf(mixture.ppf(1 - 2.0**-53)), 2.0**-53, rtol=1e-11)


def test_far_tails_are_mpmaths():
    mixture = Mixture([stats.norm(), stats.norm(1, 2)])
    assert_allclose(mixture.logsf(200), float(mp.log(mp.ncdf(-200) / 2 + mp.ncdf(-99.5) / 2)), rtol=1e-14)
    assert_array_equal(mixture.logpdf([np.inf, 1e200, np.nan]), [-np.inf, -np.inf, np.nan])
    assert_array_equal(mixture.ppf([0, 1, 2, np.nan]), [-np.inf, np.inf, np.nan, np.nan])


def test_quantiles_across_gaps():
    assert_allclose(Mixture([stats.norm(), stats.norm(1000, 3)]).median(), 250, rtol=1e-14)
    boxes = Mixture([stats.uniform(), stats.uniform(2), stats.uniform(5), stats.uniform(9)], [0.1, 0.2, 0.7, 0])
    assert_allclose(boxes.ppf([0, 0.1, 0.1 + 2e-10, 0.3, 0.65, 1]), [0, 1, 2 + 1e-9, 3, 5.5, 6], rtol=1e-14)
    assert boxes.isf(0.7) == 3 and boxes.support() == (0, 6)


@libraries
def test_discrete_quantiles_return_each_count(library):
    mixture, k = Mixture(UNIVARIATE["counts"](library), WEIGHTS), np.arange(-3, 70)
    assert_array_equal(mixture.ppf(mixture.cdf(k)), k)
    assert_array_equal(mixture.isf(mixture.sf(k[:-1])), k[:-1])
    assert_array_equal(mixture.ppf(mixture.cdf(k[:50]) * (1 + 1e-10)), k[:50] + 1)
    assert mixture.rvs(3, rng=0).dtype == np.int64 and mixture.support() == (-3, np.inf)


def test_a_zero_inflated_amount():
    mixture = Mixture([stats.bernoulli(0), stats.expon()], [0.3, 0.7])
    assert_allclose([mixture.pdf([0, 1]), mixture.pmf([0, 1])], [[0.3, 0.7 / np.e], [0.3, 0]])
    assert_array_equal(mixture.responsibilities([0, 1]), np.eye(2))
    assert_allclose(mixture.ppf([0.1, 0.3, 0.65]), [0, 0, np.log(2)], rtol=1e-12)
    assert_allclose((mixture.rvs(10_000, rng=0) == 0).mean(), 0.3, atol=0.02)


@pytest.mark.parametrize(
    ("parts", "x", "expected"),
    [
        ([stats.norm(), stats.norm(0, 2)], 1e200, [0, 1]),
        ([stats.norm(0, 2), stats.norm([0, 0])], 1e200, [[1, 0], [1, 0]]),
        ([stats.multivariate_normal([0, 0], v) for v in (1, 2)], [1e200, 1e200], [0, 1]),
        ([stats.uniform(), stats.expon()], -1, [0.25, 0.75]),
        ([stats.gamma(0.5), stats.expon()], 0, [1, 0]),
        ([stats.gamma(0.5), stats.expon()], np.nan, [np.nan, np.nan]),
    ],
)
def test_responsibilities_sum_to_one_anywhere(parts, x, expected):
    assert_allclose(Mixture(parts, [0.25, 0.75]).responsibilities(x), expected)


def test_a_component_of_no_weight_has_no_effect():
    for other in stats.cauchy(), stats.norm(9), stats.norm([np.nan]):
        mixture = Mixture([stats.norm(), other], [1, 0])
        results = (
            mixture.mean(),
            mixture.var(),
            mixture.logpdf(9),
            mixture.ppf(0.1),
            mixture.responsibilities(9)[..., 1],
        )
        assert_allclose(np.ravel(results), [0, 1, theirs.norm.logpdf(9), theirs.norm.ppf(0.1), 0])


def test_the_variance_ignores_a_large_offset():
    assert Mixture([stats.norm(1e12), stats.norm(1e12 + 2)]).var() == 2


@pytest.mark.parametrize("n_rows", [1, 2, 5])
def test_mixture_regression_is_a_mixture_per_row(rng, n_rows):
    roots, x, y = rng.normal(size=(3, 3, 4)), rng.normal(size=(n_rows, 1)), rng.normal(size=(n_rows, 2))
    joints = [stats.multivariate_normal(rng.normal(size=3), root @ root.T) for root in roots]
    weights = Mixture([joint.marginal(0) for joint in joints], WEIGHTS).responsibilities(x)
    mixture = Mixture([joint.condition([0], x) for joint in joints], weights)
    whole = Mixture(joints, WEIGHTS)
    assert_allclose(mixture.logpdf(y), whole.logpdf(np.hstack((x, y))) - whole.marginal(0).logpdf(x), strict=True)
    draws, line = mixture.rvs(20_000, rng=0), mixture.marginal([1])
    assert mixture.rvs(rng=0).shape == (n_rows, 2) and line.rvs(rng=0).shape == (n_rows, 1)
    for i in range(n_rows):
        assert_allclose(draws[:, i].mean(axis=0), mixture.mean()[i], atol=0.03 * mixture.std()[i].max())
        assert_allclose(np.cov(draws[:, i].T), mixture.cov()[i], atol=0.05 * mixture.var()[i].max())
    parts = [theirs.norm(part.mean[:, 1], np.sqrt(part.cov[1, 1])) for part in mixture.distributions]
    for end, q in zip(line.interval(0.9), (0.05, 0.95), strict=True):
        assert_allclose(sum(w * part.cdf(end) for w, part in zip(weights.T, parts, strict=True)), np.full(n_rows, q))
        assert_allclose([line.cdf(end), line.cdf(end[:, None])], np.full((2, n_rows), q), strict=True)


def test_a_long_batch_gives_the_same_in_blocks(rng):
    n = 70_000
    loc, weights, y = rng.normal(size=n), rng.dirichlet([1, 1], n), rng.normal(size=(2, n))
    parts = [theirs.norm(loc, 2), theirs.norm(1, 1)]
    pdf, cdf = (sum(w * getattr(p, f)(y) for w, p in zip(weights.T, parts, strict=True)) for f in ("pdf", "cdf"))
    mixture = Mixture([stats.multivariate_normal(loc[:, None], 4), stats.multivariate_normal(1)], weights)
    assert_allclose([mixture.pdf(y), mixture.cdf(y)], [pdf, cdf], rtol=1e-12)
    assert_allclose(mixture.cdf(mixture.ppf(0.05)), 0.05, rtol=1e-13)


@pytest.mark.parametrize("make", [*UNIVARIATE.values(), *MULTIVARIATE.values()])
def test_a_used_mixture_pickles(make):
    mixture = Mixture(make(stats), WEIGHTS)
    x = mixture.rvs(5, rng=0)
    expected = log_density(mixture, x)
    assert_array_equal(log_density(pickle.loads(pickle.dumps(mixture)), x), expected)


def test_a_bad_row_of_a_batch_spoils_only_itself():
    mixture = Mixture([stats.norm([0, 0, np.nan]), theirs.norm(2)], [[0.5, 0.5], [np.nan, np.nan], [0.5, 0.5]])
    for result, first in (
        (mixture.mean(), 1),
        (mixture.median(), 1),
        (mixture.cdf(1), 0.5),
        (mixture.pdf(1), 0.24197072),
    ):
        assert_allclose(result, [first, np.nan, np.nan])


def test_batches_that_only_broadcast_draw_independently():
    parts = [stats.multivariate_normal(np.arange(2.0)[:, None, None] * [100, 0]), stats.multivariate_normal([500, 0])]
    draws = Mixture(parts, [[1, 0], [1, 0], [0, 1]]).rvs(4, rng=0)
    assert_array_equal(np.round(draws[..., 0] / 100), np.broadcast_to([[0, 0, 5], [1, 1, 5]], (4, 2, 3)))
    assert len(np.unique(draws)) == draws.size


@libraries
def test_dirichlets_and_nested_mixtures(library):
    parts = [library.dirichlet([1, 2, 3]), library.dirichlet([5, 1, 1])]
    x = Mixture(parts).rvs(3, rng=0)
    expected = 0.25 * theirs.dirichlet.pdf(x.T, [1, 2, 3]) + 0.75 * theirs.dirichlet.pdf(x.T, [5, 1, 1])
    assert_allclose(Mixture([Mixture(parts), parts[1]]).pdf(x), expected)


def test_scoring_holds_no_rows_by_components_array_and_ignores_threads(rng, on_thread_counts):
    mixture, x = Mixture([stats.laplace(i) for i in range(20)]), rng.normal(size=300_000)
    tracemalloc.start()
    mixture.logpdf(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * x.nbytes
    results = on_thread_counts(lambda: (mixture.logpdf(x), mixture.rvs(len(x), rng=0)))
    assert_array_equal(results[1:], results[:2])


def test_out_dtype_and_printing():
    mixture, x = Mixture([stats.norm(0, 2), theirs.gamma(a=3)], [0.25, 0.75]), np.array([0.25, 0.5])
    for method in (mixture.pdf, mixture.logcdf, mixture.ppf):
        out = x.copy()
        assert_array_equal(method(out, out=out), method(x))
        assert method(x, dtype=np.float32).dtype == np.float32
    assert mixture.rvs(out=x, rng=0) is x
    assert repr(mixture) == "Mixture([norm(0, 2), gamma(a=3)], weights=[0.25, 0.75])"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Mixture([]), "distributions is empty"),
        (lambda: Mixture(stats.norm()), "must be a list"),
        (lambda: Mixture([stats.norm]), r"distributions\[0\] must be a frozen"),
        (lambda: Mixture([stats.norm(), stats.multivariate_normal([0, 0])]), "all of one dimension"),
        (lambda: Mixture([theirs.wishart(3, np.eye(2))]), "of numbers or of vectors"),
        (lambda: Mixture([stats.norm()], [[np.nan]]).rvs(), "weights has a NaN"),
        (lambda: Mixture([stats.norm()], [0.5, 0.5]), "weights has shape"),
        (lambda: Mixture([stats.norm()] * 2, [1, 3]), "Divide them by their sum"),
        (lambda: Mixture([stats.norm()] * 2, [2, -1]), r"weights\[1\] is -1"),
        (lambda: Mixture([stats.norm([0, 1])], np.ones((3, 1))), "do not broadcast"),
        (lambda: Mixture([stats.norm([0, 1])]).pdf([1, 2, 3]), "x has shape"),
        (lambda: Mixture([stats.poisson(1)]).pdf(1), "Use pmf"),
        (lambda: Mixture([stats.multivariate_normal([0, 0])]).ppf(0.5), "Pick one with marginal"),
    ],
)
def test_errors_name_the_argument(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.filterwarnings("error")
def test_a_vast_gamma_shape_gives_no_warning():
    assert_allclose(Mixture([stats.gamma(1e308), stats.gamma(1)], [0.5, 0.5]).logpdf([1.0]), np.log(0.5) - 1)


@pytest.mark.parametrize("shapes", [[0.3, 1, 4], [2, 150, 9], [2, 1e7, 9]])
@pytest.mark.parametrize("unit", [1, 1e-30, 1e200])
def test_gammas_score_as_their_components_do(isa, rng, shapes, unit):
    parts = [stats.gamma(a, scale=unit * (i + 1) / a) for i, a in enumerate(shapes)]
    mixture = Mixture(parts, [0.2, 0.5, 0.3])
    x = np.append(mixture.rvs(200, rng=rng), [0, -1, 5e-324, 1e-300, 1e308, np.inf, np.nan])
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp.reduce(
            [np.log(w) + part.logpdf(x) for part, w in zip(parts, [0.2, 0.5, 0.3], strict=True)]
        )
    assert_allclose(mixture.logpdf(x), expected, 1e-13, 2e-13)


def test_many_counts_as_floats_keep_their_fractions_apart(rng):
    parts = [stats.poisson(2), stats.poisson(3, loc=0.5)]
    x = np.append(0, rng.integers(20, size=2000) / 2)
    expected = np.log(sum(scipy.stats.poisson.pmf(x - loc, mu) for mu, loc in ((2, 0), (3, 0.5))) / 2)
    assert_allclose(Mixture(parts, [0.5, 0.5]).logpmf(x), expected, 1e-13)
