import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from scipy import stats as reference

from probkern import stats
from probkern.mcmc._distributions import native_of
from probkern.mixture import BernoulliMixture, GaussianMixture, Mixture, StudentMixture

SHAPES = {"beta": (2.5, 3), "chi2": (5,), "gamma": (2.5,), "invgamma": (3,), "lognorm": (0.7,), "t": (3.5,)}
MEAN, COV = np.array([1.0, -2, 3]), np.array([[2, 0.9, -0.3], [0.9, 1, 0.2], [-0.3, 0.2, 4]])


def assert_matches(dist, logpdf, rng, rtol=1e-12):
    """At its own starts, with the gradient against differences of the reference."""
    native = native_of(dist)
    starts = native.starts(5, rng)
    assert starts.shape == (5, native.target.dim)
    for x in starts:
        value, gradient = native.target(x)
        assert_allclose(value, np.sum(logpdf(x)), rtol=rtol, atol=rtol)
        differences = [np.sum(logpdf(x + step) - logpdf(x - step)) / 2e-6 for step in 1e-6 * np.eye(len(x))]
        assert_allclose(gradient, differences, rtol=1e-6, atol=1e-7)
    return native


@pytest.mark.parametrize("name", [*SHAPES, "cauchy", "expon", "laplace", "norm", "uniform"])
def test_univariate_families(rng, name):
    for loc, scale in [(0, 1), (np.array([-1.0, 0, 4]), np.array([2, 0.5, 3]))]:
        ours, theirs = (getattr(module, name)(*SHAPES.get(name, ()), loc, scale) for module in (stats, reference))
        bounds, support = assert_matches(ours, theirs.logpdf, rng).bounds, np.column_stack(theirs.support())
        assert np.isinf(support).all() if bounds is None else np.array_equal(bounds, support)


def test_array_shapes_are_flattened_and_copied(isa, rng):
    a = rng.uniform(2, 5, (3, 1))
    theirs = reference.beta(np.repeat(a, 3), np.tile([2, 3, 4], 3))
    native = assert_matches(stats.beta(a, [2, 3, 4]), theirs.logpdf, rng)
    a[:] = 1
    assert_allclose(native.target(np.full(9, 0.3))[0], theirs.logpdf(0.3).sum(), rtol=1e-12)
    assert native.target(np.full(9, 1.5))[0] == -np.inf


@pytest.mark.parametrize("dist", [stats.gamma(0.002), stats.beta(0.01, 0.01), stats.gamma(0.01, loc=5)])
def test_starts_are_strictly_inside(rng, dist):
    native = native_of(dist)
    starts = native.starts(200, rng)
    assert ((native.bounds[:, 0] < starts) & (starts < native.bounds[:, 1])).all()
    assert all(np.isfinite(np.append(*native.target(x))).all() for x in starts)


def test_elliptical(rng):
    forms = [(COV, COV), (np.diag(COV), np.diag(COV)), (2, 2)]
    forms += [(stats.Covariance.from_precision(np.linalg.inv(COV)), COV)]
    for ours, theirs in forms:
        assert_matches(stats.multivariate_normal(MEAN, ours), reference.multivariate_normal(MEAN, theirs).logpdf, rng)
    for df in [1, 4.5, np.inf]:
        assert_matches(stats.multivariate_t(MEAN, COV, df), reference.multivariate_t(MEAN, COV, df).logpdf, rng)
    assert_matches(stats.multivariate_normal(1, 4), reference.norm(1, 2).logpdf, rng)


def test_dirichlet(rng):
    alpha = np.array([2, 3, 5.0])
    native = assert_matches(stats.dirichlet(alpha), reference.gamma(alpha, scale=0.1).logpdf, rng)
    assert_allclose(native.finish(native.starts(20000, rng)).mean(axis=0), alpha / 10, atol=0.005)
    mixed = native_of(Mixture([stats.dirichlet(alpha), stats.dirichlet([8, 1, 1])]))
    assert_allclose(mixed.finish(mixed.starts(20000, rng)).mean(axis=0), [0.5, 0.2, 0.3], atol=0.01)


def test_nested_mixtures_of_different_supports(rng):
    inner = Mixture([stats.gamma(3, loc=1), stats.uniform(-1, 3)], [0.25, 0.75])
    dist = Mixture([inner, stats.lognorm(0.5), stats.norm()], [0.4, 0.6, 0])
    parts = reference.gamma(3, loc=1), reference.uniform(-1, 3), reference.lognorm(0.5)
    native = assert_matches(dist, lambda x: special.logsumexp([p.logpdf(x[0]) for p in parts], b=[0.1, 0.3, 0.6]), rng)
    assert native.bounds.tolist() == [[-1, np.inf]]
    assert not native.target.needs_gil
    assert native.target([-2])[0] == -np.inf
    assert native.target([-0.5])[1] == 0


def test_far_from_every_component():
    value, gradient = native_of(Mixture([stats.norm(-1), stats.norm(1)])).target([1e4])
    assert_allclose([value, *gradient], [reference.norm.logpdf(9999) - np.log(2), -9999], rtol=1e-14)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("estimator", [GaussianMixture, StudentMixture])
def test_fitted_mixtures(rng, estimator, covariance_type):
    X = rng.standard_t(5, (300, 2)) + 4 * rng.integers(2, size=(300, 1))
    model = estimator(2, covariance_type=covariance_type, random_state=0).fit(X)
    assert_matches(model, lambda x: model.score_samples(x[None]), rng)


def test_scale_mixture(rng):
    dist = stats.scale_mixture(stats.invgamma(2, scale=2), loc=[0, 3])
    assert assert_matches(dist, reference.t(4, [0, 3]).logpdf, rng, rtol=1e-10).target.needs_gil
    assert native_of(Mixture([stats.scale_mixture(stats.expon()), stats.norm()])).target.needs_gil


@pytest.mark.parametrize(
    ("dist", "error", "message"),
    [
        (stats.poisson(2), TypeError, "discrete"),
        (stats.categorical([0.5, 0.5]), TypeError, "discrete"),
        (stats.multinomial(3, [0.5, 0.5]), TypeError, "discrete"),
        (BernoulliMixture(2), TypeError, "discrete"),
        (Mixture([stats.norm(), stats.poisson(2)]), TypeError, "discrete"),
        (Mixture([stats.norm(), reference.norm()]), TypeError, "no gradient"),
        (Mixture([stats.dirichlet([1, 2, 3]), stats.multivariate_normal(MEAN)]), TypeError, "Dirichlet"),
        (stats.norm, TypeError, "family"),
        (stats.multivariate_normal, TypeError, "family"),
        (stats.scale_mixture, TypeError, "family"),
        (stats.norm(0, [1, -1]), ValueError, "coordinate 1"),
        (stats.norm([]), ValueError, "empty"),
        (stats.multivariate_normal([0, 0], np.ones((2, 2)), allow_singular=True), ValueError, "singular"),
        (stats.multivariate_normal(np.zeros((4, 3)), COV), ValueError, "stack"),
        (stats.dirichlet(np.ones((3, 2))), ValueError, "stack"),
        (Mixture([stats.norm([0, 1]), stats.norm()]), ValueError, "stack"),
        (GaussianMixture(2), ValueError, "fit"),
    ],
)
def test_refusals(dist, error, message):
    with pytest.raises(error, match=message):
        native_of(dist)


@pytest.mark.parametrize("other", [reference.norm(), reference.norm, abs, None])
def test_what_is_not_ours_gives_none(other):
    assert native_of(other) is None
