"""On ordinary input, the values, shapes, types and edges are SciPy's."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.integrate
import scipy.stats
from families import CONTINUOUS, DISCRETE, SHAPES, each_family, methods_of, parameters
from helpers import assert_same_bits, layouts
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from probkern import stats

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:scipy")


def both(name):
    return getattr(stats, name), getattr(scipy.stats, name)


def assert_alike(ours, theirs, message="", rtol=1e-10):
    assert np.shape(ours) == np.shape(theirs), message
    assert isinstance(ours, np.ndarray) == (isinstance(theirs, np.ndarray) and theirs.ndim > 0), message
    assert_allclose(ours, theirs, rtol=rtol, atol=1e-12, err_msg=message)


@each_family
@given(st.data())
def test_values(name, data):
    (ours, theirs), args = both(name), data.draw(parameters(name))
    masses = np.array(data.draw(st.lists(st.floats(0.001, 0.999), min_size=1, max_size=20))) * (1 + 1e-7 * np.pi)
    x = np.append(theirs.ppf(masses, *args), data.draw(st.floats(-9, 9)))
    if name not in DISCRETE:  # beside a pole, the rounding of x - loc decides the value
        x = x[np.abs(x[:, None] - theirs.support(*args)).min(axis=1) > 1e-3]
    for method in methods_of(name):
        at = masses if method in ("ppf", "isf") else x
        expected = getattr(theirs, method)(at, *args)
        ordinary = ~(np.abs(expected) > 500) if "log" in method else slice(None)  # SciPy's logs underflow
        for result in (getattr(ours, method)(at, *args), getattr(ours(*args), method)(at)):
            assert_alike(result[ordinary], expected[ordinary], method)


@each_family
@given(st.data())
@settings(max_examples=25)
def test_summaries(name, data):
    (ours, theirs), args = both(name), data.draw(parameters(name))
    for method in ("mean", "var", "std", "median", "entropy", "support"):
        assert_alike(getattr(ours, method)(*args), getattr(theirs, method)(*args), method, rtol=1e-8)
    assert_alike(ours(*args).stats("mvsk"), theirs(*args).stats("mvsk"), rtol=1e-8)
    assert_alike(ours.stats(*args, "k"), theirs.stats(*args, "k"), rtol=1e-8)
    assert_alike(ours.interval(0.8765, *args), theirs.interval(0.8765, *args))


@each_family
def test_moments_and_expectations(name):
    (ours, theirs), shapes = both(name), SHAPES[name]
    place = {"loc": 2} if name in DISCRETE else {"loc": 2, "scale": 0.5}
    for order in range(5 if name == "cauchy" else 6):
        assert_alike(ours.moment(order, *shapes, **place), theirs.moment(order, *shapes, **place), str(order), 1e-7)
    frozen = theirs(*shapes, **place)

    def integral(func, lb, ub):
        if name in DISCRETE:
            return sum(func(k) * frozen.pmf(k) for k in range(100) if lb <= k <= ub)
        low, high = np.clip([lb, ub], *frozen.support())
        return scipy.integrate.quad(lambda x: func(x) * frozen.pdf(x), low, high)[0]

    for lb, ub in ((2.25, 7), (2, 3), (-inf, inf))[: 2 if name == "cauchy" else 3]:
        expected = integral(np.square, lb, ub)
        assert_alike(ours.expect(np.square, shapes, lb=lb, ub=ub, **place), expected, rtol=1e-7)
        conditional = ours(*shapes, **place).expect(np.square, lb, ub, conditional=True)
        assert_alike(conditional, expected / integral(np.ones_like, lb, ub), rtol=1e-7)


def test_expectations_at_any_scale():
    assert stats.norm(1e6, 1e-3).expect() == pytest.approx(1e6, rel=1e-12)
    assert stats.gamma(0.01, scale=1e-9).expect() == pytest.approx(1e-11, rel=1e-8, abs=0)
    assert stats.norm.expect(np.exp) == pytest.approx(np.exp(0.5), rel=1e-10)
    assert stats.norm.expect(lb=30, conditional=True) == pytest.approx(scipy.stats.truncnorm.mean(30, inf), rel=1e-10)
    assert stats.poisson(1e6).expect(lambda k: (k - 1e6) ** 2) == pytest.approx(1e6, rel=1e-12)


@pytest.mark.parametrize(
    ("frozen", "func", "options", "expected"),
    [
        (stats.uniform(), lambda x: np.log(1 - x), {}, -1),
        (stats.expon(loc=1), lambda x: np.log(x - 1), {}, -np.euler_gamma),
        (stats.norm(), lambda x: (0 < x < 0.5) + 1e6 * (x > 4.5), {"points": np.array([0.5, 4.5])}, 3.589135586),
        (stats.norm(), lambda x: np.exp(1j * x), {"complex_func": True}, np.exp(-0.5)),
        (stats.expon(scale=0.5), math.exp, {}, 2),
        (stats.lognorm(2), lambda x: x**4, {}, np.exp(32)),
        (stats.poisson(30), lambda k: 2**k, {}, np.exp(30)),
        (stats.poisson(100), np.exp, {}, np.exp(100 * (np.e - 1))),
        (stats.poisson(30), lambda k: np.exp(1.8 * k), {}, np.exp(30 * np.expm1(1.8))),
        (stats.poisson(3, loc=0.1), None, {}, 3.1),
    ],
)
def test_awkward_expectations(frozen, func, options, expected):
    assert frozen.expect(func, **options) == pytest.approx(expected, rel=1e-8)


@each_family
def test_edges(isa, name):
    (ours, theirs), shapes = both(name), SHAPES[name]
    for method in methods_of(name):
        at = [-1, 0, 0.5, 1, 2, nan, -inf] + [inf] * (method in ("cdf", "sf", "logcdf", "logsf", "ppf", "isf"))
        at = at[:-1] if method.endswith("pmf") else at
        assert_alike(getattr(ours, method)(at, *shapes), getattr(theirs, method)(at, *shapes), method)
    assert getattr(ours, methods_of(name)[0])(inf, *shapes) == 0


@each_family
@pytest.mark.parametrize("bad", [-1.0, nan])
def test_an_invalid_parameter_spoils_its_own_element_alone(isa, name, bad):
    family, good = getattr(stats, name), (*SHAPES[name], 0) + (1,) * (name not in DISCRETE)
    for position in range(len(good)):
        if position == len(SHAPES[name]) and bad == -1:
            continue
        args = [[value, bad, value] if i == position else value for i, value in enumerate(good)]
        calls = [
            (method, (0.5 if name not in DISCRETE or "p" not in method[-3:-2] else 1,)) for method in methods_of(name)
        ]
        for method, first in calls + [(method, ()) for method in ("mean", "std", "entropy", "median", "mode")]:
            expected = getattr(family, method)(*first, *good)
            assert_array_equal(getattr(family, method)(*first, *args), [expected, nan, expected], err_msg=method)
        assert np.isnan(family(*args).cdf(0)[1])
        with pytest.raises(ValueError, match=f"{name}.* is invalid"):
            family(*[bad if i == position else value for i, value in enumerate(good)])
        with pytest.raises(ValueError, match="Domain error"):
            family.rvs(*args)


@given(
    hnp.mutually_broadcastable_shapes(num_shapes=4, min_side=0, max_dims=3), st.sampled_from(["logpdf", "sf", "ppf"])
)
def test_broadcasting(shapes, method):
    rng = np.random.default_rng(0)
    x, a, loc, scale = (rng.uniform(0.2, 0.9, shape) for shape in shapes.input_shapes)
    ours, theirs = (getattr(family, method)(x, a, loc - 1, scale) for family in both("gamma"))
    assert_alike(ours, theirs)
    for method in ("mean", "entropy", "rvs"):
        assert np.shape(getattr(stats.gamma, method)(a, loc, scale)) == np.broadcast_shapes(*shapes.input_shapes[1:])


def test_keywords():
    assert (
        stats.gamma.pdf(x=2, a=3, scale=2, loc=1) == stats.gamma(3, 1, rate=0.5).pdf(x=2) == stats.gamma.pdf(2, 3, 1, 2)
    )
    assert stats.binom.cdf(k=2, p=0.5, n=4) == stats.binom(4, logits=0).cdf(2) == pytest.approx(11 / 16)
    assert_array_equal(stats.expon.mean(rate=[4, 0, -1, nan]), [0.25, nan, nan, nan])
    for call in (
        lambda: stats.gamma.pdf(1),
        lambda: stats.gamma(2, scale=1, rate=1),
        lambda: stats.norm.pdf(1, sd=2),
        lambda: stats.poisson(2, scale=2),
        lambda: stats.bernoulli(0.5, logits=0),
        lambda: stats.binom.pmf(1, 2),
    ):
        with pytest.raises(TypeError):
            call()


@each_family
def test_out_dtype_layouts_and_loglik(rng, name):
    frozen = getattr(stats, name)(*SHAPES[name])
    log_density, x = getattr(frozen, methods_of(name)[1]), frozen.rvs((700, 9), rng=rng)
    expected = log_density(x.astype(float))
    for held in (x, *layouts(x).values(), x.tolist(), pd.DataFrame(x)):
        assert_array_equal(log_density(held), expected, strict=True)
    assert_array_equal(log_density(x, dtype=np.float32), expected.astype(np.float32), strict=True)
    assert log_density(np.float32(1), dtype=np.float32).dtype == np.float32
    same = x.astype(float)
    for out in (np.empty(x.shape), np.empty(x.shape, np.float32), np.empty(x.shape, order="F"), same):
        assert log_density(same, out=out) is out
        assert_array_equal(out, expected.astype(out.dtype))
    weights = rng.integers(3, size=x.shape)
    assert frozen.loglik(x) == pytest.approx(expected.sum(), rel=1e-13)
    assert frozen.dist.loglik(np.where(weights, x, -inf), *frozen.args, weights=weights) == pytest.approx(
        (weights * expected).sum()
    )


@each_family
def test_nnlf(name):
    (ours, theirs), theta = both(name), (*SHAPES[name], 0) + (2,) * (name not in DISCRETE)
    for x in ([1, 1], [[1, 1], [1, 1]], [1, -3]):
        assert_alike(ours.nnlf(theta, x), theirs.nnlf(theta, np.array(x)))
    assert ours.nnlf([-1] * len(theta), [1]) == inf


@each_family
def test_the_mode_has_the_greatest_density(name):
    frozen = getattr(stats, name)(*SHAPES[name], loc=3)
    density = getattr(frozen, methods_of(name)[0])
    assert density(frozen.mode()) >= density(frozen.ppf(np.linspace(0.001, 0.999, 999))).max()


@pytest.mark.parametrize("name", DISCRETE)
def test_a_counts_own_tail_leads_back_to_it(isa, name):
    for shapes in {
        "poisson": [(0.1,), (30,)],
        "binom": [(2, 0.5), (50, 0.01), (999, 0.5)],
        "bernoulli": [(0.5,), (0.1,)],
    }[name]:
        frozen, k = getattr(stats, name)(*shapes), np.arange(1000.0)
        for tail, inverse in ((frozen.cdf, frozen.ppf), (frozen.sf, frozen.isf)):
            distinct = (np.abs(tail(k) - tail(k - 1)) > 1e-13 * tail(k)) & (tail(k) > 1e-300) & (tail(k) < 1)
            assert_array_equal(inverse(tail(k))[distinct], k[distinct])
    assert_array_equal(stats.binom.ppf([0.25, 0.75], 2, 0.5), [0, 1])


def test_frozen_distributions_pickle_and_print():
    for frozen, text in (
        (stats.gamma(2, rate=3.5), "gamma(2, rate=3.5)"),
        (stats.norm([0, 1], scale=np.float64(2)), "norm([0, 1], scale=2.0)"),
        (stats.binom(5, logits=0.5), "binom(5, logits=0.5)"),
        (stats.categorical([0.5, 0.5]), "categorical([0.5, 0.5])"),
    ):
        frozen.random_state = 3
        twin = pickle.loads(pickle.dumps(frozen))
        assert repr(twin) == text
        assert twin.dist is frozen.dist
        assert_array_equal(twin.rvs(), frozen.rvs())


@pytest.mark.parametrize("name", CONTINUOUS)
def test_attributes(name):
    ours, theirs = both(name)
    assert (ours.name, ours.shapes, ours.numargs, ours.a, ours.b) == (
        theirs.name,
        theirs.shapes,
        theirs.numargs,
        theirs.a,
        theirs.b,
    )
    assert (ours(*SHAPES[name], loc=4).a, ours(*SHAPES[name]).b) == (theirs.a, theirs.b)


def test_scipys_own_functions_take_our_families(rng):
    x = stats.norm.rvs(size=50, rng=rng)
    assert stats.kstest(x, stats.norm.cdf).pvalue == pytest.approx(scipy.stats.kstest(x, "norm").pvalue)
    assert_allclose(stats.probplot(x, dist=stats.norm)[1], scipy.stats.probplot(x)[1])
    assert stats.fit(stats.poisson, [1, 2, 6], {"mu": (0, 9)}).params.mu == pytest.approx(3, rel=1e-3)


def test_threads_do_not_change_a_bit(rng, on_thread_counts):
    x, a = rng.uniform(size=(2, 200_001))

    def calls():
        return stats.beta.cdf(x, a, 3), stats.t.loglik(x, a), stats.gamma.rvs(a, rng=0), stats.gamma.fit(x, floc=0)

    assert_same_bits(on_thread_counts(calls))
