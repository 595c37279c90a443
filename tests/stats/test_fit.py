import itertools
import warnings

import numpy as np
import pytest
import scipy.stats
from families import CONTINUOUS, SHAPES, each_family
from numpy.testing import assert_allclose

from probkern import stats

each_continuous = pytest.mark.parametrize("name", CONTINUOUS)


def fixings(name, truth):
    keys = [f"f{i}" for i in range(len(SHAPES[name]))] + ["floc", "fscale"]
    for count in range(len(keys)):
        yield from map(dict, itertools.combinations(zip(keys, truth, strict=True), count))


@each_continuous
@pytest.mark.parametrize("n", [150, 3000])
def test_the_likelihood_is_at_least_scipys(rng, name, n):
    ours, theirs, truth = getattr(stats, name), getattr(scipy.stats, name), (*SHAPES[name], 1.5, 2.0)
    x = theirs.rvs(*truth, size=n, random_state=rng)
    for fixed in fixings(name, truth):
        found = ours.fit(x, **fixed)
        with warnings.catch_warnings(action="ignore"):
            assert theirs.nnlf(found, x) <= min(theirs.nnlf(theirs.fit(x, **fixed), x), theirs.nnlf(truth, x)) + 1e-7, (
                fixed
            )
        assert all(found[truth.index(value)] == value for value in fixed.values())


@each_continuous
@pytest.mark.parametrize(("unit", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e6)])
def test_units_and_offsets_do_not_matter(rng, name, unit, offset):
    family = getattr(stats, name)
    x = family.rvs(*SHAPES[name], size=2000, rng=rng)
    *shapes, loc, scale = family.fit(x * unit + offset)
    assert_allclose([*shapes, (loc - offset) / unit, scale / unit], family.fit(x), rtol=1e-3, atol=1e-4)


@each_family
def test_integer_weights_are_repeated_values(rng, name):
    family = getattr(stats, name)
    x, counts = family.rvs(*SHAPES[name], size=2000, rng=rng), rng.integers(4, size=2000)
    assert_allclose(family.fit(x, weights=counts), family.fit(x.repeat(counts)), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["lognorm", "gamma"])
def test_a_large_sample_is_fitted_as_closely(rng, name):
    family, theirs = getattr(stats, name), getattr(scipy.stats, name)
    x = family.rvs(*SHAPES[name], loc=3, size=120_000, rng=rng)
    assert theirs.nnlf(family.fit(x), x) <= theirs.nnlf(theirs.fit(x), x) + 1e-6


@pytest.mark.parametrize("name", ["beta", "t"])
def test_data_at_a_huge_offset(rng, name):
    family = getattr(stats, name)
    x = family.rvs(*SHAPES[name], size=300, rng=rng) + 1e12
    assert family.nnlf(family.fit(x), x) == pytest.approx(family.nnlf(family.fit(x - 1e12), x - 1e12), abs=0.01)


def test_counts(rng):
    x = rng.binomial(12, 0.6, 5000)
    assert stats.poisson.fit(x) == pytest.approx((x.mean(), 0))
    assert stats.poisson.fit(x + 5, floc=5) == pytest.approx((x.mean(), 5))
    assert stats.bernoulli.fit(x > 7) == pytest.approx(((x > 7).mean(), 0))
    assert stats.binom.fit(x, fn=20) == pytest.approx((20, x.mean() / 20, 0))
    for p in (None, 0.1):
        best = max(range(x.max(), 200), key=lambda n, p=p: scipy.stats.binom.logpmf(x, n, p or x.mean() / n).sum())
        assert stats.binom.fit(x, fp=p)[0] == best
    assert_allclose(stats.categorical.fit([0, 2, 2], weights=[2, 1, 5])[0], [0.25, 0, 0.75])


def test_hard_samples(rng):
    x = rng.gamma(1e12, size=20_000)
    assert stats.gamma.fit(x, floc=0)[0] == pytest.approx(x.mean() ** 2 / x.var(), rel=1e-4)
    assert stats.gamma.fit(rng.gamma(0.02, size=20_000), floc=0, frate=1)[0] == pytest.approx(0.02, rel=0.03)
    for name, x in (
        ("t", rng.uniform(size=500)),
        ("gamma", -rng.gamma(3, size=500)),
        ("lognorm", -rng.gamma(3, size=500)),
    ):
        family = getattr(stats, name)  # the best of these is their normal limit
        assert family.nnlf(family.fit(x), x) == pytest.approx(stats.norm.nnlf(stats.norm.fit(x), x), abs=1e-3)
    for name, shapes in (
        ("t", (0.3,)),
        ("invgamma", (0.4,)),
        ("lognorm", (3,)),
        ("gamma", (0.5,)),
        ("beta", (0.5, 0.7)),
    ):
        family = getattr(stats, name)
        x = family.rvs(*shapes, size=5000, rng=rng)
        assert family.nnlf(family.fit(x), x) <= family.nnlf((*shapes, 0, 1), x), name


def test_the_method_of_moments_is_scipys(rng):
    x = rng.gamma(3, size=200)
    assert stats.gamma.fit(x, floc=0, method="MM") == scipy.stats.gamma.fit(x, floc=0, method="MM")
    assert stats.gamma.fit_loc_scale(x, 3) == pytest.approx(scipy.stats.gamma.fit_loc_scale(x, 3))


@pytest.mark.parametrize(
    ("name", "data", "options", "message"),
    [
        ("gamma", [2, 2, 2], {"floc": 0}, "data are constant"),
        ("t", [2, 2, 2], {}, "data are constant"),
        ("gamma", [0, 1, 2], {"floc": 0}, "hold 0, but .* needs 0 < x"),
        ("beta", [0.5, 1], {"floc": 0, "fscale": 1}, "hold 1"),
        ("norm", [1, np.nan], {}, "nan at position 1"),
        ("norm", [], {}, "empty"),
        ("norm", [1, 2], {"floc": 0, "fscale": 1}, "All parameters fixed"),
        ("norm", [1, 2], {"fscale": -1}, "scale > 0"),
        ("norm", [1, 2], {"fmu": 0}, "Unknown arguments"),
        ("norm", [1, 2], {"weights": [1, -1]}, r"weights\[1\]"),
        ("gamma", [1, 2], {"fa": 1, "f0": 2}, "only one"),
        ("uniform", [0, 5], {"fscale": 2}, "span 5"),
        ("poisson", [1, 2.5], {}, "2.5"),
        ("bernoulli", [0, 2], {}, "hold 2"),
        ("binom", [0, 0, 9], {}, "fn="),
        ("binom", [0, 1], {"fn": 2.5}, "whole n"),
    ],
)
def test_what_cannot_be_fitted_is_named(name, data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        getattr(stats, name).fit(data, **options)
