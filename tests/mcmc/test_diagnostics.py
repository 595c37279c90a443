import warnings

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from probkern.mcmc import Trace, ess, mcse, rhat
from probkern.mcmc._ranks import normal_scores

with warnings.catch_warnings(action="ignore"):
    import arviz

CALLS = [("rhat", None), *(("ess", m) for m in ("bulk", "tail", "mean", "sd")), ("mcse", "mean"), ("mcse", "sd")]
every_diagnostic = pytest.mark.parametrize(("name", "method"), CALLS)


def ours(name, method, draws):
    return rhat(draws) if method is None else {"ess": ess, "mcse": mcse}[name](draws, method)


def autoregression(phi, shape, seed=0):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], np.random.default_rng(seed).normal(size=shape), axis=1)


@every_diagnostic
@pytest.mark.parametrize("shape", [(4, 1000), (3, 334), (2, 51), (4, 11), (2, 4)])
def test_agrees_with_arviz(name, method, shape):
    columns = [autoregression(phi, shape, seed) for seed, phi in enumerate([0, 0.5, 0.99, -0.7])]
    columns += [np.exp(3 * columns[1]), columns[0] + np.arange(shape[0])[:, None], np.round(8 * columns[1])]
    options = {"prob": (0.05, 0.95)} if method == "tail" else {}  # ArviZ has no default for arrays
    expected = [getattr(arviz, name)(column, method=method or "rank", **options) for column in columns]
    assert_allclose(ours(name, method, np.stack(columns, axis=2)), expected, rtol=1e-10)
    assert_allclose([ours(name, method, column) for column in columns], expected, rtol=1e-10)


@pytest.mark.parametrize("phi", [-0.3, 0, 0.8])
def test_an_autoregression_has_its_closed_forms(phi):
    x = autoregression(phi, (4, 50_000))
    of_mean, of_sd = x.size * (1 - phi) / (1 + phi), x.size * (1 - phi**2) / (1 + phi**2)
    assert_allclose([ess(x), ess(x, "mean"), ess(x, "sd")], [of_mean, of_mean, of_sd], rtol=0.05)
    assert_allclose([mcse(x), mcse(x, "sd")], [of_mean**-0.5, (2 * of_sd) ** -0.5], rtol=0.05)


def test_rhat_sees_a_scale_that_differs_and_a_drift_in_one_chain():
    x = autoregression(0, (4, 1000))
    assert rhat(x) < 1.01 < 1.1 < rhat(x * [[1], [1], [1], [4]])
    assert rhat(x[0] + np.linspace(0, 3, 1000)) > 1.1


@every_diagnostic
def test_nan_for_the_coordinates_that_say_nothing(name, method):
    x = autoregression(0.3, (4, 101, 5))
    x[..., 0], x[..., 1], x[1, 50, 2], x[2, 7, 3] = 0.1, 0, np.nan, np.inf
    assert_allclose(ours(name, method, x), [np.nan] * 4 + [ours(name, method, x[..., 4])], rtol=1e-12)
    for few in (x[:, :3], x[:, :0], x[:0]):
        assert_array_equal(ours(name, method, few), np.full(5, np.nan))


@every_diagnostic
@pytest.mark.parametrize(("scale", "offset"), [(2.0**-900, 0), (2.0**900, 0), (1, 2.0**30), (3, 0)])
def test_units_do_not_matter(name, method, scale, offset):
    x = np.round(autoregression(0.5, (4, 200)) * 2**20) / 2**20  # so that the change rounds nothing
    expected = ours(name, method, x) * (scale if name == "mcse" else 1)
    assert_allclose(ours(name, method, x * scale + offset), expected, rtol=1e-12)


def test_shapes_and_types():
    x = autoregression(0.5, (4, 500, 6, 5)).astype(np.float32)
    x.flags.writeable = False
    assert_allclose(ess(x)[5, 3], ess(x[..., 5, 3].tolist()), rtol=1e-12)
    assert isinstance(ess(x[0, :, 0, 0]), float)
    assert ess(x[0, :, 0, 0] > 0) == ess(1.0 * (x[:1, :, 0, 0] > 0))
    assert_array_equal(rhat(Trace(x[..., 0], list("abcdef"), {})), rhat(x[..., 0]))


def test_errors():
    with pytest.raises(ValueError, match="method must be 'mean' or 'sd'"):
        mcse(np.arange(9), "bulk")
    with pytest.raises(ValueError, match="draws must have shape"):
        rhat(1.0)


@given(st.lists(st.tuples(st.integers(-4, 4), st.integers(1, 4)), min_size=1, max_size=30))
def test_runs_and_ties_rank_as_in_scipy(runs):
    x = np.repeat(*np.transpose(runs)).astype(float)
    ranks = [scipy.stats.rankdata(each) for each in (x, np.abs(x - np.median(x)))]
    expected = scipy.stats.norm.ppf((np.array(ranks) - 3 / 8) / (len(x) + 1 / 4))
    assert_allclose(normal_scores(x[None], True)[:, 0], expected, 1e-13, 1e-15)
