import json
from functools import partial
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import sweep
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal

from probkern import stats
from probkern._core._dispatch import current_isa, select_isa, usable_isas

HARD_CASES = json.loads(Path(__file__).with_name("hard_cases.json").read_text())
each_family = pytest.mark.parametrize("name", sweep.SHAPES)


def methods_of(name):
    return [method.replace("pdf", "pmf") if name in sweep.DISCRETE else method for method in sweep.METHODS]


def test_the_hard_cases(isa):
    for case in HARD_CASES:
        method = getattr(getattr(stats, case["dist"]), case["method"])
        assert_allclose(
            method(case["x"], *case["args"], **case["kwds"]), float(case["expected"]), rtol=1e-12, err_msg=str(case)
        )


@each_family
def test_the_whole_range_against_mpmath(name):
    assert {method: worst for method, worst in sweep.errors(name, 120, seed=1).items() if worst[0] > 1e-12} == {}


def wide_sample(name, rng, n=400):
    shapes = np.array([sweep.SHAPES[name](rng) for _ in range(n)]).T
    masses = np.where(rng.random(n) < 0.5, rng.random(n), 10 ** -rng.uniform(0, 200, n))
    return getattr(stats, name).ppf(masses, *shapes), masses, shapes


@each_family
def test_a_scalar_and_an_array_give_the_same_bits(isa, rng, name):
    x, masses, shapes = wide_sample(name, rng)
    for method in methods_of(name):
        function, at = getattr(getattr(stats, name), method), masses if method in ("ppf", "isf") else x
        assert_array_equal(
            function(at, *shapes), [function(*each) for each in zip(at, *shapes, strict=True)], err_msg=method
        )


@each_family
def test_scalar_parameters_give_the_same_bits_as_arrays(isa, rng, name):
    for shapes in wide_sample(name, rng, 20)[2].T if getattr(stats, name).shapes else [()]:
        frozen, masses = getattr(stats, name)(*shapes, loc=1), rng.random(2100)
        repeated, x = frozen.dist(*(np.full(2100, shape) for shape in shapes), loc=np.ones(2100)), frozen.ppf(masses)
        for method in methods_of(name):
            at = masses if method in ("ppf", "isf") else x
            assert_array_equal(getattr(frozen, method)(at), getattr(repeated, method)(at), err_msg=method)


@each_family
def test_the_instruction_sets_agree(request, rng, name):
    request.addfinalizer(partial(select_isa, current_isa()))
    x, masses, shapes = wide_sample(name, rng, 2000)
    for method in methods_of(name):
        results = []
        for isa in usable_isas():
            select_isa(isa)
            results.append(getattr(getattr(stats, name), method)(masses if method in ("ppf", "isf") else x, *shapes))
        for other in results[1:]:
            assert_allclose(other, results[0], rtol=1e-10, atol=1e-12 * (method == "logpdf") + 1e-305, err_msg=method)


@each_family
def test_no_valid_input_gives_nan_or_leaves_its_range(isa, name):
    family, extremes = getattr(stats, name), np.array([1e-300, 1e-30, 1e-3, 0.5, 1, 2, 17, 1e6, 1e30, 1e300])
    grids = {"binom": ([0, 1, 2, 50, 1e15], [0, 1e-300, 0.5, 1 - 1e-16, 1]), "bernoulli": ([0, 5e-324, 0.5, 1],)}
    shapes = np.ix_(*grids.get(name, [extremes] * family.numargs), [0])[:-1]
    x = np.sort(np.concatenate((-extremes, extremes, [-inf, 0, 5e-324, 1 - 1e-16, 1.7e308, inf])))
    density, log_density = (getattr(family, method)(x, *shapes) for method in methods_of(name)[1::-1])
    assert (density >= 0).all() and not np.isnan(log_density).any()
    cdf, sf = family.cdf(x, *shapes), family.sf(x, *shapes)
    assert_allclose(cdf + sf, 1, rtol=1e-15)
    assert (cdf >= 0).all() and (sf >= 0).all() and (np.diff(cdf) >= -1e-13).all()
    assert_allclose(np.exp(family.logcdf(x, *shapes)), cdf, rtol=1e-12, atol=1e-305)
    assert_allclose(np.exp(family.logsf(x, *shapes)), sf, rtol=1e-12, atol=1e-305)
    quantiles = family.ppf([0, 1e-300, 1e-20, 0.01, 0.4, 0.6, 0.99, 1 - 1e-16, 1], *shapes)
    assert (quantiles[..., :-1] <= quantiles[..., 1:] + 1e-13 * np.clip(np.abs(quantiles[..., 1:]), 0, 1e308)).all()


@pytest.mark.parametrize(("name", "shape", "x"), [("t", 4e-5, -5e306), ("gamma", 1e-4, 1e-307)])
def test_a_quantile_at_the_edge_of_the_floats_from_the_near_side(name, shape, x):
    frozen = getattr(stats, name)(shape)
    assert_allclose(frozen.isf(frozen.sf(x)), x, rtol=1e-9)


def test_the_reported_faults_of_other_libraries():
    assert stats.gamma.logpdf(inf, 2) == stats.bernoulli.logpmf(1, 0) == -inf
    assert stats.beta.pdf(1, 5, 1) == pytest.approx(5, rel=1e-15)
    assert stats.t.sf(2, inf, loc=3) == pytest.approx(0.841345, abs=1e-6)
    assert stats.bernoulli.logpmf(0, logits=90.5) == -90.5
    with mp.workdps(30):
        expected = mp.quad(
            lambda x: mp.exp((10**8 - 1) * mp.log(x) - x - mp.loggamma(10**8)), mp.linspace(99850000, 99950000, 30)
        )
    assert stats.gamma.cdf(99950000.0, 1e8) == pytest.approx(float(expected), rel=1e-12)


def test_logits_reach_where_probabilities_cannot(isa):
    assert_allclose(stats.bernoulli.logpmf([0, 1], logits=800), [-800, 0])
    assert_allclose(stats.bernoulli.logcdf(0, logits=[800, -40]), [-800, -np.exp(-40)], rtol=1e-14)
    assert_allclose(stats.binom.logpmf([0, 4, 5], 5, logits=800), [-4000, np.log(5) - 800, 0], rtol=1e-14)
    assert_allclose(stats.binom.logsf(2, 5, logits=-800), np.log(10) - 2400, rtol=1e-14)
    assert_allclose(stats.binom.var(5, logits=50), 5 * np.exp(-50), rtol=1e-14)
    assert_array_equal(stats.binom.pmf([0, 5], 5, logits=[[-inf], [inf]]), np.eye(2))


@pytest.mark.parametrize(
    ("name", "shapes", "a", "b"),
    [
        ("norm", (), 30, 31),
        ("norm", (), -31, -30),
        ("norm", (), -1e-12, 2e-12),
        ("norm", (), 5, 5 + 1e-9),
        ("t", (3,), 1e50, 1.001e50),
        ("gamma", (1e-3,), 1e-10, 1e-9),
        ("gamma", (2,), 500, inf),
        ("poisson", (3,), 100, 102),
        ("poisson", (1e14,), 1e14, 1e14 + 3),
        ("binom", (1000, 0.5), 10.5, 20),
    ],
)
def test_prob_between_does_not_cancel(name, shapes, a, b):
    with mp.workdps(60):
        ends = [
            getattr(sweep.exact, name)(
                mp.mpf(np.floor(float(x)) if name in sweep.DISCRETE else x), *map(mp.mpf, shapes)
            )
            for x in (a, min(b, 1e300))
        ]
        side = 2 if ends[0][2] < -1 else 1
        expected = float(abs(mp.exp(ends[0][side]) - mp.exp(ends[1][side])))
    family = getattr(stats, name)
    assert_allclose([family.prob_between(a, b, *shapes), family(*shapes).prob_between([a], b)[0]], expected, rtol=1e-11)
    assert family.prob_between(b, a, *shapes) == 0


@pytest.mark.parametrize("size", [1e-8, 0.3, 11, 13, 1e4, 1e14])
def test_entropies_at_any_size(size):
    with mp.workdps(60):
        a, b, half = mp.mpf(size), mp.mpf(3 * size), mp.mpf(0.5)
        gamma = lambda a: a + mp.loggamma(a) + (1 - a) * mp.digamma(a)  # noqa: E731
        expected = [
            gamma(a),
            a + mp.loggamma(a) - (1 + a) * mp.digamma(a),
            mp.log(mp.beta(a, b)) - (a - 1) * mp.digamma(a) - (b - 1) * mp.digamma(b) + (a + b - 2) * mp.digamma(a + b),
            (a + 1) / 2 * (mp.digamma((a + 1) / 2) - mp.digamma(a / 2)) + mp.log(mp.sqrt(a) * mp.beta(a / 2, half)),
        ]
    ours = [
        stats.gamma.entropy(size),
        stats.invgamma.entropy(size),
        stats.beta.entropy(size, 3 * size),
        stats.t.entropy(size),
    ]
    assert_allclose(ours, np.array(expected, dtype=float), rtol=1e-12)


def test_entropies_of_wide_counts():
    for mu in (1e4, 1e9, 1e40):
        series = 0.5 * np.log(2 * np.pi * np.e * mu) - 1 / (12 * mu) - 1 / (24 * mu**2) - 19 / (360 * mu**3)
        assert stats.poisson.entropy(mu) == pytest.approx(series, rel=1e-13)
    assert stats.binom.entropy(1e10, 0.5) == pytest.approx(0.5 * np.log(2 * np.pi * np.e * 2.5e9), rel=1e-13)


def test_the_entropy_of_a_gamma_is_exact_on_both_sides_of_its_series(isa):
    shapes = np.concatenate([np.geomspace(1e-305, 1e15, 80), np.linspace(0.05, 13, 200)])
    with mp.workdps(50):
        exact = [float(a + mp.loggamma(a) + (1 - a) * mp.digamma(a)) for a in map(mp.mpf, shapes)]
    assert_allclose(stats.gamma.entropy(shapes), exact, rtol=1e-14, atol=2e-15)
