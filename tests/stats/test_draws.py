import tracemalloc
from itertools import count, islice

import numpy as np
import pytest
import scipy.stats
from families import DISCRETE, SHAPES, each_family
from numpy.testing import assert_array_equal

from probkern import stats
from probkern._core._dispatch import select_isa

CASES = [
    *SHAPES.items(),
    *(("gamma", (a,)) for a in (0.05, 0.7, 0.999, 1, 1e9)),
    *(("beta", shapes) for shapes in ((0.05, 4), (0.5, 0.5), (3, 0.6), (1e6, 3))),
    *(("t", (df,)) for df in (0.3, np.inf)),
    *(("poisson", (mu,)) for mu in (0.01, 11.9, 12, 30, 300, 1e8, 1e15)),
    *(
        ("binom", shapes)
        for shapes in ((1, 0.5), (24, 0.5), (60, 0.75), (1000, 0.012), (1000, 0.999), (10**6, 0.4), (10**15, 0.5))
    ),
]


@pytest.mark.parametrize("per_value", [False, True])
@pytest.mark.parametrize(("name", "shapes"), CASES, ids=str)
def test_draws_pass_a_goodness_of_fit_test(rng, name, shapes, per_value):
    n, family = 150_000, getattr(stats, name)
    loc = 3 * (name in DISCRETE)
    x = family.rvs(*(np.full(n, shape) if per_value else shape for shape in shapes), loc=loc, size=n, rng=rng)
    reference = getattr(scipy.stats, name)(*shapes, loc=loc)
    if name in DISCRETE and reference.std() > 1e6:  # SciPy's own cdf fails there, and the normal limit is exact enough
        masses = scipy.stats.norm.cdf(x, reference.mean(), reference.std())
    elif name in DISCRETE:  # spread each count over its step
        masses = family.cdf(x - 1, *shapes, loc=loc) + rng.random(n) * reference.pmf(x)
    else:
        masses = reference.cdf(x)
    assert scipy.stats.kstest(masses, "uniform").pvalue > 1e-4
    assert abs(np.corrcoef(masses[: 1 << 16], masses[1 << 16 : 1 << 17])[0, 1]) < 0.02  # blocks have their own streams


@pytest.mark.parametrize(
    ("name", "shapes"), [("poisson", (12,)), ("poisson", (45,)), ("binom", (24, 0.5)), ("binom", (300, 0.05))]
)
def test_rejection_leaves_no_count_short(isa, rng, name, shapes):
    """Millions of draws, as a hat that dips below the masses would show only faintly."""
    n, reference = 3_000_000, getattr(scipy.stats, name)(*shapes)
    low, high = reference.interval(1 - 1e-4)
    counts = np.bincount(np.clip(getattr(stats, name).rvs(*shapes, size=n, rng=rng), low, high).astype(int))[int(low) :]
    expected = n * np.diff([0, *reference.cdf(np.arange(low, high)), 1])
    assert scipy.stats.chisquare(counts, expected).pvalue > 1e-4


@each_family
def test_shapes_and_types_are_scipys(name):
    for place, size in (({}, None), ({}, 1), ({}, (2, 0)), ({"loc": [1, 2]}, None), ({"loc": [[1], [2]]}, (4, 2, 3))):
        ours, theirs = (getattr(module, name).rvs(*SHAPES[name], **place, size=size) for module in (stats, scipy.stats))
        assert (type(ours), np.shape(ours), np.result_type(ours)) == (
            type(theirs),
            np.shape(theirs),
            np.result_type(theirs),
        )


def test_parameters_go_with_their_own_draws(rng):
    mu = np.repeat([[1.0], [1000.0]], 100_000, axis=1)
    assert stats.poisson.rvs(mu, rng=rng).mean(axis=1) == pytest.approx([1, 1000], rel=0.02)
    assert stats.norm.rvs([0, 50], [1, 0], (100_000, 2), rng=rng).std(axis=0) == pytest.approx([1, 0], abs=0.02)
    assert stats.binom.rvs(10, logits=[-1, 800], size=(50_000, 2), rng=rng).mean(axis=0) == pytest.approx(
        [2.689, 10], rel=0.01
    )
    with pytest.raises(ValueError, match="does not broadcast"):
        stats.norm.rvs([0, 1, 2], size=2)


def test_tiny_beta_shapes_give_no_nan(rng):
    x = stats.beta.rvs(5e-309, 1e-309, size=20_000, rng=rng)
    assert set(x) == {0, 1}
    assert x.mean() == pytest.approx(5 / 6, abs=0.01)


def test_counts_never_wrap_or_round(rng):
    assert (stats.poisson.rvs(3, loc=2**60, size=999, rng=rng) - 2**60).mean() == pytest.approx(3, abs=0.2)
    with pytest.raises(ValueError, match="too large for int64"):
        stats.poisson.rvs(1e19)


def test_no_draws_are_never_too_large():
    assert_array_equal(stats.poisson.rvs(1e19, size=0), np.empty(0, np.int64), strict=True)


def test_classes_are_drawn_into_out_without_a_copy_of_its_size():
    dist, out = stats.categorical([0.25, 0, 0.75], loc=2), np.empty((2000, 1000))
    tracemalloc.start()
    try:
        assert dist.rvs(out=out, rng=0) is out
        assert tracemalloc.get_traced_memory()[1] < out.nbytes / 4
    finally:
        tracemalloc.stop()
    assert [(out == k).mean() for k in (2, 3, 4)] == pytest.approx([0.25, 0, 0.75], rel=0.01)
    assert_array_equal(out, dist.rvs(out.shape, rng=0))


def test_seeds():
    assert_array_equal(stats.t.rvs(3, size=5, random_state=1), stats.t(3).rvs(5, rng=np.random.default_rng(1)))
    legacy = np.random.RandomState(2)
    np.random.seed(2)
    assert stats.norm.rvs() == stats.norm.rvs(random_state=legacy) != stats.norm.rvs(random_state=legacy)


def test_out_and_dtype():
    expected, out = stats.gamma.rvs(2, size=9, rng=0), np.empty(18)[::2]
    assert stats.gamma.rvs(2, out=out, rng=0) is out
    assert_array_equal(out, expected)
    assert_array_equal(stats.gamma(2).rvs(9, rng=0, dtype=np.float32), expected.astype(np.float32), strict=True)


def splitmix64(seed):
    for step in count(1):
        x = (seed + step * 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        yield x ^ x >> 31


@each_family
def test_draws_are_the_same_on_every_instruction_set(isa, name):
    draws = getattr(stats, name).rvs(*SHAPES[name], size=1500, rng=3)
    select_isa("scalar")
    assert draws == pytest.approx(getattr(stats, name).rvs(*SHAPES[name], size=1500, rng=3), rel=1e-9)


def test_rejection_ends_for_shapes_of_any_size(isa, rng):
    sizes = np.append(10.0 ** np.arange(-323.0, 308, 0.37), [5e-324, np.finfo(float).max])
    for name in ("gamma", "chi2", "invgamma", "t", "poisson"):
        assert not np.isnan(getattr(stats, name).rvs(sizes, rng=rng, dtype=float)).any()
    shares = stats.beta.rvs(sizes, sizes[::9, None], rng=rng)
    assert ((shares >= 0) & (shares <= 1)).all()
    n, p = np.floor(sizes), np.append(sizes[sizes < 1][::9], [0, 0.5, 0.9, 1])[:, None]
    counts = stats.binom.rvs(n, p, rng=rng, dtype=float)
    assert (np.abs(counts - n * p) <= 7 * np.sqrt(n * p * (1 - p)) + 5 + 1e-15 * n * p).all()


@pytest.mark.parametrize("n", [0, 1, 16, 511])
def test_uniforms_are_those_of_numpys_sfc64_in_each_lane(isa, n):
    key, lanes = np.random.default_rng(5).bit_generator.random_raw(3).tolist(), []
    seeds = np.array([list(islice(splitmix64(word), 16)) for word in key], np.uint64)
    for words in seeds.T:
        stream = np.random.SFC64()
        stream.state = stream.state | {"state": {"state": np.append(words, np.uint64(1))}}
        lanes.append(((stream.random_raw(63) >> np.uint64(12)) + 0.5) * 2.0**-52)
    assert np.array_equal(stats.uniform.rvs(size=n, rng=5), np.transpose(lanes).ravel()[:n])


@each_family
@pytest.mark.parametrize("n", [1, 9, 512])
def test_a_few_draws_are_those_of_the_long_way(name, n):
    few = getattr(stats, name).rvs(*SHAPES[name], size=n, rng=2)
    assert_array_equal(few, getattr(stats, name).rvs(*SHAPES[name], size=(1, n), rng=2)[0], strict=True)
